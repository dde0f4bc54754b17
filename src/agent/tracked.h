// The addresses of the blocks that the recorder knows about. Lock-free, for any thread.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/macros.h"

enum { PL_TRACKED_CAPACITY = 1 << 20, PL_FILTER_BITS = 20 };

// Counts the tracked blocks that hash to each entry.
extern _Atomic uint8_t pl_tracked_filter[1 << PL_FILTER_BITS] __attribute__((visibility("hidden")));

// One entry for 256 bytes of heap, so the part in use stays in the first-level cache. A finer
// filter has fewer false hits but cost 3% more on a loop of malloc and free.
PL_INLINE _Atomic uint8_t *pl_tracked_counter(const void *block) {
    uintptr_t address = (uintptr_t)block;
    return &pl_tracked_filter[(address >> 8 ^ address >> 28) & ((1u << PL_FILTER_BITS) - 1)];
}

// The fast path of free. False is certain.
PL_INLINE bool pl_tracked_maybe(const void *block) {
    return PL_UNLIKELY(atomic_load_explicit(pl_tracked_counter(block), memory_order_relaxed));
}

struct pl_tracked_block {
    uint64_t rough_bytes; // Within a factor of two; 0 if the block is not tracked.
    bool exact;
};

// What the table gives back for a block of this size.
static inline uint64_t pl_tracked_rough_bytes(uint64_t bytes) {
    return (uint64_t)1 << (63 - __builtin_clzll(bytes | 1));
}

bool pl_tracked_add(const void *block, struct pl_tracked_block about); // False if there is no room.
struct pl_tracked_block pl_tracked_remove(const void *block);
uint32_t pl_tracked_count(void);
