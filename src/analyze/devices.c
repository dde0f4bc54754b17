#include "analyze/devices.h"

#include "analyze/growth.h"
#include "model/tracks.h"

struct pl_call *pl_call_tree_of_shares(const struct pl_model *model,
                                       const struct pl_share *shares) {
    PL_AUTO_ARRAY struct pl_weighted_stack *stacks = NULL;
    PL_EACH (share, shares)
        arrput(stacks, ((struct pl_weighted_stack){share->stack,
                                                   {[PL_WEIGHT_RESIDENT] = share->resident_bytes,
                                                    [PL_WEIGHT_REQUESTED] = share->bytes}}));
    return pl_call_tree_make(model, stacks);
}

static struct pl_view make_view(const struct pl_report *report, const struct pl_books *books,
                                const uint32_t *accounts, enum pl_moment moment,
                                struct pl_point point) {
    struct pl_view view = {true, point.time_ns,
                           pl_breakdown_make(books, accounts, moment, point.bytes)};
    if (report->question.by_stack)
        view.calls = pl_call_tree_of_shares(report->model, view.breakdown.shares);
    if (report->model->import.has_spans)
        view.operators = pl_operators_total(books, view.breakdown.shares);
    return view;
}

struct pl_view pl_view_of_still(const struct pl_report *report, const struct pl_books *books,
                                uint32_t account, int64_t time_ns) {
    if (!account) return (struct pl_view){0};
    PL_AUTO_ARRAY uint32_t *accounts = NULL;
    arrput(accounts, account);
    return make_view(report, books, accounts, PL_NOW, (struct pl_point){time_ns, 0});
}

void pl_view_deinit(struct pl_view *view) {
    pl_breakdown_deinit(&view->breakdown);
    pl_sites_free(view->operators);
    arrfree(view->calls);
}

enum pl_severity pl_device_severity(const struct pl_model *model,
                                    const struct pl_device_report *device) {
    uint64_t peak = device->peak.breakdown.bytes, limit = device->limit_bytes;
    if (limit && peak >= limit - limit / 20) return PL_CRITICAL;
    if (limit) return peak >= pl_near_limit(limit) ? PL_HIGH : PL_MODERATE;
    if (pl_device_is_gpu(model, device->row) || peak <= PL_HIGH_BYTES) return PL_MODERATE;
    return peak > PL_CRITICAL_BYTES ? PL_CRITICAL : PL_HIGH;
}

bool pl_model_has_host(const struct pl_model *model) {
    for (uint32_t row = 0; row < arrlenu(model->devices); row++)
        if (model->devices[row].peak.bytes && !pl_device_is_gpu(model, row)) return true;
    return false;
}

bool pl_device_is_default(const struct pl_model *model, uint32_t row, bool has_host) {
    return !model->devices[row].is_exact && !(has_host && pl_device_is_gpu(model, row));
}

static void choose_limit(const struct pl_report *report, struct pl_device_report *result,
                         bool has_host) {
    PL_EACH (limit, report->question.limits) {
        if (*limit->device ? strcmp(limit->device, result->name) != 0
                           : !pl_device_is_default(report->model, result->row, has_host))
            continue;
        result->limit_bytes = limit->bytes;
        result->limit_source = "--limit";
    }
}

static void add_driver_figures(const struct pl_model *model, struct pl_device_report *result) {
    const struct pl_imported_device *figures = &model->devices[result->row].imported;
    result->reserved_peak_bytes = figures->reserved_peak_bytes;
    if (figures->utilization_count > 0)
        result->utilization_percent = figures->utilization_sum / figures->utilization_count;
}

static void add_imported(const struct pl_report *report, const struct pl_books *books,
                         struct pl_device_report *result) {
    const struct pl_imported_device *imported = result->imported =
        &report->model->devices[result->row].imported;
    bool is_timed = !report->model->import.is_untimed;
    if (!is_timed) result->peak.time_ns = PL_NONE;

    result->has_holders = imported->has_holders;
    result->chosen = pl_view_of_still(report, books, imported->chosen, report->question.at_ns);
    if (imported->has_holders || report->model->import.has_dump)
        result->end = pl_view_of_still(report, books, imported->end, PL_NONE);
    for (size_t row = 0; row < arrlenu(report->rankings.plan) && !result->peak_row; row++)
        if (report->rankings.plan[row].device == result->row)
            result->peak_row = &report->rankings.plan[row];
}

