// Integers in seven bits a byte, low bits first, as captures and protocol buffers store them.
#pragma once

#include "base/memory.h"

enum { PL_VARINT_MOST_BYTES = 10 };

// Returns where it ends.
static inline uint8_t *pl_varint_put(uint8_t *at, uint64_t value) {
    for (; value >= 128; value >>= 7) *at++ = (uint8_t)(value | 128);
    *at++ = (uint8_t)value;
    return at;
}

// To an stb_ds array.
static inline void pl_varint_append(uint8_t **bytes, uint64_t value) {
    uint8_t *end = pl_varint_put(arraddnptr(*bytes, PL_VARINT_MOST_BYTES), value);
    PL_TRUNCATE(*bytes, (size_t)(end - *bytes));
}

struct pl_varint_cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline uint64_t pl_varint_take(struct pl_varint_cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
        value |= (uint64_t)(*cursor->at & 127) << shift;
        if (*cursor->at++ < 128) return value;
    }
    cursor->failed = true;
    return 0;
}

// Makes small negative numbers small.
static inline uint64_t pl_zigzag(uint64_t number) { return number << 1 ^ -(number >> 63); }
static inline uint64_t pl_unzigzag(uint64_t value) { return value >> 1 ^ -(value & 1); }
