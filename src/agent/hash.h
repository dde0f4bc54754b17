// Content hashes, and a cache that threads share without a lock.
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "base/macros.h"

static inline uint64_t pl_hash_bytes(uint64_t seed, const void *bytes, size_t length) {
    uint64_t hash = pl_mix(seed, length), word;
    const char *at = bytes;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = pl_mix(hash, word);
    }
    word = 0;
    memcpy(&word, at, length);
    return pl_mix(hash, word) | 1;
}

// The key is stored mixed with the value, so an entry torn by two writers reads as a miss.
struct pl_cache_entry {
    _Atomic uint64_t check, value;
};

static inline uint64_t pl_cache_get(const struct pl_cache_entry *entry, uint64_t key) {
    uint64_t value = atomic_load_explicit(&entry->value, memory_order_acquire);
    uint64_t check = atomic_load_explicit(&entry->check, memory_order_relaxed);
    return (check ^ value * 0x9e3779b97f4a7c15u) == key ? value : 0;
}

static inline void pl_cache_put(struct pl_cache_entry *entry, uint64_t key, uint64_t value) {
    atomic_store_explicit(&entry->check, key ^ value * 0x9e3779b97f4a7c15u, memory_order_relaxed);
    atomic_store_explicit(&entry->value, value, memory_order_release);
}

#define PL_CACHE_ENTRY(cache, key) (&(cache)[pl_mix(0, key) % PL_COUNT(cache)])