// Of the lines that hold a notable part of the peak, the one that grew last before it.
static uint32_t find_last_grower(const struct pl_model *model,
                                 const struct pl_device_report *device) {
    const struct pl_breakdown *peak = &device->peak.breakdown;

    int64_t reached_ns = device->peak.time_ns, latest_ns = PL_NONE;
    uint32_t frame = peak->sites ? peak->sites->frame : 0;
    PL_EACH (site, peak->sites) {
        if (site->resident_bytes <= peak->bytes / 100) break;
        const struct pl_track *track =
            pl_track_find(model, device->row, site->frame, PL_SCOPE_LINE);
        PL_AUTO_ARRAY struct pl_point *points = track ? pl_track_points(track) : NULL;
        int64_t grew_ns = PL_NONE;
        // A few pages that workers copy are not growth of the line that holds them.
        uint64_t before_bytes = 0,
                 least = peak->bytes / 1000 +
                         (site->cow_bytes < site->resident_bytes / 10 ? site->cow_bytes : 0);
        PL_EACH (point, points) {
            bool is_first = grew_ns == PL_NONE,
                 is_full = point->bytes >= site->resident_bytes - site->resident_bytes / 10;
            if (is_full &&
                (is_first || (point->time_ns <= reached_ns && point->bytes > before_bytes + least)))
                grew_ns = point->time_ns;
            before_bytes = point->bytes;
        }
        if (grew_ns <= latest_ns) continue;
        latest_ns = grew_ns;
        frame = site->frame;
    }
    return frame;
}

// `then` are the books of the moment that was asked about, if there is one.
static void add_device(struct pl_report *report, const struct pl_books *books,
                       const struct pl_books *then, uint32_t row, uint32_t process) {
    static const struct pl_imported_device recorded = {.end_reserved_bytes = PL_NONE,
                                                       .largest_free_bytes = PL_NONE};
    const struct pl_model *model = report->model, *earlier = model->earlier;
    const struct pl_device *device = &model->devices[row];
    if (!device->name) return; // Its row was in a chunk that is lost.
    PL_AUTO_ARRAY uint32_t *accounts = pl_books_accounts(books, row, process);
    const struct pl_account *own = process && accounts ? &model->accounts[*accounts] : NULL;
    const struct pl_high_water *peak = own ? &own->peak : &device->peak;
    if (!accounts ||
        !(peak->bytes || device->imported.measured || pl_device_is_recorded_gpu(model, row)))
        return;
    const struct pl_footprint *footprint =
        own ? pl_ledger_footprint(model, *accounts, PL_AT_OWN_PEAK) : NULL;
    struct pl_device_report result = {
        .row = row,
        .name = pl_text(model, device->name),
        .limit_source = pl_text(model, device->limit_source),
        .limit_bytes = device->limit_bytes,
        .file_backed_bytes = own ? footprint->file_backed_bytes : device->file_backed_bytes,
        .profiler_bytes = own ? footprint->profiler_bytes : device->profiler_bytes,
        .timeline = own ? own->timeline.points : device->timeline.points,
        .has_holders = true,
        .imported = &recorded,
        .reserved_peak_bytes = PL_NONE,
        .utilization_percent = PL_NONE,
        .is_exact = device->is_exact,
        .card = pl_card_report_make(model, row),
        .peak = make_view(report, books, accounts, own ? PL_AT_OWN_PEAK : PL_AT_JOB_PEAK,
                          (struct pl_point){peak->time_ns, peak->bytes})};
    if (model->import.is_imported || (result.card.card && !own)) add_driver_figures(model, &result);
    if (model->import.is_imported) add_imported(report, books, &result);
    if (device->is_exact)
        result.end = make_view(report, books, accounts, PL_AT_END, (struct pl_point){PL_NONE, 0});
    if (earlier) {
        PL_AUTO_ARRAY uint32_t *accounts_then = pl_books_accounts(then, row, process);
        struct pl_point point = {arrlen(earlier->runs) ? earlier->runs[0].duration_ns : 0, 0};
        result.chosen = make_view(report, then, accounts_then, PL_NOW, point);
        struct pl_card_report card_then = pl_card_report_make(earlier, row);
        if (card_then.card) result.card.latest = card_then.latest;
    }
    result.peak_frame = model->import.is_imported ? device->imported.peak_frame
                        : own                     ? 0
                                                  : find_last_grower(model, &result);
    result.growth_bytes_per_s =
        model->import.is_imported ? PL_NONE : pl_growth_of_run(result.timeline, &report->run);
    arrput(report->devices, result);
}

void pl_devices_add(struct pl_report *report, const struct pl_books *books, uint32_t process) {
    const struct pl_model *earlier = report->model->earlier;
    struct pl_books then = earlier ? pl_books_open(earlier, books->sites) : (struct pl_books){0};
    for (uint32_t row = 0; row < arrlenu(report->model->devices); row++)
        add_device(report, books, &then, row, process);
    if (earlier) pl_books_close(&then);
    bool has_host = pl_model_has_host(report->model);
    PL_EACH (device, report->devices) {
        choose_limit(report, device, has_host);
        device->severity = pl_device_severity(report->model, device);
    }
}
