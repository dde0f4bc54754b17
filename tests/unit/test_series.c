#include "base/clock.h"
#include "model/series.h"
#include "unit.h"

enum { MOST_POINTS = 60 };

static bool contains(const struct pl_series *series, struct pl_point wanted) {
    PL_EACH (point, series->points) {
        if (point->time_ns == wanted.time_ns && point->bytes == wanted.bytes) return true;
    }
    return false;
}

TEST(a_flat_run_keeps_its_two_ends) {
    struct pl_series series = {0};
    for (int64_t second = 1; second <= 10; second++)
        pl_series_add(&series, (struct pl_point){second * PL_SECOND, 5}, MOST_POINTS);
    assert_int_equal(arrlen(series.points), 2);
    assert_int_equal(series.points[0].time_ns, PL_SECOND);
    assert_int_equal(series.points[1].time_ns, 10 * PL_SECOND);
    arrfree(series.points);
}

TEST(time_never_runs_backwards) {
    struct pl_series series = {0};
    pl_series_add(&series, (struct pl_point){2 * PL_SECOND, 5}, MOST_POINTS);
    pl_series_add(&series, (struct pl_point){PL_SECOND, 9}, MOST_POINTS);
    assert_true(contains(&series, (struct pl_point){2 * PL_SECOND, 9}));
    arrfree(series.points);
}

TEST(thinning_keeps_the_highest_lowest_and_last_points) {
    struct pl_series series = {0};
    struct pl_point point = {0}, highest = {0}, lowest = {.bytes = UINT64_MAX};
    uint64_t seed = 1;
    for (int turn = 0; turn < 20000; turn++) {
        point.time_ns += (int64_t)random_below(&seed, turn % 100 ? PL_MS : PL_SECOND);
        point.bytes = random_below(&seed, PL_GIB);
        if (point.bytes > highest.bytes) highest = point;
        if (point.bytes < lowest.bytes) lowest = point;
        pl_series_add(&series, point, MOST_POINTS);
        assert_in_range(arrlen(series.points), 1, MOST_POINTS);
        assert_true(contains(&series, highest) && contains(&series, lowest));
        assert_true(contains(&series, point));
    }
    assert_in_range(arrlen(series.points), MOST_POINTS / 3, MOST_POINTS);
    for (size_t i = 1; i < arrlenu(series.points); i++)
        assert_true(series.points[i - 1].time_ns <= series.points[i].time_ns);
    arrfree(series.points);
}

TEST(points_called_unchanged_really_are) {
    struct pl_series series = {0};
    struct pl_point point = {0}, before[MOST_POINTS];
    uint64_t seed = 2;
    for (int turn = 0; turn < 20000; turn++) {
        series.unchanged = arrlenu(series.points);
        for (size_t i = 0; i < series.unchanged; i++) before[i] = series.points[i];
        point.time_ns += (int64_t)random_below(&seed, 5 * PL_MS);
        point.bytes = random_below(&seed, 3); // Few levels, so that flat runs occur.
        pl_series_add(&series, point, MOST_POINTS);
        assert_in_range(series.unchanged, 0, arrlenu(series.points));
        assert_memory_equal(series.points, before, series.unchanged * sizeof *before);
    }
    arrfree(series.points);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flat_run_keeps_its_two_ends),
        cmocka_unit_test(time_never_runs_backwards),
        cmocka_unit_test(thinning_keeps_the_highest_lowest_and_last_points),
        cmocka_unit_test(points_called_unchanged_really_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
