#include "analyze/timeline.h"
#include "unit.h"

TEST(a_column_shows_its_highest_point_or_the_level_before_it) {
    const struct pl_point levels[] = {{0, 1}, {11, 2}, {12, 90}, {13, 3}, {45, 7}, {50, 4}};
    PL_AUTO_ARRAY struct pl_point *points = NULL;
    PL_APPEND(points, levels, PL_COUNT(levels));
    uint64_t highs[5];
    pl_timeline_highs(points, 50, highs, PL_COUNT(highs));
    assert_memory_equal(highs, ((uint64_t[]){1, 90, 3, 3, 7}), sizeof highs);
}

TEST(a_job_of_no_duration_still_shows_its_peak) {
    PL_AUTO_ARRAY struct pl_point *points = NULL;
    arrput(points, ((struct pl_point){0, 5}));
    uint64_t highs[2];
    pl_timeline_highs(points, 0, highs, PL_COUNT(highs));
    assert_int_equal(highs[0], 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_shows_its_highest_point_or_the_level_before_it),
        cmocka_unit_test(a_job_of_no_duration_still_shows_its_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
