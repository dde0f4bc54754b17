#include "agent/tracked.h"

#include <stdalign.h>

// A slot holds the address, with the size's exponent and the exact flag in the top byte.
#define ADDRESS_MASK (((uint64_t)1 << 56) - 1)
enum { EXPONENT_SHIFT = 56, EXACT_SHIFT = 63, BUCKET_SLOTS = 8 };

// A block goes to the first table with room in its bucket, so a small job touches few pages.
static const uint32_t table_slots[] = {1 << 13, 1 << 16, PL_TRACKED_CAPACITY};
static alignas(64) _Atomic uint64_t slots[(1 << 13) + (1 << 16) + PL_TRACKED_CAPACITY];
static _Atomic uint32_t table_counts[PL_COUNT(table_slots)];

_Atomic uint8_t pl_tracked_filter[1 << PL_FILTER_BITS];

static _Atomic uint64_t *bucket_for(uint64_t address, size_t table) {
    size_t first = 0;
    for (size_t i = 0; i < table; i++) first += table_slots[i];
    return &slots[first + (pl_mix(table, address) * BUCKET_SLOTS & (table_slots[table] - 1))];
}

static void adjust_filter(const void *block, int change) {
    _Atomic uint8_t *counter = pl_tracked_counter(block);
    uint8_t count = atomic_load_explicit(counter, memory_order_relaxed);
    // A counter that reaches the top has lost count, and stays there.
    while (count != UINT8_MAX &&
           !atomic_compare_exchange_weak(counter, &count, (uint8_t)(count + change))) {
    }
}

bool pl_tracked_add(const void *block, struct pl_tracked_block about) {
    uint64_t address = (uintptr_t)block & ADDRESS_MASK;
    uint64_t exponent = (uint64_t)__builtin_ctzll(pl_tracked_rough_bytes(about.rough_bytes));
    uint64_t entry = address | exponent << EXPONENT_SHIFT | (uint64_t)about.exact << EXACT_SHIFT;
    for (size_t table = 0; table < PL_COUNT(table_slots); table++) {
        _Atomic uint64_t *bucket = bucket_for(address, table);
        for (size_t i = 0; i < BUCKET_SLOTS; i++) {
            uint64_t empty = 0;
            if (bucket[i] || !atomic_compare_exchange_strong(&bucket[i], &empty, entry)) continue;
            table_counts[table]++;
            adjust_filter(block, 1);
            return true;
        }
    }
    return false;
}

struct pl_tracked_block pl_tracked_remove(const void *block) {
    uint64_t address = (uintptr_t)block & ADDRESS_MASK;
    for (size_t table = 0; address && table < PL_COUNT(table_slots); table++) {
        if (!table_counts[table]) continue;
        _Atomic uint64_t *bucket = bucket_for(address, table);
        for (size_t i = 0; i < BUCKET_SLOTS; i++) {
            uint64_t entry = bucket[i];
            if ((entry & ADDRESS_MASK) != address) continue;
            // Only the thread that frees a block removes it, so a plain store will do.
            atomic_store_explicit(&bucket[i], 0, memory_order_relaxed);
            table_counts[table]--;
            adjust_filter(block, -1);
            return (struct pl_tracked_block){(uint64_t)1 << (entry >> EXPONENT_SHIFT & 63),
                                             entry >> EXACT_SHIFT};
        }
    }
    return (struct pl_tracked_block){0};
}

uint32_t pl_tracked_count(void) { return table_counts[0] + table_counts[1] + table_counts[2]; }
