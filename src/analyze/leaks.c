#include "analyze/leaks.h"

#include "analyze/growth.h"
#include "analyze/leak_rate.h"
#include "analyze/main_loop.h"
#include "base/clock.h"
#include "base/sort.h"
#include "model/ledger.h"
#include "model/sites.h"
#include "model/tracks.h"

static struct pl_leak_report blank(struct pl_leak leak) {
    return (struct pl_leak_report){leak, .growth_bytes = PL_NONE, .span_ns = PL_NONE,
                                   .bytes_per_step = PL_NONE, .until_limit_ns = PL_NONE};
}

static bool is_on_line(const struct pl_model *model, uint32_t frame, uint32_t line) {
    return pl_scope_key(&model->frames[frame], PL_SCOPE_LINE) ==
           pl_scope_key(&model->frames[line], PL_SCOPE_LINE);
}

// The stack that held the most; NULL if no stack is on that line any more.
static const struct pl_holding *largest_holding(const struct pl_books *books,
                                                const struct pl_track *track, uint32_t process) {
    const struct pl_model *model = books->model;
    const struct pl_holding *largest = NULL;
    PL_EACH (holding, model->holdings) {
        if (holding->held.peak_bytes > (largest ? largest->held.peak_bytes : 0) &&
            model->accounts[holding->account].device == track->device &&
            (!process || model->accounts[holding->account].process == process) &&
            is_on_line(model, books->sites[holding->stack], track->frame))
            largest = holding;
    }
    return largest;
}

// Steps may slow down, so their spacing is taken over the same time as the rate: from the last
// repeat of the warm-up.
static void add_pace(const struct pl_stage *stages, const struct pl_growth *growth,
                     struct pl_leak_report *found) {
    enum { FEWEST_REPEATS = 3 };
    PL_AUTO_ARRAY const struct pl_stage **repeats =
        pl_stages_commonest(stages, growth->start_ns, growth->end_ns);
    const struct pl_stage *base = NULL;
    int64_t count = 0, gaps = 0;
    PL_EACH (repeat, repeats) {
        if (!base || (*repeat)->start_ns <= growth->warm_ns) base = *repeat, gaps = 0;
        else gaps += repeat[-1]->repeats;
        count += (*repeat)->repeats;
    }
    if (count < FEWEST_REPEATS || !gaps) return;
    uint64_t gap_ns = (uint64_t)((arrlast(repeats)->start_ns - base->start_ns) / gaps);
    found->step = (*repeats)->name;
    found->bytes_per_step =
        (int64_t)pl_scale(pl_scale((uint64_t)growth->bytes_per_s, gap_ns, PL_SECOND),
                          (uint64_t)pl_stages_abreast(stages, base->family), 1);
}

// Memory that went only because its process ended was not given back, though a parent may take a
// while to follow.
static int64_t horizon_of(const struct pl_report *report, const struct pl_books *books,
                          const struct pl_track *track, uint32_t process) {
    const struct pl_model *model = report->model;
    bool is_users = model->frames[track->frame].flags & PL_FRAME_USER;
    int64_t horizon_ns =
        is_users && report->run.worked_ns ? report->run.worked_ns : report->run.duration_ns;
    int64_t late_ns = horizon_ns - horizon_ns / 4;
    if (track->grew_ns < late_ns || track->latest.time_ns >= horizon_ns ||
        arrlen(model->processes) <= PL_ROOT_PROCESS + 1)
        return horizon_ns;
    const struct pl_holding *largest = largest_holding(books, track, process);
    if (!largest ||
        pl_ledger_tally(model, largest, PL_AT_END)->bytes < largest->held.peak_bytes / 2)
        return horizon_ns;
    int64_t ended_ns = model->processes[model->accounts[largest->account].process].ended_ns;
    return ended_ns < late_ns ? horizon_ns : pl_lower(ended_ns, horizon_ns);
}

// As if the job had ended when the line last allocated. What it made must then stay for most of the
// rest, or it was a result that the job went on to use.
static struct pl_growth judge_loop(const struct pl_report *report, const struct pl_stage *stages,
                                   const struct pl_track *track, const struct pl_point *points,
                                   int64_t horizon_ns) {
    if (track->grew_ns >= horizon_ns) return (struct pl_growth){0};
    struct pl_growth growth = pl_growth_judge(points, track->grew_ns, track->grew_ns);
    int64_t kept_ns = pl_higher(track->grew_ns, horizon_ns - horizon_ns / 5);
    if (!growth.is_lasting ||
        pl_points_lowest(points, track->grew_ns, kept_ns) < (uint64_t)growth.bytes / 2 ||
        !pl_main_loop_ends_with(report, stages, track, growth.start_ns, growth.bytes))
        return (struct pl_growth){0};
    growth.likelihood_ppm -= growth.likelihood_ppm / 4;
    return growth;
}

