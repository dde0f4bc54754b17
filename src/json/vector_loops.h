// The body of each vector_*.c, which first defines TARGET, a `block` of 64 bytes, and on it:
//   load(text)
//   lower_case(block)    each byte with bit 5 set, which makes square brackets curly ones
//   equal(block, byte), below(block, byte)   a bit for each byte; bytes from 128 up are negative
// and CARRYLESS if it can multiply without carry.
#pragma once

#include "json/vector.h"

// Bit n is the parity of bits 0 to n.
TARGET PL_INLINE uint64_t running_parity(uint64_t bits) {
#ifdef CARRYLESS
    return (uint64_t)_mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)bits), _mm_set1_epi8(-1), 0));
#else
    for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
    return bits;
#endif
}

TARGET static const char *find_special(const char *text) {
    for (;; text += 64) {
        block bytes = load(text);
        uint64_t found = equal(bytes, '"') | equal(bytes, '\\') | below(bytes, ' ');
        if (found) return text + __builtin_ctzll(found);
    }
}

// The bytes that a backslash escapes. `carry` says whether the next block's first byte is one.
TARGET PL_INLINE uint64_t find_escaped(uint64_t backslashes, uint64_t *carry) {
    uint64_t escaped = *carry, last = 0;
    for (backslashes &= ~escaped; backslashes; backslashes &= ~(last | last << 1)) {
        last = backslashes & -backslashes;
        escaped |= last << 1;
    }
    *carry = last >> 63;
    return escaped;
}

TARGET static struct pl_skip skip_container(const char *text) {
    uint64_t escape_carry = 0, string_carry = 0, closed_carry = 0;
    for (int depth = 0;; text += 64) {
        block bytes = load(text), lower = lower_case(bytes);
        uint64_t quotes = equal(bytes, '"'), backslashes = equal(bytes, '\\');
        if (PL_UNLIKELY(backslashes | escape_carry))
            quotes &= ~find_escaped(backslashes, &escape_carry);
        uint64_t in_string = running_parity(quotes) ^ string_carry, closed = quotes & ~in_string;
        uint64_t opens = equal(lower, '{') & ~in_string, closes = equal(lower, '}') & ~in_string;
        uint64_t faults =
            equal(bytes, 0) | ((closed << 1 | closed_carry) & ~(below(bytes, ':' + 1) | closes));
        for (uint64_t brackets = (opens | closes) & (faults - 1) & ~faults; brackets;
             brackets &= brackets - 1) {
            int index = __builtin_ctzll(brackets);
            depth += opens >> index & 1 ? 1 : -1;
            if (!depth) return (struct pl_skip){text + index + 1, PL_SKIPPED};
            if (depth > PL_JSON_MOST_DEPTH) return (struct pl_skip){text + index, PL_SKIP_TOO_DEEP};
        }
        if (faults) return (struct pl_skip){text + __builtin_ctzll(faults), PL_SKIP_FAILED};
        string_carry = -(in_string >> 63);
        closed_carry = closed >> 63;
    }
}
