#include "json/lex.h"

bool pl_lex_number(const char *at, bool grouped, struct pl_decimal *number) {
    bool quoted = *at == '"';
    const char *end = pl_decimal_parse(at + quoted, grouped, number);
    return end && (quoted ? *end == '"' : pl_lex_ends_word(*end));
}

int64_t pl_lex_figure(const char *at, uint64_t unit) {
    struct pl_decimal number;
    return at && pl_lex_number(at, true, &number) ? pl_decimal_scale(number, unit) : PL_NONE;
}

void pl_lex_members(const char *at, const char *const *keys, size_t count, const char **values) {
    memset(values, 0, count * sizeof *values);
    if (!at || *at != '{') return;
    size_t missing = count;
    do {
        struct pl_json_string name;
        at = pl_lex_space(at + 1);
        if (*at != '"' || !pl_lex_string(&at, &name) || *(at = pl_lex_space(at)) != ':') return;
        at = pl_lex_space(at + 1);
        for (size_t i = 0; i < count; i++) {
            if (*keys[i] != *name.bytes || keys[i][1] != name.bytes[1] || values[i] ||
                strncmp(keys[i], name.bytes, name.length) != 0 || keys[i][name.length])
                continue;
            values[i] = at;
            if (!--missing) return;
        }
    } while (pl_lex_value(&at) == PL_SKIPPED && *(at = pl_lex_space(at)) == ',');
}

const char *pl_lex_member(const char *at, const char *key) {
    const char *value;
    pl_lex_members(at, &key, 1, &value);
    return value;
}
