#include "analyze/live.h"

#include "base/clock.h"
#include "base/sort.h"
#include "model/sites.h"
#include "model/tracks.h"

#define SHORTEST_WINDOW_NS PL_SECOND
#define FIRST_WINDOW_NS (4 * PL_SECOND)
#define LEAST_GROWTH_BYTES (512 * PL_KIB)

// By the level that is not given back. It must have risen in each quarter of the window, so one
// allocation does not count, nor loading that is over.
static int64_t rate_within(const struct pl_point *points, int64_t now_ns, int64_t window_ns) {
    enum { PARTS = 4 };
    if (window_ns < SHORTEST_WINDOW_NS) return 0;
    int64_t part_ns = window_ns / PARTS;
    uint64_t lows[PARTS + 1];
    for (int i = 0; i <= PARTS; i++) {
        int64_t from_ns = now_ns - (PARTS - i) * part_ns;
        lows[i] = pl_points_lowest(points, from_ns, i < PARTS ? from_ns + part_ns : now_ns);
        if (i &&
            pl_excess(lows[i], lows[i - 1]) < pl_max(LEAST_GROWTH_BYTES, lows[i] / 1000) / PARTS)
            return 0;
    }
    // The last point may be on a passing peak, and the first ones may still be loading.
    uint64_t bytes = pl_min(lows[PARTS] - lows[PARTS - 2], lows[PARTS - 1] - lows[PARTS - 3]);
    return pl_ratio((int64_t)pl_min(bytes, INT64_MAX), PL_SECOND, 2 * part_ns);
}

// The shorter window catches what has only just set in.
static int64_t recent_rate(const struct pl_point *points, int64_t now_ns) {
    int64_t usual =
        rate_within(points, now_ns, pl_higher(now_ns / 4, pl_lower(now_ns, FIRST_WINDOW_NS)));
    return now_ns / 32 < FIRST_WINDOW_NS
               ? usual
               : pl_higher(usual, rate_within(points, now_ns, now_ns / 32));
}

static int64_t rate_of_line(const struct pl_report *report, const struct pl_device_report *device,
                            uint32_t frame) {
    const struct pl_track *track = pl_track_find(report->model, device->row, frame, PL_SCOPE_LINE);
    PL_AUTO_ARRAY struct pl_point *points = track ? pl_track_points(track) : NULL;
    int64_t rate = recent_rate(points, report->run.duration_ns);
    // A leak in rare, large steps can slip between the windows.
    for (size_t i = 0; !rate && i < arrlenu(report->leaks); i++)
        if (report->leaks[i].device == device && report->leaks[i].leak.frame == frame)
            rate = report->leaks[i].leak.bytes_per_s;
    return rate;
}

// Returns how fast they grow together.
static int64_t add_lines(struct pl_live *live, const struct pl_device_report *device,
                         const struct pl_site *sites) {
    int64_t total = 0;
    PL_EACH (site, sites) {
        if (!site->resident_bytes) continue;
        bool may_grow = !live->shows_peak && site->resident_bytes >= LEAST_GROWTH_BYTES;
        struct pl_live_line line = {device->name, site->frame, site->resident_bytes,
                                    may_grow ? rate_of_line(live->report, device, site->frame) : 0};
        if (site->resident_bytes >= sites->resident_bytes / 500) arrput(live->holders, line);
        if (line.bytes_per_s > 0) arrput(live->growers, line);
        total += line.bytes_per_s;
    }
    return total;
}

static void add_device(struct pl_live *live, const struct pl_books *books,
                       const struct pl_device_report *device) {
    const struct pl_report *report = live->report;
    const struct pl_model *model = report->model;
    struct pl_live_device result = {
        device, device->timeline ? arrlast(device->timeline).bytes : device->end.breakdown.bytes, 0,
        PL_NONE};
    int64_t of_lines = 0;
    if (live->shows_peak) add_lines(live, device, device->peak.breakdown.sites);
    else if (model->import.is_imported) add_lines(live, device, device->end.breakdown.sites);
    else {
        PL_AUTO_ARRAY uint32_t *accounts = pl_books_accounts(books, device->row, 0);
        PL_CLEANUP(pl_breakdown_deinit)
        struct pl_breakdown now = pl_breakdown_make(books, accounts, PL_NOW, 0);
        result.held_bytes = now.bytes;
        of_lines = add_lines(live, device, now.sites);
    }
    if (!live->is_over && !model->import.is_untimed)
        result.bytes_per_s = recent_rate(device->timeline, report->run.duration_ns);
    for (size_t i = 0; !result.bytes_per_s && i < arrlenu(report->leaks); i++)
        if (report->leaks[i].device == device) result.bytes_per_s = of_lines;
    if (device->limit_bytes)
        result.until_limit_ns =
            pl_ratio((int64_t)pl_min(pl_excess(device->limit_bytes, result.held_bytes), INT64_MAX),
                     PL_SECOND, result.bytes_per_s);
    arrput(live->devices, result);
}

static void add_processes(struct pl_live *live) {
    const struct pl_model *model = live->report->model;
    PL_AUTO_MAP struct pl_map index = {0};
    for (uint32_t row = 0; row < arrlenu(model->accounts); row++) {
        const struct pl_account *account = &model->accounts[row];
        const struct pl_process *process = &model->processes[account->process];
        if (account->is_still || !process->pid || process->ended_ns) continue;
        uint32_t position = pl_map_get(&index, account->process);
        if (position >= arrlenu(live->processes)) {
            pl_map_put(&index, account->process, position = (uint32_t)arrlen(live->processes));
            arrput(live->processes, (struct pl_live_process){process});
        }
        struct pl_live_process *result = &live->processes[position];
        uint64_t bytes = pl_footprint_bytes(pl_ledger_footprint(model, row, PL_NOW));
        if (pl_device_is_gpu(model, account->device)) result->gpu_bytes += bytes;
        if (account->device) continue;
        result->held_bytes = bytes;
        result->peak_bytes = pl_max(account->peak.bytes, bytes);
    }
}

static bool is_larger_process(const void *a, const void *b) {
    return ((const struct pl_live_process *)a)->held_bytes >
           ((const struct pl_live_process *)b)->held_bytes;
}

static bool holds_more(const void *a, const void *b) {
    return ((const struct pl_live_line *)a)->held_bytes >
           ((const struct pl_live_line *)b)->held_bytes;
}

static bool grows_faster(const void *a, const void *b) {
    return ((const struct pl_live_line *)a)->bytes_per_s >
           ((const struct pl_live_line *)b)->bytes_per_s;
}

struct pl_live pl_live_make(const struct pl_report *report) {
    const struct pl_model *model = report->model;
    bool is_over = !model->import.is_imported && report->run.finished, has_end = false;
    PL_EACH (device, report->devices) has_end |= device->end.breakdown.sites != NULL;
    struct pl_live live = {report, is_over, model->import.is_imported ? !has_end : is_over};
    PL_AUTO_ARRAY uint32_t *sites = pl_sites_find(model);
    PL_CLEANUP(pl_books_close) struct pl_books books = pl_books_open(model, sites);
    PL_EACH (device, report->devices) add_device(&live, &books, device);
    if (!is_over) add_processes(&live);
    PL_SORT_STABLY(live.processes, is_larger_process);
    PL_SORT_STABLY(live.holders, holds_more);
    PL_SORT_STABLY(live.growers, grows_faster);
    return live;
}

void pl_live_deinit(struct pl_live *live) {
    arrfree(live->devices);
    arrfree(live->processes);
    arrfree(live->holders);
    arrfree(live->growers);
}
