#include "base/decimal.h"

#define MOST_SCALED ((uint64_t)1 << 62)
enum { MOST_EXPONENT = 100000 };

static bool take_digit(struct pl_decimal *number, char digit) {
    if (number->digits >= 1000000000000000000u) return false;
    number->digits = number->digits * 10 + (uint64_t)(digit - '0');
    return true;
}

static const char *take_exponent(const char *text, struct pl_decimal *number) {
    if ((*text | 0x20) != 'e') return text;
    const char *at = text + 1 + (text[1] == '-' || text[1] == '+');
    if (!pl_is_digit(*at)) return text;
    int exponent = 0;
    for (; pl_is_digit(*at); at++)
        if (exponent < MOST_EXPONENT) exponent = exponent * 10 + *at - '0';
    number->exponent += text[1] == '-' ? -exponent : exponent;
    return at;
}

const char *pl_decimal_parse(const char *text, bool grouped, struct pl_decimal *number) {
    *number = (struct pl_decimal){.negative = *text == '-'};
    text += number->negative;
    if (!pl_is_digit(*text)) return NULL;
    for (; pl_is_digit(*text) || (grouped && *text == ',' && pl_is_digit(text[1])); text++)
        if (*text != ',') number->exponent += !take_digit(number, *text);
    if (*text == '.' && pl_is_digit(text[1]))
        while (pl_is_digit(*++text)) number->exponent -= take_digit(number, *text);
    return take_exponent(text, number);
}

int64_t pl_decimal_scale(struct pl_decimal number, uint64_t unit) {
    unsigned __int128 value = (unsigned __int128)number.digits * unit;
    for (; number.exponent > 0 && value && value <= MOST_SCALED; number.exponent--) value *= 10;
    if (number.exponent < -38) return 0;
    unsigned __int128 divisor = 1;
    for (; number.exponent < 0; number.exponent++) divisor *= 10;
    if (divisor > 1) value = (value + divisor / 2) / divisor;
    if (value >= MOST_SCALED) return PL_NONE;
    return number.negative ? -(int64_t)value : (int64_t)value;
}
