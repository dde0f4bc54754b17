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

// The search for leaks on one device. Its maps go by line.
struct inquiry {
    struct pl_report *report;
    const struct pl_books *books;
    const struct pl_device_report *device;
    struct pl_main_loop loop;
    struct pl_map largest, sites, leaks;
};

static uint64_t line_of(const struct pl_model *model, uint32_t frame) {
    return pl_scope_key(&model->frames[frame], PL_SCOPE_LINE);
}

// The stack that held the most; NULL if no stack is on that line any more.
static const struct pl_holding *largest_holding(const struct inquiry *inquiry, uint32_t frame) {
    const struct pl_model *model = inquiry->books->model;
    uint32_t row = pl_map_get(&inquiry->largest, line_of(model, frame));
    return row == PL_ABSENT ? NULL : &model->holdings[row];
}

static void find_largest_holdings(struct inquiry *inquiry) {
    const struct pl_books *books = inquiry->books;
    const struct pl_model *model = books->model;
    const struct pl_report *report = inquiry->report;
    uint32_t process = report->question.pid ? (uint32_t)(report->subject - model->processes) : 0;
    PL_AUTO_ARRAY uint32_t *accounts = pl_books_accounts(books, inquiry->device->row, process);
    PL_EACH (account, accounts) {
        PL_EACH (row, books->holdings[*account]) {
            const struct pl_holding *own = &model->holdings[*row];
            if (!own->held.peak_bytes) continue;
            uint32_t frame = books->sites[own->stack];
            const struct pl_holding *other = largest_holding(inquiry, frame);
            if (!other || own->held.peak_bytes > other->held.peak_bytes ||
                (own->held.peak_bytes == other->held.peak_bytes && own < other))
                pl_map_put(&inquiry->largest, line_of(model, frame), *row);
        }
    }
}

// Steps may slow down, so their spacing is taken over the same time as the rate: from the last
// repeat of the warm-up.
static void add_pace(const struct pl_family *families, const struct pl_growth *growth,
                     struct pl_leak_report *found) {
    enum { FEWEST_REPEATS = 3 };
    struct pl_repeats repeats = pl_repeats_commonest(families, growth->start_ns, growth->end_ns);
    if (pl_repeats_total(repeats) < FEWEST_REPEATS) return;
    const struct pl_repeat
        *last = &repeats.first[repeats.count - 1],
        *base = &repeats.first[pl_excess(pl_repeats_until(repeats, growth->warm_ns), 1)];
    if (base == last) return;
    int64_t gap_ns =
        (last->stage->start_ns - base->stage->start_ns) / (last->before - base->before);
    found->step = repeats.first->stage->name;
    found->bytes_per_step =
        (int64_t)pl_scale(pl_scale((uint64_t)growth->bytes_per_s, (uint64_t)gap_ns, PL_SECOND),
                          (uint64_t)repeats.abreast, 1);
}

// Memory that went only because its process ended was not given back, though a parent may take a
// while to follow.
static int64_t horizon_of(const struct inquiry *inquiry, const struct pl_track *track) {
    const struct pl_report *report = inquiry->report;
    const struct pl_model *model = report->model;
    bool is_users = model->frames[track->frame].flags & PL_FRAME_USER;
    int64_t horizon_ns =
        is_users && report->run.worked_ns ? report->run.worked_ns : report->run.duration_ns;
    int64_t late_ns = horizon_ns - horizon_ns / 4;
    if (track->grew_ns < late_ns || track->latest.time_ns >= horizon_ns ||
        arrlen(model->processes) <= PL_ROOT_PROCESS + 1)
        return horizon_ns;
    const struct pl_holding *largest = largest_holding(inquiry, track->frame);
    if (!largest ||
        pl_ledger_tally(model, largest, PL_AT_END)->bytes < largest->held.peak_bytes / 2)
        return horizon_ns;
    int64_t ended_ns = model->processes[model->accounts[largest->account].process].ended_ns;
    return ended_ns < late_ns ? horizon_ns : pl_lower(ended_ns, horizon_ns);
}

// As if the job had ended when the line last allocated. What it made must then stay for most of the
// rest, or it was a result that the job went on to use.
static struct pl_growth judge_loop(struct pl_main_loop loop, const struct pl_track *track,
                                   const struct pl_point *points, int64_t horizon_ns) {
    if (track->grew_ns >= horizon_ns) return (struct pl_growth){0};
    struct pl_growth growth =
        pl_growth_judge(points, track->grew_ns, loop.begun_ns, track->grew_ns);
    int64_t kept_ns = pl_higher(track->grew_ns, horizon_ns - horizon_ns / 5);
    if (!growth.is_lasting ||
        pl_points_lowest(points, track->grew_ns, kept_ns) < (uint64_t)growth.bytes / 2 ||
        !pl_main_loop_ends_with(loop, track, growth.start_ns, growth.bytes))
        return (struct pl_growth){0};
    growth.likelihood_ppm -= growth.likelihood_ppm / 4;
    return growth;
}

