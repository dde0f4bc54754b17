// A hash table from 64-bit keys to 32-bit indices, for the hot paths. Zeroed means empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PL_ABSENT UINT32_MAX

struct pl_map {
    struct pl_map_slot *slots;
    size_t capacity, count;
};

uint32_t pl_map_get(const struct pl_map *map, uint64_t key);  // PL_ABSENT if there is none.
void pl_map_prefetch(const struct pl_map *map, uint64_t key); // For a key that is needed soon.
void pl_map_put(struct pl_map *map, uint64_t key, uint32_t index);
uint32_t pl_map_take(struct pl_map *map, uint64_t key); // Removes the entry and returns it.
struct pl_map pl_map_copy(const struct pl_map *map);
void pl_map_clear(struct pl_map *map); // Keeps its room.
void pl_map_deinit(struct pl_map *map);

#define PL_AUTO_MAP __attribute__((cleanup(pl_map_deinit)))
static inline uint64_t pl_pair(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }
