#include "analyze/host_sums.h"

#include "analyze/doubt.h"
#include "analyze/timeline.h"

// Sums of a damaged file's times must not overflow.
static int64_t moderate(int64_t time_ns) {
    return pl_higher(pl_lower(time_ns, INT64_MAX / 3), -INT64_MAX / 3);
}

void pl_host_sums_add(struct pl_host_sums *sums, const struct pl_report *report, const char *host,
                      const char *run) {
    const struct pl_device_report *ram = NULL;
    PL_EACH (device, report->devices) {
        if (!strcmp(device->name, "cpu")) ram = device;
    }
    int64_t start_ns = pl_model_start_ns(report->model);
    if (!ram || !*host || start_ns == PL_NONE) {
        sums->lacks_runs = true;
        return;
    }
    const char *format = report->model->inputs->format;
    uint64_t key = pl_mix(pl_string_hash(host), ~pl_string_hash(format));
    uint32_t row = pl_map_get(&sums->index, key);
    if (row >= arrlenu(sums->hosts)) {
        pl_map_put(&sums->index, key, row = (uint32_t)arrlen(sums->hosts));
        arrput(sums->hosts, ((struct pl_host_sum){host, .first_ns = start_ns}));
    }
    struct pl_host_sum *sum = &sums->hosts[row];
    if (!sum->doubt) sum->doubt = pl_report_doubt(report);
    int64_t shift_ns = moderate(moderate(start_ns) - moderate(sum->first_ns));
    struct pl_point *points = NULL;
    PL_APPEND(points, ram->timeline, arrlenu(ram->timeline));
    PL_EACH (point, points) point->time_ns = moderate(point->time_ns) + shift_ns;
    arrput(sum->addends,
           ((struct pl_addend){points, moderate(report->run.duration_ns) + shift_ns}));
    arrput(sum->runs, run);
}

void pl_host_sums_deinit(struct pl_host_sums *sums) {
    PL_EACH (sum, sums->hosts) {
        PL_EACH (addend, sum->addends) pl_array_drop(&addend->points);
        arrfree(sum->addends);
        arrfree(sum->runs);
    }
    arrfree(sums->hosts);
    pl_map_deinit(&sums->index);
}

struct pl_point pl_host_sum_peak(const struct pl_host_sum *sum) {
    PL_AUTO_ARRAY struct pl_point *timeline = pl_timelines_sum(sum->addends, SIZE_MAX);
    return pl_timeline_highest(timeline);
}

uint64_t pl_host_sum_share(const struct pl_host_sum *sum, size_t run, int64_t time_ns) {
    const struct pl_addend *addend = &sum->addends[run];
    return time_ns > addend->end_ns ? 0 : pl_timeline_level(addend->points, time_ns);
}
