// A ring in shared memory: any thread of one process writes, the recorder reads. Writers never
// wait. What was committed outlives the process, because the recorder maps the same pages.
#pragma once

#include <stdalign.h>
#include <stdbool.h>

#include "base/macros.h"
#include "ring/pools.h"
#include "ring/records.h"

#define PL_RING_BYTES (4 * PL_MIB)
#define PL_RECORD_MOST_BYTES (512 * PL_KIB)

struct pl_ring {
    alignas(64) _Atomic uint64_t head; // Bytes ever reserved.
    _Atomic uint64_t dropped_records;
    alignas(64) _Atomic uint64_t tail;  // Bytes ever consumed; consumed space is zeroed.
    _Atomic uint32_t depth_halvings;    // Set by the recorder when there are too many stacks.
    alignas(64) _Atomic bool is_closed; // Set by the recorder when it has finished.
    _Atomic bool has_pools;             // Until then the table costs no page.
    alignas(64) uint8_t data[PL_RING_BYTES];
    struct pl_pool_table pools;
};

// Zeroed room for a record, stamped with the time; NULL, and counted, if the ring is full. Records
// that add memory are refused early, to keep room for those that take it away.
void *pl_ring_reserve(struct pl_ring *ring, enum pl_record_type type, size_t bytes);
void pl_ring_commit(void *record);

struct pl_ring_reader {
    struct pl_ring *ring;
    uint64_t position;
    bool is_damaged; // It has met what no writer would leave, and reads no further.
};

// The next record, or NULL. With `writers_gone`, half-written records are skipped, not awaited.
const struct pl_record *pl_ring_peek(struct pl_ring_reader *reader, bool writers_gone);
void pl_ring_skip(struct pl_ring_reader *reader, const struct pl_record *record);
// Hands the space of all skipped records back to the writers.
void pl_ring_release(const struct pl_ring_reader *reader);

static inline uint32_t pl_record_bytes(const struct pl_record *record) {
    return atomic_load_explicit(&record->bytes, memory_order_relaxed) & ~7u;
}

static inline uint64_t pl_stack_key(uint64_t parent, struct pl_raw_frame frame) {
    return pl_mix(parent, pl_mix(frame.owner, (uint64_t)frame.kind << 32 | frame.offset)) | 1;
}
