#include "analyze/growth.h"

#include <math.h>

#include "base/clock.h"

#define SHORTEST_SPAN_NS PL_SECOND
#define LEAST_GROWTH_BYTES ((double)PL_MIB)
#define SAMPLE_BYTES (64.0 * PL_KIB)
enum { WINDOWS = 8, FEWEST_RISES = 4, MANY_POINTS = 2 * WINDOWS };

static double highest_before(const struct pl_point *points, int64_t time_ns) {
    uint64_t bytes = 0;
    PL_EACH (point, points) {
        if (point->time_ns < time_ns) bytes = pl_max(bytes, point->bytes);
    }
    return (double)bytes;
}

// Where the level first reached each value that it never again went below in a period; latest
// first.
static struct pl_point *floor_of(const struct pl_point *points, int64_t from_ns, int64_t to_ns) {
    struct pl_point *floor = NULL;
    for (size_t i = arrlenu(points); i-- && points[i].time_ns >= from_ns;) {
        if (points[i].time_ns > to_ns || (floor && points[i].bytes > arrlast(floor).bytes))
            continue;
        if (floor && points[i].bytes == arrlast(floor).bytes) arrlast(floor) = points[i];
        else arrput(floor, points[i]);
    }
    return floor;
}

// Straight between its corners, so that steady growth looks the same however coarse its steps are.
static double floor_at(const struct pl_point *floor, int64_t time_ns) {
    const struct pl_point *before = floor;
    while (before < &arrlast(floor) && before->time_ns > time_ns) before++;
    if (before == floor || before->time_ns >= time_ns) return (double)before->bytes;
    const struct pl_point *after = before - 1;
    return (double)before->bytes + (double)(after->bytes - before->bytes) *
                                       (double)(time_ns - before->time_ns) /
                                       (double)(after->time_ns - before->time_ns);
}

static int64_t whole(double number) { return number < 1e18 ? llround(number) : INT64_MAX / 8; }

// The function that returns last frees its locals, and workers go a little before their parent. But
// what is gone while the job still works has been given back.
static int64_t kept_until(const struct pl_point *points, int64_t horizon_ns) {
    int64_t span_ns = horizon_ns - points->time_ns,
            last_ns = horizon_ns - 100 * PL_MS - span_ns / 50;
    int64_t clean_up_ns = horizon_ns - 50 * PL_MS - span_ns / 10;
    for (size_t i = arrlenu(points) - 1; i && points[i - 1].bytes >= points[i].bytes; i--)
        if (arrlast(points).time_ns >= last_ns)
            last_ns = pl_lower(last_ns, pl_higher(points[i - 1].time_ns, clean_up_ns));
    return last_ns;
}

// The first quarter is warm-up.
struct trend {
    int64_t start_ns, end_ns;
    int64_t longest_pause_ns;
    int64_t topped_ns; // When it had made nearly all of its gain.
    ptrdiff_t rises;
    double top, gain, early, middle, late;
};

static struct trend trend_of(const struct pl_point *floor, int64_t start_ns, int64_t end_ns) {
    struct trend trend = {start_ns, end_ns, .topped_ns = end_ns, .rises = arrlen(floor)};
    double levels[4];
    for (int quarter = 0; quarter < 4; quarter++)
        levels[quarter] = floor_at(floor, end_ns - (end_ns - start_ns) / 4 * (3 - quarter));
    trend.top = levels[3];
    trend.gain = levels[3] - levels[0];
    trend.early = levels[1] - levels[0];
    trend.middle = levels[2] - levels[1];
    trend.late = levels[3] - levels[2];
    PL_EACH (corner, floor) {
        if ((double)corner->bytes >= trend.top - trend.gain / 50) trend.topped_ns = corner->time_ns;
        else if (corner > floor)
            trend.longest_pause_ns =
                pl_higher(trend.longest_pause_ns, corner[-1].time_ns - corner->time_ns);
    }
    return trend;
}

// The floor draws a slope from a level that every step returns to, up to the last step's climb. The
// lows of the windows show whether anything really stayed.
static bool lows_rise(const struct pl_point *points, const struct trend *trend) {
    int64_t window_ns = (trend->end_ns - trend->start_ns) / WINDOWS;
    double lows[WINDOWS];
    for (int64_t i = 0; i < WINDOWS; i++) {
        lows[i] = (double)pl_points_lowest(points, trend->start_ns + i * window_ns,
                                           trend->start_ns + (i + 1) * window_ns);
        if (i > WINDOWS / 4 && lows[i] < lows[i - 1] - trend->gain / 50) return false;
    }
    return lows[6] > lows[2] + trend->gain / 5 && lows[4] > lows[0] + trend->gain / 10;
}

