#include "base/text.h"

#include <utf8proc.h>

#include "base/decimal.h"
#include "base/memory.h"

enum { REPLACEMENT = 0xfffd, CONTROL_PICTURES = 0x2400, ELLIPSIS = 0x2026 };

int32_t pl_text_next(const char **text) {
    if (!**text) return 0;
    int32_t character;
    ssize_t length =
        utf8proc_iterate((const uint8_t *)*text, (ssize_t)strnlen(*text, 4), &character);
    *text += length > 0 ? length : 1;
    return length > 0 ? character : REPLACEMENT;
}

void pl_text_put(FILE *out, int32_t character) {
    uint8_t bytes[4];
    fwrite_unlocked(bytes, 1, (size_t)utf8proc_encode_char(character, bytes), out);
}

void pl_text_append(char **array, int32_t character) {
    uint8_t bytes[4];
    PL_APPEND(*array, bytes, (size_t)utf8proc_encode_char(character, bytes));
}

static int32_t next_visible(const char **text) {
    int32_t character = pl_text_next(text);
    if (character == '\t') return ' ';
    if (character > 0 && character < ' ') return CONTROL_PICTURES + character;
    bool reorders = (character >= 0x2028 && character <= 0x202e) ||
                    (character >= 0x2066 && character <= 0x2069);
    return reorders || (character >= 0x7f && character < 0xa0) ? REPLACEMENT : character;
}

// How many bytes at the start are printable ASCII, which is most text and needs no decoding.
static size_t count_plain(const char *text) {
    size_t count = 0;
    while (text[count] >= ' ' && text[count] < 0x7f) count++;
    return count;
}

size_t pl_text_columns(const char *text) {
    size_t columns = count_plain(text);
    text += columns;
    for (int32_t character; (character = next_visible(&text));)
        columns += (size_t)utf8proc_charwidth(character);
    return columns;
}

char *pl_text_visible(const char *text) {
    char *visible = NULL;
    PL_APPEND(visible, text, count_plain(text));
    text += arrlen(visible);
    for (int32_t character; (character = next_visible(&text));) pl_text_append(&visible, character);
    arrput(visible, 0);
    return visible;
}

size_t pl_text_print(FILE *out, const char *text, size_t most_columns) {
    bool cut = pl_text_columns(text) > most_columns;
    size_t columns = pl_min(count_plain(text), pl_excess(most_columns, cut));
    text += fwrite_unlocked(text, 1, columns, out);
    for (int32_t character; (character = next_visible(&text));) {
        size_t width = (size_t)utf8proc_charwidth(character);
        if (cut && columns + width >= most_columns) break;
        pl_text_put(out, character);
        columns += width;
    }
    if (cut) pl_text_put(out, ELLIPSIS);
    return columns + cut;
}

bool pl_text_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pl_text_ends(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *pl_text_digits_after(const char *text, const char *word) {
    while ((text = strstr(text, word)))
        if (pl_is_digit(*(text += strlen(word)))) return text;
    return NULL;
}

int64_t pl_text_number_after(const char *text, const char *word) {
    const char *digits = pl_text_digits_after(text, word);
    return digits ? strtoll(digits, NULL, 10) : PL_NONE;
}

const char *pl_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *pl_path_folder(const char *path) {
    const char *name = pl_path_name(path);
    return name == path ? pl_format(".")
                        : pl_format("%.*s", (int)pl_max((size_t)(name - path - 1), 1), path);
}

bool pl_argument_is_script(const char *argument) {
    return *argument != '-' && pl_text_ends(argument, ".py");
}
