#include "base/json_writer.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

// Deeper values stay on one line: one table row a line is easy to read and to grep.
enum { DEEPEST_LINE_BREAK = 4 };

static bool is_plain(char byte) {
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

static void write_string(FILE *out, const char *text) {
    putc_unlocked('"', out);
    for (;;) {
        const char *start = text;
        while (is_plain(*text)) text++;
        fwrite_unlocked(start, 1, (size_t)(text - start), out);
        int32_t character = pl_text_next(&text);
        if (!character) break;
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
        fprintf(json->out, "\n%*s", json->depth, "");
    if (!key) return;
    write_string(json->out, key);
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
    write_string(json->out, text);
}

void pl_json_count(struct pl_json *json, const char *key, uint64_t count) {
    begin_value(json, key, false);
    char digits[20], *first = digits + sizeof digits;
    do *--first = (char)('0' + count % 10);
    while (count /= 10);
    fwrite_unlocked(first, 1, (size_t)(digits + sizeof digits - first), json->out);
}

void pl_json_bool(struct pl_json *json, const char *key, bool value) {
    begin_value(json, key, false);
    fputs_unlocked(value ? "true" : "false", json->out);
}

void pl_json_seconds(struct pl_json *json, const char *key, int64_t time_ns) {
    begin_value(json, key, false);
    fprintf(json->out, "%.6f", pl_seconds(time_ns));
}

void pl_json_known_string(struct pl_json *json, const char *key, const char *text) {
    if (text && *text) pl_json_string(json, key, text);
}

void pl_json_known_count(struct pl_json *json, const char *key, uint64_t count) {
    if (count) pl_json_count(json, key, count);
}
