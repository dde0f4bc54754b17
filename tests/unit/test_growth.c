#include <math.h>

#include "analyze/growth.h"
#include "base/clock.h"
#include "unit.h"

enum { SECONDS = 100, POINTS = 5000 };

// MiB at a fraction of the run. The history is thinned as a recorded one is.
static struct pl_growth judge(double (*shape)(double), uint64_t noise_seed) {
    struct pl_series series = {0};
    int64_t grew_ns = 0;
    uint64_t before = 0;
    for (int i = 0; i <= POINTS; i++) {
        struct pl_point point = {PL_SECOND * SECONDS / POINTS * i,
                                 (uint64_t)(shape((double)i / POINTS) * PL_MIB)};
        if (noise_seed) point.bytes += random_below(&noise_seed, 8 * PL_MIB);
        if (point.bytes > before) grew_ns = point.time_ns;
        if (point.bytes != before) pl_series_add(&series, point, 192);
        before = point.bytes;
    }
    struct pl_growth growth = pl_growth_judge(series.points, grew_ns, 0, SECONDS * PL_SECOND);
    arrfree(series.points);
    return growth;
}

static double odd(double t) { return llround(t * POINTS) % 2 ? 1 : 0; }
static double steady(double t) { return 200 * t; }
static double after_warm_up(double t) { return 1000 * fmin(t * 10, 1) + 200 * t; }
static double under_temporaries(double t) { return 200 * t + 900 * odd(t); }
static double by_epoch(double t) { return 40 * (1 + floor(t * 4.99)); }
static double late(double t) { return 50 + 200 * fmax(t - 0.55, 0); }
static double freed_at_exit(double t) { return t < 0.98 ? 200 * t : 0; }
static double stray_after_exit(double t) { return t < 0.99 ? 200 * t : t < 0.995 ? 0 : 1; }

static double before_evaluation(double t) { return 200 * fmin(t, 0.82); }
static double doubling(double t) { return 200 * 0.6 * exp2(floor(log2(t / 0.6 + 1e-4))); }
static double in_bursts(double t) {
    return 200 / 6.0 * (floor(t * 6) + fmin(fmod(t * 6, 1) * 10, 1));
}

TEST(lasting_growth_is_found_with_its_rate) {
    double (*const shapes[])(double) = {
        steady,        after_warm_up,     under_temporaries, by_epoch,        late,
        freed_at_exit, before_evaluation, doubling,          stray_after_exit};
    for (size_t i = 0; i < PL_COUNT(shapes); i++) {
        struct pl_growth growth = judge(shapes[i], 0);
        if (!growth.is_lasting) fail_msg("shape %zu was missed", i);
        assert_in_range(growth.bytes_per_s, 1.85 * PL_MIB, 2.15 * PL_MIB);
    }
    assert_true(judge(steady, 1).is_lasting);
    assert_true(judge(in_bursts, 0).is_lasting);
    assert_true(judge(steady, 0).likelihood_ppm > 950000);
    assert_true(judge(by_epoch, 0).likelihood_ppm < 900000);
}

static double weights(double t) { return 500 * fmin(t / 0.72, 1); }
static double full_cache(double t) { return 128 * fmin(t / 0.2, 1); }
static double evicting_late(double t) { return 500 * fmin(t / 0.85, 1) + odd(t); }
static double saturating(double t) { return 300 * (1 - exp(-3 * t)); }
static double sawtooth(double t) { return 100 * fmod(t * 3.9, 1); }
static double given_back(double t) { return t < 0.88 ? 200 * t : 0; }
static double growing_temporary(double t) { return 200 * t * odd(t); }
static double last_result(double t) { return 5000 * fmax(t - 0.95, 0); }
static double two_loads(double t) { return t < 0.9 ? 100 : 400; }

TEST(what_levels_off_or_is_given_back_is_no_leak) {
    double (*const shapes[])(double) = {weights,           full_cache,  evicting_late,
                                        saturating,        sawtooth,    given_back,
                                        growing_temporary, last_result, two_loads};
    for (size_t i = 0; i < PL_COUNT(shapes); i++)
        for (uint64_t seed = 0; seed < 20; seed++)
            if (judge(shapes[i], seed).is_lasting) fail_msg("shape %zu with seed %d", i, (int)seed);
}

static double steps_in_run;
static double gradients(double t) {
    double phase = fmod(t * steps_in_run, 1);
    return phase < 0.1 ? 0 : 100 * floor(phase * 7);
}

TEST(steps_that_free_what_they_build_are_no_leak) {
    for (int tenths = 20; tenths < 400; tenths++) {
        steps_in_run = tenths / 10.0;
        if (judge(gradients, 0).is_lasting) fail_msg("%.1f steps", steps_in_run);
    }
}

TEST(a_damaged_history_gives_figures_in_range) {
    uint64_t seed = 7, lasting = 0;
    for (int round = 0; round < 20000; round++) {
        PL_AUTO_ARRAY struct pl_point *points = NULL;
        uint64_t widest_ns = (uint64_t)1 << random_below(&seed, 57),
                 tallest = (uint64_t)1 << random_below(&seed, 64);
        struct pl_point point = {0};
        for (uint64_t count = 1 + random_below(&seed, 40); count; count--) {
            point.time_ns += (int64_t)random_below(&seed, widest_ns);
            point.bytes += random_below(&seed, tallest) - (round % 2 ? tallest / 4 : 0);
            arrput(points, point);
        }
        struct pl_growth growth = pl_growth_judge(
            points, point.time_ns, 0, point.time_ns + (int64_t)random_below(&seed, widest_ns));
        lasting += growth.is_lasting;
        assert_true(growth.bytes >= 0 && growth.bytes_per_s >= 0);
        assert_in_range(growth.likelihood_ppm, 0, 1000000);
    }
    assert_true(lasting > 100);
}

// Ten minutes of loading, and then 8 MiB stay in each of 30 steps of a second.
TEST(a_long_start_up_does_not_hide_a_leak_in_the_steps) {
    const int64_t begun_ns = 600 * PL_SECOND, end_ns = 630 * PL_SECOND;
    PL_AUTO_ARRAY struct pl_point *points = NULL;
    for (int64_t step = 1; step <= 30; step++)
        arrput(points,
               ((struct pl_point){begun_ns + step * PL_SECOND, (uint64_t)step * 8 * PL_MIB}));
    assert_false(pl_growth_judge(points, end_ns, 0, end_ns).is_lasting);
    struct pl_growth growth = pl_growth_judge(points, end_ns, begun_ns, end_ns);
    assert_true(growth.is_lasting);
    assert_in_range(growth.bytes_per_s, 7 * PL_MIB, 9 * PL_MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lasting_growth_is_found_with_its_rate),
        cmocka_unit_test(what_levels_off_or_is_given_back_is_no_leak),
        cmocka_unit_test(steps_that_free_what_they_build_are_no_leak),
        cmocka_unit_test(a_long_start_up_does_not_hide_a_leak_in_the_steps),
        cmocka_unit_test(a_damaged_history_gives_figures_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
