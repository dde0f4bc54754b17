#include "json/unescape.h"

#include <ctype.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/text.h"

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATES = 0x400, REPLACEMENT = 0xfffd };

// The code unit of a \uXXXX escape; -1 if there is none.
static int32_t code_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    char digits[5] = {0};
    for (int i = 0; i < 4; i++)
        if (!isxdigit((unsigned char)(digits[i] = at[2 + i]))) return -1;
    return (int32_t)strtol(digits, NULL, 16);
}

static int32_t take_escape(const char **at, const char *end) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    int32_t unit = code_unit(*at, end);
    if (unit < 0) {
        const char *letter = *at + 1 < end ? memchr(letters, (*at)[1], sizeof letters - 1) : NULL;
        *at += letter ? 2 : 1;
        return letter ? meanings[letter - letters] : '\\';
    }
    uint32_t high = (uint32_t)(unit - HIGH_SURROGATE),
             low = (uint32_t)(code_unit(*at += 6, end) - LOW_SURROGATE);
    if (high >= SURROGATES || low >= SURROGATES) return unit;
    *at += 6;
    return (int32_t)(0x10000 + high * SURROGATES + low);
}

bool pl_json_unescape(struct pl_json_string string, char **text) {
    const char *at = string.bytes, *end = at + string.length;
    bool clean = true;
    PL_CLEAR(*text);
    while (at < end) {
        const char *special = string.is_plain ? end : pl_vector->find_special(at);
        size_t plain = (size_t)((special < end ? special : end) - at);
        PL_APPEND(*text, at, plain);
        if ((at += plain) == end) break;
        int32_t character;
        if (*at == '\\') character = take_escape(&at, end);
        else {
            ssize_t length = utf8proc_iterate((const uint8_t *)at, end - at, &character);
            at += length > 0 ? length : 1;
            clean &= character >= ' ';
        }
        pl_text_append(text,
                       character && utf8proc_codepoint_valid(character) ? character : REPLACEMENT);
    }
    arrput(*text, 0);
    return clean;
}
