#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "ring/ring.h"
#include "unit.h"

enum { WRITERS = 4, RECORDS_EACH = 20000 };

struct numbered {
    struct pl_record header;
    uint32_t writer, number;
    uint8_t filler[];
};

static void unmap_ring(struct pl_ring_reader *reader) {
    munmap(reader->ring, sizeof *reader->ring);
}

#define NEW_RING(reader)                                                                           \
    PL_CLEANUP(unmap_ring)                                                                         \
    struct pl_ring_reader reader = {mmap(NULL, sizeof(struct pl_ring), PROT_READ | PROT_WRITE,     \
                                         MAP_SHARED | MAP_ANONYMOUS, -1, 0)}

static struct numbered *begin(struct pl_ring *ring, enum pl_record_type type, uint32_t number,
                              size_t bytes) {
    struct numbered *record = pl_ring_reserve(ring, type, bytes);
    if (record) record->number = number;
    return record;
}

static bool put(struct pl_ring *ring, enum pl_record_type type, uint32_t number, size_t bytes) {
    struct numbered *record = begin(ring, type, number, bytes);
    if (record) pl_ring_commit(record);
    return record;
}

static void expect_next(struct pl_ring_reader *reader, bool writers_gone, uint32_t number) {
    const struct numbered *record = (const void *)pl_ring_peek(reader, writers_gone);
    assert_non_null(record);
    assert_int_equal(record->number, number);
    pl_ring_skip(reader, &record->header);
}

TEST(records_stay_whole_and_start_zeroed_as_the_ring_wraps) {
    NEW_RING(reader);
    static const uint8_t zeros[40000];
    uint64_t seed = 1;
    for (uint32_t number = 0; reader.position < 5 * PL_RING_BYTES; number++) {
        size_t filler_bytes = random_below(&seed, sizeof zeros);
        struct numbered *record =
            begin(reader.ring, PL_RECORD_ALLOC, number, sizeof *record + filler_bytes);
        assert_non_null(record);
        assert_true(record->filler + filler_bytes <= reader.ring->data + PL_RING_BYTES);
        assert_int_equal(memcmp(record->filler, zeros, filler_bytes), 0);
        memset(record->filler, 0xff, filler_bytes);
        pl_ring_commit(record);
        expect_next(&reader, false, number);
        if (number % 8 == 0) pl_ring_release(&reader);
    }
    assert_null(pl_ring_peek(&reader, false));
}

TEST(padding_smaller_than_a_header_is_skipped) {
    NEW_RING(reader);
    reader.ring->head = reader.ring->tail = reader.position = PL_RING_BYTES - 8;
    assert_true(put(reader.ring, PL_RECORD_ALLOC, 7, 24));
    expect_next(&reader, false, 7);
    assert_int_equal(reader.position, PL_RING_BYTES + 24);
}

TEST(a_full_ring_counts_drops_and_keeps_room_for_frees_and_exits) {
    NEW_RING(reader);
    const enum pl_record_type types[] = {PL_RECORD_ALLOC, PL_RECORD_FREE, PL_RECORD_EXIT};
    uint32_t written = 0;
    for (size_t i = 0; i < PL_COUNT(types); i++) {
        uint32_t before = written;
        while (put(reader.ring, types[i], written, PL_KIB)) written++;
        assert_true(written > before);
        assert_int_equal(reader.ring->dropped_records, i + 1);
    }
    assert_int_equal(written, PL_RING_BYTES / PL_KIB);
    for (uint32_t number = 0; number < written; number++) expect_next(&reader, false, number);
    assert_false(put(reader.ring, PL_RECORD_EXIT, 0, PL_KIB));
    pl_ring_release(&reader);
    assert_true(put(reader.ring, PL_RECORD_ALLOC, 0, PL_KIB));
}

TEST(a_half_written_record_is_awaited_until_its_writer_is_dead) {
    NEW_RING(reader);
    put(reader.ring, PL_RECORD_ALLOC, 1, 64);
    begin(reader.ring, PL_RECORD_ALLOC, 2, 64);
    reader.ring->head += 64; // This writer died before it could even store the size.
    put(reader.ring, PL_RECORD_ALLOC, 3, 64);
    expect_next(&reader, false, 1);
    assert_null(pl_ring_peek(&reader, false));
    expect_next(&reader, true, 3);
    assert_null(pl_ring_peek(&reader, true));
}

TEST(a_scribbled_ring_yields_nothing_out_of_bounds) {
    NEW_RING(reader);
    uint64_t seed = 1, head = 64 * PL_KIB;
    reader.ring->head = head;
    uint32_t *words = (void *)reader.ring->data;
    for (size_t i = 0; i < head / sizeof *words; i++)
        words[i] = (uint32_t)random_below(&seed, random_below(&seed, 2) ? 40 : UINT32_MAX);
    for (const struct pl_record *record; (record = pl_ring_peek(&reader, true));) {
        assert_in_range(record->type, PL_RECORD_PADDING + 1, PL_RECORD_TYPE_COUNT - 1);
        assert_in_range(pl_record_bytes(record), sizeof *record, head - reader.position);
        pl_ring_skip(&reader, record);
    }
    reader.ring->head = UINT64_MAX;
    assert_null(pl_ring_peek(&reader, true));
}

struct writer {
    pthread_t thread;
    struct pl_ring *ring;
    uint32_t index, received;
    uint64_t refusals;
};

static size_t filler_bytes_of(uint32_t number) { return 8 + number % 61 * 8; }

static void *write_records(void *argument) {
    struct writer *writer = argument;
    for (uint32_t number = 0; number < RECORDS_EACH; number++) {
        struct numbered *record;
        size_t bytes = sizeof *record + filler_bytes_of(number);
        for (; !(record = begin(writer->ring, PL_RECORD_ALLOC, number, bytes)); sched_yield())
            writer->refusals++;
        record->writer = writer->index;
        memset(record->filler, (uint8_t)number, filler_bytes_of(number));
        pl_ring_commit(record);
    }
    return NULL;
}

TEST(each_threads_records_arrive_once_and_in_order) {
    NEW_RING(reader);
    struct writer writers[WRITERS];
    for (uint32_t i = 0; i < WRITERS; i++) {
        writers[i] = (struct writer){.ring = reader.ring, .index = i};
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_records, &writers[i]), 0);
    }
    for (size_t left = (size_t)WRITERS * RECORDS_EACH; left; left--) {
        const struct numbered *record;
        while (!(record = (const void *)pl_ring_peek(&reader, false))) sched_yield();
        assert_in_range(record->writer, 0, WRITERS - 1);
        assert_int_equal(record->number, writers[record->writer].received++);
        assert_int_equal(record->filler[filler_bytes_of(record->number) - 1],
                         (uint8_t)record->number);
        pl_ring_skip(&reader, &record->header);
        pl_ring_release(&reader);
    }
    uint64_t refusals = 0;
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(writers[i].thread, NULL);
        refusals += writers[i].refusals;
    }
    assert_null(pl_ring_peek(&reader, true));
    assert_int_equal(reader.ring->dropped_records, refusals);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_stay_whole_and_start_zeroed_as_the_ring_wraps),
        cmocka_unit_test(padding_smaller_than_a_header_is_skipped),
        cmocka_unit_test(a_full_ring_counts_drops_and_keeps_room_for_frees_and_exits),
        cmocka_unit_test(a_half_written_record_is_awaited_until_its_writer_is_dead),
        cmocka_unit_test(a_scribbled_ring_yields_nothing_out_of_bounds),
        cmocka_unit_test(each_threads_records_arrive_once_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
