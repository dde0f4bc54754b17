#include "json/scan.h"

#include "base/memory.h"
#include "json/unescape.h"

void pl_scan_deinit(struct pl_scan *scan) { arrfree(scan->text); }

static void fail_at(struct pl_scan *scan, enum pl_scan_fault fault, uint64_t offset) {
    if (scan->fault) return;
    scan->fault = fault;
    scan->fault_offset = offset;
}

static bool fail_here(struct pl_scan *scan) {
    fail_at(scan, pl_stream_left(scan->stream) ? PL_SCAN_INVALID : PL_SCAN_CUT,
            pl_stream_offset(scan->stream));
    return false;
}

char pl_scan_peek(struct pl_scan *scan) {
    struct pl_stream *stream = scan->stream;
    if (scan->fault) return 0;
    while ((stream->at = pl_lex_space(stream->at)) == stream->end && pl_stream_more(stream)) {
    }
    return *stream->at;
}

// Brings the whole of the next string or word into the window, and steps over it.
static bool take_scalar(struct pl_scan *scan, struct pl_json_string *token, bool *quoted) {
    struct pl_stream *stream = scan->stream;
    if (!pl_scan_peek(scan)) return fail_here(scan);
    *quoted = *stream->at == '"';
    for (;;) {
        const char *end = stream->at;
        bool whole = *quoted ? pl_lex_string(&end, token) : pl_lex_word(&end, scan->in_object);
        if (!*quoted) *token = (struct pl_json_string){stream->at, (uint32_t)(end - stream->at), 0};
        if (token->length > PL_JSON_MOST_BYTES) {
            fail_at(scan, PL_SCAN_LONG, pl_stream_offset(stream));
            return false;
        }
        // It takes two more bytes to tell that a number does not go on after a separator.
        if (stream->end - end < 2 && !stream->drained) {
            pl_stream_more(stream);
            continue;
        }
        stream->at = end;
        bool may_be_cut = !*quoted && scan->depth && end == stream->end;
        return (whole && !may_be_cut) || fail_here(scan);
    }
}

bool pl_scan_enter(struct pl_scan *scan, char bracket) {
    if (pl_scan_peek(scan) != bracket) {
        pl_scan_skip(scan);
        return false;
    }
    if (++scan->depth > PL_JSON_MOST_DEPTH)
        fail_at(scan, PL_SCAN_DEEP, pl_stream_offset(scan->stream));
    scan->stream->at++;
    return scan->just_entered = true;
}

static bool advance(struct pl_scan *scan, char closer) {
    bool separated = scan->just_entered;
    scan->just_entered = false;
    scan->in_object = closer == '}';
    if (!separated && (separated = pl_scan_peek(scan) == ',')) scan->stream->at++;
    char next = pl_scan_peek(scan);
    if (next != closer) return (separated && next) || fail_here(scan);
    scan->stream->at++;
    scan->depth--;
    return false;
}

bool pl_scan_item(struct pl_scan *scan) { return advance(scan, ']'); }

const char *pl_scan_key(struct pl_scan *scan) {
    if (!advance(scan, '}')) return NULL;
    const char *key = pl_scan_peek(scan) == '"' ? pl_scan_text(scan) : NULL;
    if (!key || pl_scan_peek(scan) != ':') {
        fail_here(scan);
        return NULL;
    }
    scan->stream->at++;
    return key;
}

void pl_scan_skip(struct pl_scan *scan) {
    struct pl_json_string token;
    bool quoted;
    char first = pl_scan_peek(scan);
    if (!pl_lex_is_bracket(first)) {
        take_scalar(scan, &token, &quoted);
        return;
    }
    struct pl_skip skip = pl_vector->skip_container(scan->stream->at);
    if (skip.status == PL_SKIPPED) scan->stream->at = skip.at;
    else if (first == '[') {
        PL_SCAN_ITEMS (scan) pl_scan_skip(scan);
    } else {
        PL_SCAN_MEMBERS (key, scan) pl_scan_skip(scan);
    }
}

static bool take_if_scalar(struct pl_scan *scan, struct pl_json_string *token, bool *quoted) {
    if (!pl_lex_is_bracket(pl_scan_peek(scan))) return take_scalar(scan, token, quoted);
    pl_scan_skip(scan);
    return false;
}

bool pl_scan_number(struct pl_scan *scan, struct pl_decimal *number) {
    struct pl_json_string token;
    bool quoted;
    return take_if_scalar(scan, &token, &quoted) &&
           pl_lex_number(token.bytes - quoted, scan->in_object, number);
}

int64_t pl_scan_figure(struct pl_scan *scan, uint64_t unit) {
    struct pl_decimal number;
    return pl_scan_number(scan, &number) ? pl_decimal_scale(number, unit) : PL_NONE;
}

const char *pl_scan_text(struct pl_scan *scan) {
    struct pl_json_string token;
    struct pl_decimal number;
    bool quoted;
    if (!take_if_scalar(scan, &token, &quoted) ||
        !(quoted || pl_lex_number(token.bytes, scan->in_object, &number)))
        return NULL;
    pl_json_unescape(token, &scan->text);
    return scan->text;
}
