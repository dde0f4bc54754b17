#include "base/json_writer.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"

// Deeper values stay on one line: one table row a line is easy to read and to grep.
enum { DEEPEST_LINE_BREAK = 4 };

static bool is_plain(const struct pl_json *json, char byte) {
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' &&
           (byte != '<' || !json->is_for_script);
}

static void write_string(const struct pl_json *json, const char *text) {
    FILE *out = json->out;
    putc_unlocked('"', out);
    size_t room = json->longest_text ? json->longest_text : SIZE_MAX;
    for (const char *first = text;;) {
        // Most are short, where this is quicker than a call of fwrite.
        while (is_plain(json, *text) && (size_t)(text - first) < room) putc_unlocked(*text++, out);
        if (!*text) break;
        if ((size_t)(text - first) >= room) {
            fputs_unlocked("…", out);
            break;
        }
        int32_t character = pl_text_next(&text);
        if (character == '"' || character == '\\') fprintf(out, "\\%c", character);
        else if (character < 0xa0) fprintf(out, "\\u%04x", (unsigned)character);
        else pl_text_put(out, character);
    }
    putc_unlocked('"', out);
}

static void begin_value(struct pl_json *json, const char *key, bool container) {
    if (json->needs_comma) putc_unlocked(',', json->out);
    json->needs_comma = true;
    if (json->depth == 1 || (container && json->depth && json->depth <= DEEPEST_LINE_BREAK))
        fwrite_unlocked("\n    ", 1, 1 + (size_t)json->depth, json->out);
    if (!key) return;
    write_string(json, key);
    putc_unlocked(':', json->out);
}

static void open_container(struct pl_json *json, const char *key, char bracket) {
    begin_value(json, key, true);
    putc_unlocked(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

static void close_container(struct pl_json *json, char bracket) {
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
    if (--json->depth == 0) putc_unlocked('\n', json->out);
}

void pl_json_object(struct pl_json *json, const char *key) { open_container(json, key, '{'); }
void pl_json_end_object(struct pl_json *json) { close_container(json, '}'); }
void pl_json_array(struct pl_json *json, const char *key) { open_container(json, key, '['); }
void pl_json_end_array(struct pl_json *json) { close_container(json, ']'); }

void pl_json_string(struct pl_json *json, const char *key, const char *text) {
    begin_value(json, key, false);
    write_string(json, text);
}

void pl_json_count(struct pl_json *json, const char *key, uint64_t count) {
    begin_value(json, key, false);
    char digits[20], *first = digits + sizeof digits;
    do *--first = (char)('0' + count % 10);
    while (count /= 10);
    while (first < digits + sizeof digits) putc_unlocked(*first++, json->out);
}

void pl_json_bool(struct pl_json *json, const char *key, bool value) {
    begin_value(json, key, false);
    fputs_unlocked(value ? "true" : "false", json->out);
}

void pl_json_null(struct pl_json *json, const char *key) {
    begin_value(json, key, false);
    fputs_unlocked("null", json->out);
}

void pl_json_real(struct pl_json *json, const char *key, double value) {
    begin_value(json, key, false);
    fprintf(json->out, "%.10g", value);
}

void pl_json_figure(struct pl_json *json, const char *key, int64_t figure) {
    if (figure >= 0) pl_json_count(json, key, (uint64_t)figure);
    else if (figure != PL_NONE) {
        begin_value(json, key, false);
        fprintf(json->out, "%" PRId64, figure);
    }
}

void pl_json_millionths(struct pl_json *json, const char *key, int64_t millionths) {
    if (millionths == PL_NONE) return;
    begin_value(json, key, false);
    fputs_unlocked(pl_millionths_text(millionths).text, json->out);
}

void pl_json_seconds(struct pl_json *json, const char *key, int64_t time_ns) {
    if (time_ns != PL_NONE)
        pl_json_millionths(json, key, time_ns / PL_US + time_ns % PL_US / (PL_US / 2));
}

void pl_json_known_string(struct pl_json *json, const char *key, const char *text) {
    if (text && *text) pl_json_string(json, key, text);
}

void pl_json_known_count(struct pl_json *json, const char *key, uint64_t count) {
    if (count) pl_json_count(json, key, count);
}
