#include <pthread.h>

#include "agent/tracked.h"
#include "unit.h"

enum { THREADS = 4, BLOCKS_EACH = 20000 };

// The table never reads a block, so any address will do.
static const void *block_at(uint64_t index, uint64_t stride) {
    return (const void *)(uintptr_t)(0x7f0000000000 + index * stride);
}

static void expect_empty(void) {
    assert_int_equal(pl_tracked_count(), 0);
    size_t raised = 0;
    for (size_t i = 0; i < PL_COUNT(pl_tracked_filter); i++) raised += pl_tracked_filter[i] != 0;
    assert_int_equal(raised, 0);
}

TEST(a_block_is_removed_once_with_its_rough_size) {
    const void *block = block_at(1, 16);
    assert_true(pl_tracked_add(block, (struct pl_tracked_block){100000, true}));
    assert_true(pl_tracked_maybe(block));
    assert_int_equal(pl_tracked_remove(NULL).rough_bytes, 0);
    assert_int_equal(pl_tracked_remove(block_at(2, 16)).rough_bytes, 0);
    struct pl_tracked_block about = pl_tracked_remove(block);
    assert_int_equal(about.rough_bytes, 65536);
    assert_true(about.exact);
    assert_int_equal(pl_tracked_remove(block).rough_bytes, 0);
    expect_empty();
}

TEST(an_empty_block_still_counts_as_tracked) {
    assert_true(pl_tracked_add(block_at(1, 16), (struct pl_tracked_block){0}));
    assert_int_not_equal(pl_tracked_remove(block_at(1, 16)).rough_bytes, 0);
}

TEST(regularly_spaced_blocks_all_find_room) {
    enum { BLOCKS = PL_TRACKED_CAPACITY / 8 };
    const uint64_t strides[] = {16, 4096, 64 * PL_KIB, 2 * PL_MIB};
    for (const uint64_t *stride = strides; stride < strides + PL_COUNT(strides); stride++) {
        for (uint64_t i = 0; i < BLOCKS; i++)
            assert_true(pl_tracked_add(block_at(i, *stride), (struct pl_tracked_block){64, i & 1}));
        assert_int_equal(pl_tracked_count(), BLOCKS);
        for (uint64_t i = 0; i < BLOCKS; i++) {
            assert_true(pl_tracked_maybe(block_at(i, *stride)));
            struct pl_tracked_block about = pl_tracked_remove(block_at(i, *stride));
            assert_int_equal(about.rough_bytes, 64);
            assert_int_equal(about.exact, i & 1);
        }
        expect_empty();
    }
}

// Returns how many blocks went missing: cmocka cannot assert outside the main thread.
static void *add_and_remove(void *first) {
    uintptr_t missing = 0;
    for (int round = 0; round < 5; round++) {
        for (uint64_t i = (uintptr_t)first; i < (uint64_t)THREADS * BLOCKS_EACH; i += THREADS)
            pl_tracked_add(block_at(i, 8), (struct pl_tracked_block){8});
        for (uint64_t i = (uintptr_t)first; i < (uint64_t)THREADS * BLOCKS_EACH; i += THREADS)
            missing +=
                !pl_tracked_maybe(block_at(i, 8)) || !pl_tracked_remove(block_at(i, 8)).rough_bytes;
    }
    return (void *)missing;
}

TEST(threads_lose_no_blocks) {
    pthread_t threads[THREADS];
    void *missing[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_and_remove, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], &missing[i]);
    for (size_t i = 0; i < THREADS; i++) assert_null(missing[i]);
    expect_empty();
}

TEST(a_saturated_counter_hides_no_block) {
    const void *block = block_at(1, 16);
    pl_tracked_add(block, (struct pl_tracked_block){8});
    *pl_tracked_counter(block) = UINT8_MAX;
    pl_tracked_add((const char *)block + 8, (struct pl_tracked_block){8});
    assert_true(pl_tracked_maybe(block));
    pl_tracked_remove((const char *)block + 8);
    pl_tracked_remove(block);
    assert_int_equal(*pl_tracked_counter(block), UINT8_MAX);
    *pl_tracked_counter(block) = 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_is_removed_once_with_its_rough_size),
        cmocka_unit_test(an_empty_block_still_counts_as_tracked),
        cmocka_unit_test(regularly_spaced_blocks_all_find_room),
        cmocka_unit_test(threads_lose_no_blocks),
        cmocka_unit_test(a_saturated_counter_hides_no_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