static void judge(struct pl_report *report, const struct pl_books *books,
                  const struct pl_device_report *device, const struct pl_stage *stages,
                  const struct pl_track *track) {
    const struct pl_model *model = report->model;
    uint32_t process = report->question.pid ? (uint32_t)(report->subject - model->processes) : 0;
    PL_AUTO_ARRAY struct pl_point *points = pl_track_points(track);
    if (!pl_growth_is_possible(points)) return;
    int64_t horizon_ns = horizon_of(report, books, track, process);
    struct pl_growth growth = pl_growth_judge(points, track->grew_ns, horizon_ns);
    bool lasts_to_end = growth.is_lasting;
    if (!lasts_to_end) growth = judge_loop(report, stages, track, points, horizon_ns);
    const struct pl_holding *largest =
        growth.is_lasting ? largest_holding(books, track, process) : NULL;
    if (!largest || (process && largest->held.peak_bytes < (uint64_t)growth.bytes / 100)) return;
    enum pl_activity activity = pl_activity_of(model, largest->stack, track->frame);
    // In a short job, a large package can still be loading as the end comes.
    if (activity == PL_IMPORTING) return;
    // Data that is read and kept looks like a leak until the reading stops.
    if (activity == PL_READING_DATA &&
        horizon_ns - track->grew_ns > (growth.end_ns - growth.start_ns) / 20 &&
        !(lasts_to_end &&
          pl_main_loop_ends_with(report, stages, track, growth.start_ns, growth.bytes)))
        return;
    uint32_t frame = books->sites[largest->stack];
    struct pl_leak_report found =
        blank((struct pl_leak){frame, 0, growth.bytes_per_s, growth.likelihood_ppm});
    found.device = device;
    found.growth_bytes = growth.bytes;
    found.span_ns = growth.end_ns - growth.start_ns;
    found.ended_with_loop = !lasts_to_end;
    found.activity = activity;
    PL_EACH (site, device->peak.breakdown.sites) {
        if (site->frame == frame) found.site = site;
    }
    add_pace(stages, &growth, &found);
    PL_EACH (earlier, report->leaks) {
        if (earlier->leak.frame != frame || earlier->device != device) continue;
        earlier->leak.bytes_per_s += growth.bytes_per_s;
        earlier->growth_bytes += growth.bytes;
        if (found.step && found.step == earlier->step)
            earlier->bytes_per_step += found.bytes_per_step;
        return;
    }
    arrput(report->leaks, found);
}

// All of a device's leaks use up its room together, and so does the slack that gathers between
// their blocks. The level's own rate is the rougher figure, so it must be clearly higher to count.
static void forecast(struct pl_report *report, const struct pl_device_report *device) {
    double bytes_per_s = 0;
    PL_EACH (found, report->leaks)
        bytes_per_s += found->device == device ? (double)found->leak.bytes_per_s : 0;
    if (bytes_per_s <= 0 || !device->limit_bytes) return;
    double of_level = (double)pl_leak_per_second(report, device);
    if (of_level > 1.5 * bytes_per_s) bytes_per_s = of_level;
    double seconds =
        (double)pl_excess(device->limit_bytes, device->peak.breakdown.bytes) / bytes_per_s;
    PL_EACH (found, report->leaks) {
        if (found->device != device || seconds >= 1e9 || bytes_per_s >= 1e18) continue;
        found->until_limit_ns = (int64_t)(seconds * (double)PL_SECOND);
        found->device_bytes_per_s = (int64_t)bytes_per_s;
    }
}

static bool is_faster(const void *a, const void *b) {
    return ((const struct pl_leak_report *)a)->leak.bytes_per_s >
           ((const struct pl_leak_report *)b)->leak.bytes_per_s;
}

void pl_leaks_add(struct pl_report *report, const struct pl_books *books) {
    PL_EACH (leak, report->model->leaks) arrput(report->leaks, blank(*leak));
    PL_EACH (device, report->devices) {
        PL_AUTO_ARRAY struct pl_stage *stages =
            report->model->tracks ? pl_stages_list(report->model, device->row) : NULL;
        PL_EACH (track, report->model->tracks) {
            if (track->device == device->row && track->scope == PL_SCOPE_LINE)
                judge(report, books, device, stages, track);
        }
        forecast(report, device);
    }
    PL_SORT_STABLY(report->leaks, is_faster);
}
