// Reads one JSON document a line, and writes it again as the scanner understood it: once whole, and
// once with every other value skipped. Newlines within a document arrive as form feeds. It fails if
// the result depends on where a buffer ends, or if a cut document passes for a whole one.
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "json/scan.h"
#include "json/unescape.h"

#ifdef RAW_STRINGS
// A cross build has no utf8proc, so there strings are passed on as they were written.
bool pl_json_unescape(struct pl_json_string string, char **text) {
    PL_CLEAR(*text);
    PL_APPEND(*text, string.bytes, string.length);
    arrput(*text, 0);
    return true;
}

static void put_string(FILE *out, const char *text) { fprintf(out, "\"%s\"", text); }
#else
static void put_string(FILE *out, const char *text) {
    fputc('"', out);
    for (; *text; text++)
        fprintf(out, (unsigned char)*text < ' ' || strchr("\"\\", *text) ? "\\u%04x" : "%c", *text);
    fputc('"', out);
}
#endif

static void echo(struct pl_scan *scan, FILE *out, bool skips, size_t position) {
    char first = pl_scan_peek(scan);
    size_t count = 0;
    struct pl_decimal number;
    if (skips && position % 2) {
        pl_scan_skip(scan);
        fputs("null", out);
    } else if (first == '{') {
        fputc('{', out);
        PL_SCAN_MEMBERS (key, scan) {
            fputs(count ? "," : "", out);
            put_string(out, key);
            fputc(':', out);
            echo(scan, out, skips, ++count);
        }
        fputc('}', out);
    } else if (first == '[') {
        fputc('[', out);
        PL_SCAN_ITEMS (scan) {
            fputs(count ? "," : "", out);
            echo(scan, out, skips, ++count);
        }
        fputc(']', out);
    } else if (first == '"') {
        const char *text = pl_scan_text(scan);
        put_string(out, text ? text : "");
    } else if (pl_scan_number(scan, &number))
        fprintf(out, "%s%" PRIu64 "e%d", number.negative ? "-" : "", number.digits,
                number.exponent);
    else fputs(first == 'n' ? "null" : first == 't' ? "true" : "false", out);
}

// NULL after a fault.
static char *scan_text(const char *text, size_t length, size_t step_bytes, bool skips) {
    struct pl_scan scan = {.stream = pl_stream_of_bytes(text, length)};
    scan.stream->step_bytes = step_bytes;
    char *result;
    size_t result_length;
    FILE *out = open_memstream(&result, &result_length);
    echo(&scan, out, skips, 0);
    fclose(out);
    bool is_whole = !scan.fault && !pl_scan_peek(&scan);
    pl_stream_destroy(scan.stream);
    pl_scan_deinit(&scan);
    if (is_whole) return result;
    free(result);
    return NULL;
}

static bool check(const char *text, size_t length, bool skips) {
    PL_AUTO_FREE char *whole = scan_text(text, length, length + 1, skips);
    for (size_t edge = 1; whole && edge < length; edge++) {
        PL_AUTO_FREE char *pieced = scan_text(text, length, edge, skips);
        PL_AUTO_FREE char *cut = scan_text(text, edge, length, skips);
        if (pieced && !strcmp(pieced, whole) && !cut) continue;
        fprintf(stderr, "wrong with an edge at byte %zu of %s\n", edge, text);
        return false;
    }
    return whole && puts(whole) >= 0;
}

int main(void) {
    if (!pl_vector_choose()) return 77;
    puts(pl_vector->name);
    PL_AUTO_FREE char *line = NULL;
    size_t room;
    for (ssize_t length; (length = getline(&line, &room, stdin)) > 0;) {
        for (char *at = line; (at = strchr(at, '\f'));) *at = '\n';
        if (!check(line, (size_t)length - 1, false) || !check(line, (size_t)length - 1, true))
            return 1;
    }
    return 0;
}