static bool is_steady(const struct trend *trend) {
    // A full cache of small objects wanders by the error of their sampling.
    if (trend->gain < fmax(LEAST_GROWTH_BYTES, 3 * sqrt(trend->top * SAMPLE_BYTES))) return false;
    double usual = fmin(trend->early, trend->middle);
    bool saturates = trend->middle < 0.8 * trend->early && trend->late < 0.75 * trend->middle;
    bool has_levelled_off =
        trend->end_ns - trend->topped_ns >
        pl_higher((trend->end_ns - trend->start_ns) / 16, 2 * trend->longest_pause_ns);
    return trend->rises >= FEWEST_RISES && usual > trend->gain / 20 && trend->late >= 0.4 * usual &&
           !saturates && !has_levelled_off;
}

// One quarter may hold something else as well, such as the end of loading.
static double quarterly_gain(const struct trend *trend) {
    double least = fmin(fmin(trend->early, trend->middle), trend->late),
           most = fmax(fmax(trend->early, trend->middle), trend->late);
    return most < 2.5 * least ? trend->gain / 3 : trend->gain - least - most;
}

static struct pl_growth describe(const struct trend *trend, int64_t idle_ns) {
    double span_s = pl_seconds(trend->end_ns - trend->start_ns), gain = quarterly_gain(trend);
    double steadiness = fmin(1, 0.5 + 0.6 * trend->late / gain);
    double recency =
        fmin(1, 1.05 - pl_seconds(pl_higher(idle_ns - trend->longest_pause_ns, 0)) / span_s);
    return (struct pl_growth){true,
                              trend->start_ns,
                              trend->start_ns + (trend->end_ns - trend->start_ns) / 4,
                              trend->end_ns,
                              whole(4 * gain),
                              whole(4 * gain / span_s),
                              whole(1e6 * steadiness * recency * (double)(trend->rises + 1) /
                                    (double)(trend->rises + 2))};
}

bool pl_growth_is_possible(const struct pl_point *points) {
    return highest_before(points, INT64_MAX) >= LEAST_GROWTH_BYTES;
}

struct pl_growth pl_growth_judge(const struct pl_point *points, int64_t allocated_ns,
                                 int64_t begun_ns, int64_t horizon_ns) {
    int64_t last_ns = pl_lower(allocated_ns, horizon_ns);
    if (!points || last_ns < 0) return (struct pl_growth){0};
    int64_t run_ns = horizon_ns - (begun_ns < last_ns ? pl_higher(begun_ns, 0) : 0),
            shortest_ns = pl_higher(SHORTEST_SPAN_NS, run_ns / 8);
    int64_t kept_ns = kept_until(points, horizon_ns);
    // A stray block that is added after the last clean-up does not make that a release.
    if (kept_ns < last_ns &&
        pl_points_lowest(points, last_ns, last_ns) < pl_points_lowest(points, kept_ns, kept_ns) / 8)
        last_ns = kept_ns;
    kept_ns = pl_higher(last_ns, kept_ns);
    for (int64_t start_ns = points->time_ns; last_ns - start_ns >= shortest_ns;
         start_ns += (last_ns - start_ns) / 2) {
        PL_AUTO_ARRAY struct pl_point *floor = floor_of(points, start_ns, kept_ns);
        if (!floor) break;
        // The run may end on the way up to a passing peak.
        int64_t span_ns = last_ns - start_ns, end_ns = last_ns;
        while (arrlen(floor) > 1 && arrlen(points) > MANY_POINTS &&
               floor->time_ns > kept_ns - span_ns / 40) {
            arrdel(floor, 0);
            end_ns = pl_lower(last_ns, pl_higher(floor->time_ns, kept_ns - span_ns / 20));
        }
        struct trend trend = trend_of(floor, start_ns, end_ns);
        // A last evaluation or checkpoint is normal. After a longer rest, this was loading.
        if (horizon_ns - last_ns >
            pl_higher(span_ns / 4 + span_ns / 32, 2 * trend.longest_pause_ns))
            break;
        // The last tooth of a saw reaches no higher than the ones before it.
        bool is_new_ground = trend.top > highest_before(points, start_ns) + trend.gain / 2;
        if (is_steady(&trend) && is_new_ground && lows_rise(points, &trend))
            return describe(&trend, horizon_ns - last_ns);
        // Only growth that set in late is worth a look at the later half.
        if (trend.late <= 2 * trend.early) break;
    }
    return (struct pl_growth){0};
}

int64_t pl_growth_horizon(const struct pl_run *run) {
    return run->worked_ns > run->duration_ns / 2 ? run->worked_ns : run->duration_ns;
}

int64_t pl_growth_of_run(const struct pl_point *points, const struct pl_run *run) {
    int64_t horizon_ns = pl_growth_horizon(run);
    int64_t from_ns = horizon_ns / 4, to_ns = horizon_ns - horizon_ns / 20 - 50 * PL_MS,
            window_ns = (to_ns - from_ns) / WINDOWS;
    if (window_ns <= 0) return PL_NONE;
    double growth = (double)pl_points_lowest(points, to_ns - window_ns, to_ns) -
                    (double)pl_points_lowest(points, from_ns, from_ns + window_ns);
    return whole(fmax(growth, 0) / pl_seconds(window_ns * (WINDOWS - 1)));
}
