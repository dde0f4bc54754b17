// Decimal numbers straight to integers. A double cannot hold epoch microseconds with decimals.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

// digits * 10^exponent. Digits past the nineteenth are dropped.
struct pl_decimal {
    uint64_t digits;
    int exponent;
    bool negative;
};

static inline bool pl_is_digit(char byte) { return (unsigned char)(byte - '0') < 10; }

// Reads JSON's form of a number, and returns where it ends; NULL if there is none. With `grouped`,
// a comma between digits separates thousands.
const char *pl_decimal_parse(const char *text, bool grouped, struct pl_decimal *number);

// The nearest integer to number * unit; PL_NONE past 2^62, so that differences cannot overflow.
int64_t pl_decimal_scale(struct pl_decimal number, uint64_t unit);
