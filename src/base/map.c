#include "base/map.h"

#include "base/memory.h"

struct __attribute__((packed, aligned(4))) pl_map_slot {
    uint64_t key;
    uint32_t successor; // The index plus one, so that 0 is a free slot and reads as PL_ABSENT.
};

static size_t home(const struct pl_map *map, uint64_t key) {
    return pl_mix(0, key) & (map->capacity - 1);
}

static struct pl_map_slot *probe(const struct pl_map *map, uint64_t key) {
    size_t at = home(map, key);
    while (map->slots[at].successor && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void grow(struct pl_map *map) {
    struct pl_map old = *map;
    size_t capacity = old.capacity ? old.capacity * 2 : 16;
    // Not calloc: its pages would fault twice, once to be probed and once to be written.
    size_t bytes = capacity * sizeof *map->slots;
    map->slots = memset(pl_realloc(NULL, bytes), 0, bytes);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].successor) *probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint32_t pl_map_get(const struct pl_map *map, uint64_t key) {
    return map->count ? probe(map, key)->successor - 1 : PL_ABSENT;
}

void pl_map_prefetch(const struct pl_map *map, uint64_t key) {
    if (map->count) __builtin_prefetch(&map->slots[home(map, key)]);
}

void pl_map_put(struct pl_map *map, uint64_t key, uint32_t index) {
    if (map->count >= map->capacity / 8 * 5) grow(map);
    struct pl_map_slot *slot = probe(map, key);
    map->count += !slot->successor;
    *slot = (struct pl_map_slot){key, index + 1};
}

uint32_t pl_map_take(struct pl_map *map, uint64_t key) {
    if (!map->count) return PL_ABSENT;
    struct pl_map_slot *slots = map->slots;
    size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - slots);
    uint32_t index = slots[hole].successor - 1;
    if (index == PL_ABSENT) return index;
    // Later entries of the run move back, so there are no tombstones to slow a long job down.
    for (size_t at = (hole + 1) & mask; slots[at].successor; at = (at + 1) & mask) {
        if (((at - home(map, slots[at].key)) & mask) < ((at - hole) & mask)) continue;
        slots[hole] = slots[at];
        hole = at;
    }
    slots[hole].successor = 0;
    map->count--;
    return index;
}

struct pl_map pl_map_copy(const struct pl_map *map) {
    struct pl_map copy = *map;
    size_t bytes = map->capacity * sizeof *map->slots;
    if (bytes) copy.slots = memcpy(pl_realloc(NULL, bytes), map->slots, bytes);
    return copy;
}

void pl_map_clear(struct pl_map *map) {
    if (map->count) memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void pl_map_deinit(struct pl_map *map) {
    free(map->slots);
    *map = (struct pl_map){0};
}
