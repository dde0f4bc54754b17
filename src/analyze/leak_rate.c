#include "analyze/leak_rate.h"

#include "analyze/growth.h"
#include "analyze/repeats.h"
#include "analyze/timeline.h"
#include "base/clock.h"

#define SHORTEST_RUN_NS (2 * PL_SECOND)
enum { FEWEST_READINGS = 8, FEWEST_STEPS = 4 };

static int64_t last_rise_ns(const struct pl_point *points) {
    for (size_t i = arrlenu(points); i-- > 1;)
        if (points[i].bytes > points[i - 1].bytes) return points[i].time_ns;
    return 0;
}

// The device's own level also shows what no single line does, such as fragmentation.
int64_t pl_leak_per_second(const struct pl_report *report, const struct pl_device_report *device) {
    const struct pl_import *import = &report->model->import;
    const struct pl_run *run = &report->run;
    int64_t of_lines = 0;
    PL_EACH (found, report->leaks) {
        if (found->device ? found->device == device : !pl_device_is_gpu(report->model, device->row))
            of_lines += pl_higher(found->leak.bytes_per_s, 0);
    }
    bool has_history = !import->is_imported || (import->has_history && !import->is_untimed &&
                                                arrlen(device->timeline) >= FEWEST_READINGS);
    if (!has_history || !device->timeline || run->duration_ns < SHORTEST_RUN_NS)
        return of_lines ? of_lines : PL_NONE;
    struct pl_growth growth = pl_growth_judge(device->timeline, last_rise_ns(device->timeline), 0,
                                              pl_growth_horizon(run));
    return pl_higher(of_lines, growth.bytes_per_s);
}

// Between the lowest levels at which steps began, early and late, so that a passing peak is no
// leak.
static int64_t slope(const struct pl_repeat *repeats, size_t first, size_t end) {
    size_t third = pl_max((end - first) / 3, 1), early = first, late = end - third;
    for (size_t i = 1; i < third; i++) {
        if (repeats[first + i].stage->base_bytes < repeats[early].stage->base_bytes)
            early = first + i;
        if (repeats[end - third + i].stage->base_bytes < repeats[late].stage->base_bytes)
            late = end - third + i;
    }
    int64_t steps = repeats[end - third].before - repeats[first].before;
    return pl_higher(repeats[late].stage->base_bytes - repeats[early].stage->base_bytes, 0) /
           pl_higher(steps, 1);
}

// Only the later half counts where there are many, since caches fill in the first.
int64_t pl_leak_per_step(const struct pl_report *report, const struct pl_device_report *device) {
    PL_AUTO_ARRAY struct pl_stage *stages = pl_stages_list(report->model, device->row);
    // A mark has the level of the whole job.
    for (size_t i = 0; report->question.pid && i < arrlenu(stages); i++)
        stages[i].base_bytes = (int64_t)pl_timeline_level(device->timeline, stages[i].start_ns);
    PL_AUTO_FAMILIES struct pl_family *families = pl_families_list(stages);
    struct pl_repeats repeats = pl_repeats_commonest(families, 0, INT64_MAX);
    if (repeats.count < FEWEST_STEPS) return PL_NONE;
    size_t count = repeats.count - 1; // The first is warm-up.
    return (int64_t)pl_scale(
        (uint64_t)slope(repeats.first + 1, count / 2 >= FEWEST_STEPS ? count / 2 : 0, count),
        (uint64_t)repeats.abreast, 1);
}
