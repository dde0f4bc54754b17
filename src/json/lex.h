// The tokens of JSON text in memory. The text ends in PL_PADDING_BYTES of zeros, so nothing here
// needs its length: a token that is cut off fails at the first of them.
#pragma once

#include "base/decimal.h"
#include "json/vector.h"

#define PL_JSON_MOST_BYTES (64 * PL_MIB) // In one string, number or trace event.

// As it stands between its quotes.
struct pl_json_string {
    const char *bytes;
    uint32_t length;
    bool is_plain; // Printable ASCII without escapes, and so its own meaning.
};

#define PL_JSON_IS(string, literal)                                                                \
    ((string).length == sizeof(literal) - 1 &&                                                     \
     !memcmp((string).bytes, literal, sizeof(literal) - 1))

PL_INLINE bool pl_lex_is_space(char byte) { return (unsigned char)(byte - 1) < ' '; }
PL_INLINE bool pl_lex_is_bracket(char byte) { return (byte | 0x20) == '{'; }

PL_INLINE const char *pl_lex_space(const char *at) {
    if (*at == ' ') at++;
    while (pl_lex_is_space(*at)) {
        at++;
        while (!memcmp(at, "    ", 4)) at += 4;
    }
    return at;
}

PL_INLINE uint64_t pl_lex_load(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

// How many of a word's first bytes are in a range of ASCII.
PL_INLINE unsigned pl_lex_leading(uint64_t word, char low, char high) {
    uint64_t outside = ((word - PL_EACH_BYTE(low)) | (word + PL_EACH_BYTE(0x7f - high)) | word) &
                       PL_EACH_BYTE(0x80);
    return outside ? (unsigned)__builtin_ctzll(outside) / 8 : 8;
}

// For certain, whether or not commas may separate thousands.
PL_INLINE bool pl_lex_ends_number(const char *at) {
    return *at == ',' ? !pl_is_digit(at[1]) : *at == '}' || pl_lex_is_space(*at);
}

// Most keys and categories end within 16 bytes, too few to pay for a call.
PL_INLINE const char *pl_lex_find_special(const char *text) {
    signed char __attribute__((vector_size(16))) bytes;
    uint64_t __attribute__((vector_size(16))) found;
    memcpy(&bytes, text, sizeof bytes);
    found = (__typeof__(found))((bytes == '"') | (bytes == '\\') | (bytes < ' '));
    if (found[0]) return text + __builtin_ctzll(found[0]) / 8;
    return found[1] ? text + 8 + __builtin_ctzll(found[1]) / 8 : pl_vector->find_special(text + 16);
}

// Each of the following starts at a token's first byte and steps over the token. If it returns
// false, `*at` is where the token went wrong.

PL_INLINE bool pl_lex_string(const char **at, struct pl_json_string *string) {
    const char *start = *at + 1, *end = pl_lex_find_special(start);
    bool is_plain = *end == '"';
    while (PL_UNLIKELY(*end != '"' && *end))
        end = pl_vector->find_special(end + 1 + (*end == '\\' && end[1]));
    *string = (struct pl_json_string){start, (uint32_t)(end - start), is_plain};
    *at = end + (*end == '"');
    return *end == '"';
}

PL_INLINE bool pl_lex_ends_word(char byte) {
    return (unsigned char)byte <= ' ' || byte == ',' || (byte | 0x20) == '}' || byte == '"' ||
           pl_lex_is_bracket(byte) || byte == ':';
}

// A number, a literal, or what C prints in their place, such as -nan. In an object a comma before a
// digit cannot end a member, so there it is `grouped`: taken as a thousands separator.
PL_INLINE bool pl_lex_word(const char **at, bool grouped) {
    const char *start = *at;
    while (!pl_lex_ends_word(**at) ||
           (grouped && **at == ',' && *at > start && pl_is_digit((*at)[1])))
        ++*at;
    return *at > start;
}

PL_INLINE enum pl_skip_status pl_lex_value(const char **at) {
    if (pl_is_digit(**at)) {
        unsigned length;
        do *at += length = pl_lex_leading(pl_lex_load(*at), '.', '9');
        while (length == 8);
        if (PL_LIKELY(pl_lex_ends_number(*at))) return PL_SKIPPED;
        --*at;
    } else if (pl_lex_is_bracket(**at)) {
        struct pl_skip skip = pl_vector->skip_container(*at);
        *at = skip.at;
        return skip.status;
    }
    struct pl_json_string string;
    return (**at == '"' ? pl_lex_string(at, &string) : pl_lex_word(at, true)) ? PL_SKIPPED
                                                                              : PL_SKIP_FAILED;
}

// The number that the value at `at` is, or that it quotes. False for any other value.
bool pl_lex_number(const char *at, bool grouped, struct pl_decimal *number);
// That number times `unit`, or PL_NONE. `at` may be NULL.
int64_t pl_lex_figure(const char *at, uint64_t unit);
// The value of a member of the object at `at`, or NULL.
const char *pl_lex_member(const char *at, const char *key);
// The same for several members in one pass. Keys have two characters or more.
void pl_lex_members(const char *at, const char *const *keys, size_t count, const char **values);
