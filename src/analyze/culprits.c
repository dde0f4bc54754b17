#include "analyze/culprits.h"

#include "analyze/labels.h"
#include "base/sort.h"
#include "model/source.h"

enum { MOST_LISTED = 1000 };

static void add_line(struct pl_culprit **list, const struct pl_model *model, uint32_t frame,
                     enum pl_unit unit, int64_t amount) {
    if (amount <= 0 || arrlen(*list) == MOST_LISTED) return;
    char *source = pl_frame_source(model, &model->frames[frame]);
    for (size_t i = 0; !source && i < arrlenu(model->lines); i++) {
        if (model->lines[i].frame != frame) continue;
        const char *text = pl_text(model, model->lines[i].source);
        if (*(text += strspn(text, " \t")))
            source = pl_format("%.*s", (int)strcspn(text, "\r\n"), text);
    }
    arrput(*list,
           ((struct pl_culprit){pl_label_place(model, frame), source, model, frame, unit, amount}));
}

static void add_name(struct pl_culprit **list, const char *name, enum pl_unit unit,
                     int64_t amount) {
    if (amount > 0)
        arrput(*list, ((struct pl_culprit){pl_format("%s", name), .unit = unit, .amount = amount}));
}

static bool is_larger(const void *a, const void *b) {
    return ((const struct pl_culprit *)a)->amount > ((const struct pl_culprit *)b)->amount;
}

struct pl_culprit *pl_culprits_of_peak(const struct pl_report *report,
                                       const struct pl_device_report *device) {
    struct pl_culprit *list = NULL;
    PL_EACH (site, device->peak.breakdown.sites)
        add_line(&list, report->model, site->frame, PL_IN_BYTES, (int64_t)site->resident_bytes);
    return list ? list : pl_culprits_of_own_peaks(report, device);
}

struct pl_culprit *pl_culprits_of_own_peaks(const struct pl_report *report,
                                            const struct pl_device_report *device) {
    struct pl_culprit *list = NULL;
    bool is_gpu = pl_device_is_gpu(report->model, device->row);
    PL_EACH (line, report->profile.rows[PL_SCOPE_LINE])
        add_line(&list, report->model, line->frame, PL_IN_BYTES,
                 line->figures[is_gpu ? PL_LINE_GPU_PEAK_BYTES : PL_LINE_PEAK_BYTES]);
    PL_SORT_STABLY(list, is_larger);
    return list;
}

struct pl_culprit *pl_culprits_of_leak(const struct pl_report *report,
                                       const struct pl_device_report *device) {
    struct pl_culprit *list = NULL;
    PL_EACH (found, report->leaks) {
        if (!found->device || found->device == device)
            add_line(&list, report->model, found->leak.frame, PL_IN_BYTES_PER_S,
                     found->leak.bytes_per_s);
    }
    if (list) return list;
    PL_EACH (site, device->end.breakdown.sites)
        add_line(&list, report->model, site->frame, PL_IN_BYTES, (int64_t)site->resident_bytes);
    return list ? list : pl_culprits_of_peak(report, device);
}

struct pl_culprit *pl_culprits_of_time(const struct pl_report *report) {
    static const enum pl_work_kind kinds[] = {PL_KERNEL, PL_NODE, PL_OPERATOR};
    const struct pl_model *model = report->model;
    struct pl_culprit *list = NULL;
    PL_EACH (line, report->profile.rows[PL_SCOPE_LINE])
        add_line(&list, model, line->frame, PL_IN_NS, pl_line_busy_ns(model, line));
    for (size_t i = 0; i < PL_COUNT(kinds) && !list; i++) {
        PL_EACH (work, report->rankings.work[kinds[i]])
            add_name(&list, pl_text(model, work->name), PL_IN_NS,
                     kinds[i] == PL_KERNEL ? work->total_ns : work->self_ns);
    }
    return list;
}

static void add_risen(struct pl_culprit **list, const struct pl_diff *diff,
                      enum pl_diff_table table, const struct pl_report *report,
                      const char *device) {
    enum pl_unit unit = pl_diff_headings[table].unit;
    PL_EACH (delta, diff->tables[table]) {
        if (!delta->is_changed || delta->after != report ||
            (device && (!delta->device || strcmp(delta->device, device) != 0)))
            continue;
        size_t known = arrlenu(*list);
        if (delta->line)
            add_line(list, delta->models[PL_AFTER], delta->line->frames[PL_AFTER], unit,
                     delta->change);
        else add_name(list, delta->name, unit, delta->change);
        if (arrlenu(*list) > known && delta->line && delta->line->sources[PL_AFTER])
            arrlast(*list).source = pl_format("%s", delta->line->sources[PL_AFTER]);
    }
}

struct pl_culprit *pl_culprits_of_change(const struct pl_diff *diff, const struct pl_report *report,
                                         const char *device) {
    static const enum pl_diff_table times[] = {PL_DIFF_LINE_TIMES, PL_DIFF_LINE_GPU_TIMES,
                                               PL_DIFF_WORK + PL_KERNEL, PL_DIFF_WORK + PL_NODE,
                                               PL_DIFF_WORK + PL_OPERATOR};
    struct pl_culprit *list = NULL;
    if (device) add_risen(&list, diff, PL_DIFF_HELD, report, device);
    if (device && !list) add_risen(&list, diff, PL_DIFF_LINE_PEAKS, report, NULL);
    for (size_t i = 0; !device && i < PL_COUNT(times); i++)
        add_risen(&list, diff, times[i], report, NULL);
    PL_SORT_STABLY(list, is_larger);
    return list;
}

struct pl_culprit *pl_culprits_of_host(const struct pl_host_sum *sum, int64_t time_ns) {
    struct pl_culprit *list = NULL;
    for (size_t run = 0; run < arrlenu(sum->runs); run++)
        add_name(&list, sum->runs[run], PL_IN_BYTES, (int64_t)pl_host_sum_share(sum, run, time_ns));
    PL_SORT_STABLY(list, is_larger);
    return list;
}

void pl_culprits_trim(struct pl_culprit *culprits, size_t most) {
    while (arrlenu(culprits) > most ||
           (arrlen(culprits) && arrlast(culprits).amount < culprits->amount / 100)) {
        struct pl_culprit last = arrpop(culprits);
        free(last.name);
        free(last.source);
    }
}