static void judge(struct inquiry *inquiry, const struct pl_track *track) {
    struct pl_report *report = inquiry->report;
    const struct pl_model *model = report->model;
    PL_AUTO_ARRAY struct pl_point *points = pl_track_points(track);
    if (!pl_growth_is_possible(points)) return;
    int64_t horizon_ns = horizon_of(inquiry, track);
    struct pl_growth growth =
        pl_growth_judge(points, track->grew_ns, inquiry->loop.begun_ns, horizon_ns);
    bool lasts_to_end = growth.is_lasting;
    if (!lasts_to_end) growth = judge_loop(inquiry->loop, track, points, horizon_ns);
    const struct pl_holding *largest =
        growth.is_lasting ? largest_holding(inquiry, track->frame) : NULL;
    if (!largest ||
        (report->question.pid && largest->held.peak_bytes < (uint64_t)growth.bytes / 100))
        return;
    enum pl_activity activity = pl_activity_of(model, largest->stack, track->frame);
    // In a short job, a large package can still be loading as the end comes.
    if (activity == PL_IMPORTING) return;
    // Data that is read and kept looks like a leak until the reading stops.
    if (activity == PL_READING_DATA &&
        horizon_ns - track->grew_ns > (growth.end_ns - growth.start_ns) / 20 &&
        !(lasts_to_end &&
          pl_main_loop_ends_with(inquiry->loop, track, growth.start_ns, growth.bytes)))
        return;
    uint32_t frame = inquiry->books->sites[largest->stack];
    struct pl_leak_report found =
        blank((struct pl_leak){frame, 0, growth.bytes_per_s, growth.likelihood_ppm});
    found.device = inquiry->device;
    found.growth_bytes = growth.bytes;
    found.span_ns = growth.end_ns - growth.start_ns;
    found.ended_with_loop = !lasts_to_end;
    found.activity = activity;
    uint32_t site = pl_map_get(&inquiry->sites, frame), known = pl_map_get(&inquiry->leaks, frame);
    if (site != PL_ABSENT) found.site = &inquiry->device->peak.breakdown.sites[site];
    add_pace(inquiry->loop.families, &growth, &found);
    if (known >= arrlenu(report->leaks)) {
        pl_map_put(&inquiry->leaks, frame, (uint32_t)arrlen(report->leaks));
        arrput(report->leaks, found);
        return;
    }
    struct pl_leak_report *earlier = &report->leaks[known];
    earlier->leak.bytes_per_s += growth.bytes_per_s;
    earlier->growth_bytes += growth.bytes;
    if (found.step && found.step == earlier->step) earlier->bytes_per_step += found.bytes_per_step;
}

// All of a device's leaks use up its room together, and so does the slack that gathers between
// their blocks. The level's own rate is the rougher figure, so it must be clearly higher to count.
static void forecast(struct pl_report *report, const struct pl_device_report *device,
                     size_t first) {
    double bytes_per_s = 0;
    for (size_t i = first; i < arrlenu(report->leaks); i++)
        bytes_per_s += (double)report->leaks[i].leak.bytes_per_s;
    if (bytes_per_s <= 0 || !device->limit_bytes) return;
    double of_level = (double)pl_leak_per_second(report, device);
    if (of_level > 1.5 * bytes_per_s) bytes_per_s = of_level;
    double seconds =
        (double)pl_excess(device->limit_bytes, device->peak.breakdown.bytes) / bytes_per_s;
    for (size_t i = first; i < arrlenu(report->leaks) && seconds < 1e9 && bytes_per_s < 1e18; i++) {
        report->leaks[i].until_limit_ns = (int64_t)(seconds * (double)PL_SECOND);
        report->leaks[i].device_bytes_per_s = (int64_t)bytes_per_s;
    }
}

static bool is_faster(const void *a, const void *b) {
    return ((const struct pl_leak_report *)a)->leak.bytes_per_s >
           ((const struct pl_leak_report *)b)->leak.bytes_per_s;
}

static void inquire(struct inquiry inquiry, const struct pl_track *const *tracks) {
    struct pl_report *report = inquiry.report;
    PL_AUTO_ARRAY struct pl_stage *stages = pl_stages_list(report->model, inquiry.device->row);
    PL_AUTO_FAMILIES struct pl_family *families = pl_families_list(stages);
    inquiry.loop.families = families;
    inquiry.loop.begun_ns = pl_main_loop_start(families);
    find_largest_holdings(&inquiry);
    const struct pl_site *sites = inquiry.device->peak.breakdown.sites;
    PL_EACH (site, sites) pl_map_put(&inquiry.sites, site->frame, (uint32_t)(site - sites));
    size_t first = arrlenu(report->leaks);
    PL_EACH (track, tracks) judge(&inquiry, *track);
    forecast(report, inquiry.device, first);
    pl_map_deinit(&inquiry.largest);
    pl_map_deinit(&inquiry.sites);
    pl_map_deinit(&inquiry.leaks);
}

void pl_leaks_add(struct pl_report *report, const struct pl_books *books) {
    const struct pl_model *model = report->model;
    PL_EACH (leak, model->leaks) arrput(report->leaks, blank(*leak));
    PL_AUTO_ARRAY struct pl_line_end *lines = model->tracks ? pl_line_ends_list(report) : NULL;
    PL_CLEANUP(pl_line_tracks_drop) struct pl_line_tracks *lists = pl_line_tracks_list(model);
    PL_EACH (device, report->devices) {
        const struct pl_track **tracks = lists[device->row].tracks;
        if (tracks) inquire((struct inquiry){report, books, device, {lines}}, tracks);
    }
    PL_SORT_STABLY(report->leaks, is_faster);
}
