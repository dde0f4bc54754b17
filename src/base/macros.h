// Attributes and small macros. Header only, so the agent may use it too.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PL_NOINLINE __attribute__((noinline))
#define PL_INLINE static inline __attribute__((always_inline))
#define PL_EXPORT __attribute__((visibility("default")))
#define PL_CLEANUP(function) __attribute__((cleanup(function)))
#define PL_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define PL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// A signed figure that is not known. It is below every other, so it never wins a maximum.
#define PL_NONE INT64_MIN

#define PL_KIB ((uint64_t)1 << 10)
#define PL_MIB ((uint64_t)1 << 20)
#define PL_GIB ((uint64_t)1 << 30)

static inline uint64_t pl_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t pl_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline int64_t pl_lower(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t pl_higher(int64_t a, int64_t b) { return a > b ? a : b; }
// a - b, or 0 where that would be negative.
static inline uint64_t pl_excess(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }
static inline uint64_t pl_round_up(uint64_t value, uint64_t power_of_two) {
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}
// value * numerator / denominator, rounded down and without overflow; 0 if the denominator is.
static inline uint64_t pl_scale(uint64_t value, uint64_t numerator, uint64_t denominator) {
    return denominator ? (uint64_t)((unsigned __int128)value * numerator / denominator) : 0;
}
// For qsort: negative when a comes first in rising order.
static inline int pl_compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

// Folds a word into a running hash.
static inline uint64_t pl_mix(uint64_t hash, uint64_t word) {
    unsigned __int128 product =
        (unsigned __int128)(hash ^ word ^ 0x2d358dccaa6c78a5u) * 0x9e3779b97f4a7c15u;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
