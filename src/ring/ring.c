#include "ring/ring.h"

#include <string.h>

#include "base/clock.h"

enum { COMPLETE = 1 };

static uint64_t usable_bytes(enum pl_record_type type) {
    // A flood of steps must not crowd out allocations.
    if (type == PL_RECORD_STEP) return PL_RING_BYTES / 16 * 7;
    if (type <= PL_RECORD_ALLOC || type == PL_RECORD_CHECKPOINT) return PL_RING_BYTES / 2;
    bool common = type == PL_RECORD_FREE || type == PL_RECORD_MAP || type == PL_RECORD_UNMAP ||
                  type == PL_RECORD_REFUSED || type == PL_RECORD_DISCARD ||
                  type == PL_RECORD_WAITED || type == PL_RECORD_TENSOR_FREE ||
                  type == PL_RECORD_DRIVER_CALL || type == PL_RECORD_GPU_REFUSED;
    return common ? PL_RING_BYTES - 64 * PL_KIB : PL_RING_BYTES;
}

static struct pl_record *record_at(struct pl_ring *ring, uint64_t position) {
    return (struct pl_record *)(ring->data + position % PL_RING_BYTES);
}

void *pl_ring_reserve(struct pl_ring *ring, enum pl_record_type type, size_t bytes) {
    bytes = pl_round_up(bytes, 8);
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed), padding;
    do {
        uint64_t until_wrap = PL_RING_BYTES - head % PL_RING_BYTES;
        padding = until_wrap < bytes ? until_wrap : 0;
        // Pairs with the store in pl_ring_release.
        uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
        if (bytes > PL_RECORD_MOST_BYTES || head % 8 ||
            head + padding + bytes > tail + usable_bytes(type)) {
            atomic_fetch_add_explicit(&ring->dropped_records, 1, memory_order_relaxed);
            return NULL;
        }
    } while (!atomic_compare_exchange_weak_explicit(&ring->head, &head, head + padding + bytes,
                                                    memory_order_relaxed, memory_order_relaxed));
    if (padding) atomic_store(&record_at(ring, head)->bytes, (uint32_t)padding | COMPLETE);
    struct pl_record *record = record_at(ring, head + padding);
    atomic_store_explicit(&record->bytes, (uint32_t)bytes, memory_order_relaxed);
    record->type = type;
    // Tensors come by the hundred thousand a second, and the ring keeps them in order. The coarse
    // clock is up to a tick behind, and a fifth of the cost.
    bool is_tensor = type == PL_RECORD_TENSOR || type == PL_RECORD_TENSOR_FREE;
    record->time_ns = pl_clock_ns(is_tensor ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
    return record;
}

void pl_ring_commit(void *record) {
    struct pl_record *header = record;
    // Pairs with the load in pl_ring_peek.
    atomic_store_explicit(&header->bytes, pl_record_bytes(header) | COMPLETE, memory_order_release);
}

const struct pl_record *pl_ring_peek(struct pl_ring_reader *reader, bool writers_gone) {
    struct pl_ring *ring = reader->ring;
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    // A wild write in the job can land here, so no position or size is trusted.
    reader->is_damaged |= head - reader->position > PL_RING_BYTES || head % 8 || ring->is_closed;
    while (!reader->is_damaged && reader->position < head) {
        const struct pl_record *record = record_at(ring, reader->position);
        uint32_t word = atomic_load_explicit(&record->bytes, memory_order_acquire);
        uint64_t bytes = word & ~7u;
        if (!(word & COMPLETE) && !writers_gone) return NULL;
        bool fits = bytes && bytes <= head - reader->position &&
                    bytes <= PL_RING_BYTES - reader->position % PL_RING_BYTES;
        bool is_padding = fits && (bytes < sizeof *record || record->type == PL_RECORD_PADDING);
        if (fits && word & COMPLETE && !is_padding && record->type < PL_RECORD_TYPE_COUNT)
            return record;
        reader->is_damaged = !is_padding && !writers_gone;
        reader->position += fits ? bytes : 8;
    }
    return NULL;
}

void pl_ring_skip(struct pl_ring_reader *reader, const struct pl_record *record) {
    reader->position += pl_record_bytes(record);
}

void pl_ring_release(const struct pl_ring_reader *reader) {
    struct pl_ring *ring = reader->ring;
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    uint64_t bytes = pl_min(reader->position - tail, PL_RING_BYTES);
    if (!bytes) return;
    uint64_t until_wrap = pl_min(bytes, PL_RING_BYTES - tail % PL_RING_BYTES);
    memset(record_at(ring, tail), 0, until_wrap);
    memset(ring->data, 0, bytes - until_wrap);
    atomic_store_explicit(&ring->tail, reader->position, memory_order_release);
}
