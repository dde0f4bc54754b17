#include "agent/sampler.h"
#include "agent/tracked.h"
#include "unit.h"

static struct pl_choice allocate(struct pl_sampler *sampler, size_t bytes) {
    return pl_sampler_passes(sampler, bytes) ? (struct pl_choice){0}
                                             : pl_sampler_choose(sampler, bytes);
}

// A new sampler seeds itself from the clock, so replace the seed and run past the point it drew.
static struct pl_sampler seeded_sampler(uint64_t seed) {
    struct pl_sampler sampler = {0};
    allocate(&sampler, PL_GIB);
    sampler.random = seed;
    for (int i = 0; i < 64; i++) allocate(&sampler, PL_SAMPLE_GAP_BYTES / 64);
    return sampler;
}

TEST(large_blocks_are_always_exact) {
    struct pl_sampler sampler = {0};
    uint64_t seed = 1;
    const size_t sizes[] = {PL_SAMPLE_GAP_BYTES, PL_SAMPLE_GAP_BYTES + 1, PL_GIB, SIZE_MAX};
    for (size_t turn = 0; turn < 20000; turn++) {
        struct pl_choice choice = allocate(&sampler, sizes[turn % PL_COUNT(sizes)]);
        assert_true(choice.record);
        assert_int_equal(choice.weight_bytes, 0);
        allocate(&sampler, random_below(&seed, PL_SAMPLE_GAP_BYTES));
    }
}

TEST(a_run_of_small_blocks_is_right_to_two_gaps) {
    struct pl_sampler sampler = seeded_sampler(1);
    uint64_t seed = 1, actual = 0, estimate = 0;
    for (int turn = 0; turn < 200000; turn++) {
        size_t bytes = random_below(&seed, turn % 10 ? 500 : PL_SAMPLE_GAP_BYTES);
        struct pl_choice choice = allocate(&sampler, bytes);
        assert_int_equal(choice.record, choice.weight_bytes != 0);
        actual += bytes;
        estimate += choice.weight_bytes;
        assert_in_range(estimate, pl_excess(actual, 2 * PL_SAMPLE_GAP_BYTES),
                        actual + 2 * PL_SAMPLE_GAP_BYTES);
    }
}

// The cycle is exactly one gap long: a fixed interval would charge it all to one of the sizes.
TEST(each_size_in_a_cycle_gets_its_own_share) {
    enum { CYCLES = 1000000 };
    const size_t sizes[] = {512, 4096, 20000, PL_SAMPLE_GAP_BYTES - 512 - 4096 - 20000};
    uint64_t estimates[PL_COUNT(sizes)] = {0};
    struct pl_sampler sampler = seeded_sampler(2);
    for (int cycle = 0; cycle < CYCLES; cycle++)
        for (size_t i = 0; i < PL_COUNT(sizes); i++)
            estimates[i] += allocate(&sampler, sizes[i]).weight_bytes;
    for (size_t i = 0; i < PL_COUNT(sizes); i++) // 5% is over four sigma for the smallest.
        assert_in_range(estimates[i] / CYCLES, sizes[i] * 95 / 100, sizes[i] * 105 / 100);
}

TEST(the_estimate_holds_while_the_gap_changes) {
    struct pl_sampler sampler = seeded_sampler(3);
    uint64_t seed = 3, actual = 0, estimate = 0;
    for (int turn = 0; turn < 1000000; turn++) {
        if (turn % 100 == 0) sampler.gap_bytes = PL_SAMPLE_GAP_BYTES << random_below(&seed, 4);
        size_t bytes = random_below(&seed, 4000);
        actual += bytes;
        estimate += allocate(&sampler, bytes).weight_bytes;
    }
    assert_in_range(estimate, actual - PL_MIB, actual + PL_MIB);
}

static void record_samples(struct pl_sampler *sampler, int count, bool survive) {
    static uintptr_t address = PL_GIB;
    for (int i = 0; i < count; i++) {
        if (survive) pl_tracked_add((void *)(address += PL_KIB), (struct pl_tracked_block){1});
        pl_sampler_charge(sampler, (struct pl_choice){true, sampler->gap_bytes}, 500);
    }
}

// Both kinds come equally fast, and all of them together cost less than half of the credit.
TEST(samples_that_die_widen_the_gap_and_those_that_stay_narrow_it) {
    struct pl_sampler sampler = seeded_sampler(4);
    record_samples(&sampler, 512, true);
    assert_int_equal(sampler.gap_bytes, PL_SAMPLE_GAP_BYTES);
    record_samples(&sampler, 512, false);
    assert_true(sampler.gap_bytes >= 16 * PL_SAMPLE_GAP_BYTES);
    record_samples(&sampler, 1024, true);
    assert_int_equal(sampler.gap_bytes, PL_SAMPLE_GAP_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_blocks_are_always_exact),
        cmocka_unit_test(a_run_of_small_blocks_is_right_to_two_gaps),
        cmocka_unit_test(each_size_in_a_cycle_gets_its_own_share),
        cmocka_unit_test(the_estimate_holds_while_the_gap_changes),
        cmocka_unit_test(samples_that_die_widen_the_gap_and_those_that_stay_narrow_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
