#include <unistd.h>

#include "ring/readings.h"
#include "unit.h"

TEST(statm_gives_anonymous_pages_by_subtraction) {
    struct pl_level level;
    uint64_t page_bytes = (uint64_t)getpagesize();
    assert_true(pl_level_parse("1000 300 120 5 0 400 0\n", &level));
    assert_int_equal(level.mapped_bytes, 1000 * page_bytes);
    assert_int_equal(level.anonymous_bytes, 180 * page_bytes);
    assert_int_equal(level.file_bytes, 120 * page_bytes);
    assert_false(pl_level_parse("0 0 0 0 0 0 0\n", &level));
    assert_false(pl_level_parse("", &level));
}

TEST(a_key_counts_only_at_the_start_of_a_line) {
    uint64_t number;
    assert_true(pl_keyed_number("SwapPss: 1 kB\nPss:   2 kB\n", "Pss:", &number));
    assert_int_equal(number, 2);
    assert_false(pl_keyed_number("SwapPss: 1 kB\n", "Pss:", &number));
}

TEST(a_rollup_needs_the_split_by_kind_of_page) {
    struct pl_rollup rollup;
    assert_true(pl_rollup_parse("Pss_Anon: 600 kB\nPss_File: 50 kB\nPss_Shmem: 8 kB\n"
                                "Private_Dirty: 208 kB\nAnonymous: 1000 kB\n",
                                &rollup));
    assert_int_equal(rollup.anonymous_bytes, 1000 * PL_KIB);
    assert_int_equal(rollup.fair_bytes, 600 * PL_KIB);
    assert_int_equal(rollup.exclusive_bytes, 200 * PL_KIB);
    assert_false(
        pl_rollup_parse("Pss: 658 kB\nPrivate_Dirty: 208 kB\nAnonymous: 1000 kB\n", &rollup));
    assert_false(pl_rollup_parse(NULL, &rollup));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statm_gives_anonymous_pages_by_subtraction),
        cmocka_unit_test(a_key_counts_only_at_the_start_of_a_line),
        cmocka_unit_test(a_rollup_needs_the_split_by_kind_of_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
