#include "analyze/charts.h"

#include "analyze/moments.h"
#include "base/sort.h"
#include "model/sites.h"

struct candidate {
    struct pl_band band;
    uint64_t highest_bytes;
};

static bool is_higher(const void *a, const void *b) {
    return ((const struct candidate *)a)->highest_bytes >
           ((const struct candidate *)b)->highest_bytes;
}

static struct candidate *rank_holders(const struct pl_state *states) {
    struct candidate *candidates = NULL;
    PL_AUTO_MAP struct pl_map index = {0};
    for (unsigned kind = 0; kind < PL_REMAINDER_COUNT; kind++)
        arrput(candidates, (struct candidate){{kind}});
    PL_EACH (state, states) {
        for (unsigned kind = 0; kind < PL_REMAINDER_COUNT; kind++)
            candidates[kind].highest_bytes =
                pl_max(candidates[kind].highest_bytes, state->remainders[kind]);
        PL_EACH (part, state->parts) {
            uint32_t row = pl_map_get(&index, part->frame);
            if (row == PL_ABSENT) {
                pl_map_put(&index, part->frame, row = (uint32_t)arrlen(candidates));
                arrput(candidates, ((struct candidate){{PL_LINE_BAND, part->frame}}));
            }
            candidates[row].highest_bytes = pl_max(candidates[row].highest_bytes, part->bytes);
            candidates[row].band.estimated |= part->estimated;
        }
    }
    PL_SORT_STABLY(candidates, is_higher);
    return candidates;
}

static void add_bands(struct pl_chart *chart, const struct pl_state *states, size_t most_lines) {
    PL_AUTO_ARRAY struct candidate *candidates = rank_holders(states);
    PL_AUTO_MAP struct pl_map index = {0};
    struct pl_band others = {PL_OTHER_LINES_BAND};
    bool has_others = false;
    PL_EACH (candidate, candidates) {
        bool is_line = candidate->band.kind == PL_LINE_BAND;
        if (is_line && index.count == most_lines) {
            has_others = true;
            others.estimated |= candidate->band.estimated;
        } else if (candidate->highest_bytes) {
            if (is_line) pl_map_put(&index, candidate->band.frame, (uint32_t)arrlen(chart->bands));
            arrput(chart->bands, candidate->band);
        }
    }
    if (has_others) arrput(chart->bands, others);
    PL_EACH (band, chart->bands) PL_EXTEND(band->bytes, arrlenu(states));
    PL_EACH (state, states) {
        arrput(chart->moments, state->level);
        PL_EACH (band, chart->bands) {
            if (band->kind < PL_REMAINDER_COUNT)
                band->bytes[state - states] = state->remainders[band->kind];
        }
        PL_EACH (part, state->parts) {
            size_t row = pl_min(pl_map_get(&index, part->frame), arrlenu(chart->bands) - 1);
            chart->bands[row].bytes[state - states] += part->bytes;
        }
    }
}

struct pl_point *pl_chart_points(const struct pl_point *points, size_t most) {
    struct pl_series series = {.stretch_ns = 1};
    PL_EACH (point, points) pl_series_add(&series, *point, most);
    return series.points;
}

static bool has_died(const struct pl_model *model, const struct pl_account *account) {
    return model->processes[account->process].outcome.kind >= PL_SIGNALED;
}

static int gravest_first(const void *left, const void *right, void *context) {
    const struct pl_model *model = context;
    const struct pl_account *a = &model->accounts[*(const uint32_t *)left],
                            *b = &model->accounts[*(const uint32_t *)right];
    int order = pl_compare(b->process == PL_ROOT_PROCESS, a->process == PL_ROOT_PROCESS);
    if (!order) order = pl_compare(has_died(model, b), has_died(model, a));
    if (!order) order = pl_compare(b->peak.bytes, a->peak.bytes);
    return order ? order : pl_compare(a->process, b->process);
}

// Those of a device that deserve a chart beside its own.
static uint32_t *choose_accounts(const struct pl_report *report, const struct pl_books *books,
                                 uint32_t device, size_t most) {
    const struct pl_model *model = report->model;
    PL_AUTO_ARRAY uint32_t *all = pl_books_accounts(books, device, 0);
    uint32_t *rows = NULL;
    PL_EACH (row, all) {
        const struct pl_account *account = &model->accounts[*row];
        if (account->process && account->peak.bytes && arrlen(account->timeline.points) > 1)
            arrput(rows, *row);
    }
    if (rows) qsort_r(rows, arrlenu(rows), sizeof *rows, gravest_first, (void *)model);
    PL_TRUNCATE(rows, report->question.pid || arrlen(all) < 2 ? 0 : pl_min(arrlenu(rows), most));
    return rows;
}

// A capture saves its states by the clock, and knows its peaks besides.
static void add_own_moments(const struct pl_books *books, const struct pl_chart *chart,
                            struct pl_subject *subject) {
    if (!chart->process) {
        const struct pl_view *peak = &chart->device->peak;
        pl_moments_insert(subject, peak->time_ns, &peak->breakdown);
        return;
    }
    PL_AUTO_ARRAY uint32_t *own = pl_books_accounts(books, subject->device, subject->process);
    PL_CLEANUP(pl_breakdown_deinit)
    struct pl_breakdown peak = pl_breakdown_make(books, own, PL_AT_OWN_PEAK, chart->peak.bytes);
    pl_moments_insert(subject, chart->peak.time_ns, &peak);
}

static void list_charts(const struct pl_report *report, const struct pl_books *books,
                        struct pl_chart_limits limits, struct pl_chart **charts,
                        struct pl_subject **subjects) {
    const struct pl_model *model = report->model;
    uint32_t only = report->question.pid ? (uint32_t)(report->subject - model->processes) : 0;
    PL_EACH (device, report->devices) {
        if (arrlen(device->timeline) < 2) continue;
        struct pl_point peak = {model->import.is_imported ? model->devices[device->row].peak.time_ns
                                                          : device->peak.time_ns,
                                device->peak.breakdown.bytes};
        arrput(*charts, ((struct pl_chart){device, NULL, peak,
                                           pl_chart_points(device->timeline, limits.points)}));
        if (!only)
            arrlast(*charts).reserved =
                pl_chart_points(device->card.curves[PL_CURVE_RESERVED], limits.points);
        arrput(*subjects, ((struct pl_subject){device->row, only}));
        PL_AUTO_ARRAY uint32_t *accounts =
            choose_accounts(report, books, device->row, limits.processes);
        PL_EACH (row, accounts) {
            const struct pl_account *account = &model->accounts[*row];
            struct pl_chart chart = {device,
                                     &model->processes[account->process],
                                     {account->peak.time_ns, account->peak.bytes},
                                     pl_chart_points(account->timeline.points, limits.points)};
            arrput(*charts, chart);
            arrput(*subjects, ((struct pl_subject){device->row, account->process}));
        }
    }
}

struct pl_chart *pl_charts_make(const struct pl_report *report, struct pl_chart_limits limits) {
    struct pl_chart *charts = NULL;
    PL_AUTO_ARRAY struct pl_subject *subjects = NULL;
    PL_AUTO_ARRAY uint32_t *sites = pl_sites_find(report->model);
    PL_CLEANUP(pl_books_close) struct pl_books books = pl_books_open(report->model, sites);
    list_charts(report, &books, limits, &charts, &subjects);
    pl_moments_find(&books, subjects, limits.moments);
    PL_EACH (subject, subjects) {
        struct pl_chart *chart = &charts[subject - subjects];
        if (chart->device->has_holders && subject->states) {
            if (!report->model->import.is_imported) add_own_moments(&books, chart, subject);
            const struct pl_view *chosen = &chart->device->chosen;
            if (chosen->is_known && !chart->process)
                pl_moments_insert(subject, chosen->time_ns, &chosen->breakdown);
            add_bands(chart, subject->states, limits.lines);
            if (report->model->history) arrfree(chart->levels);
        }
        pl_moments_free(subject->states);
    }
    return charts;
}

void pl_charts_free(struct pl_chart *charts) {
    PL_EACH (chart, charts) {
        PL_EACH (band, chart->bands) arrfree(band->bytes);
        arrfree(chart->bands);
        arrfree(chart->moments);
        arrfree(chart->levels);
        arrfree(chart->reserved);
    }
    arrfree(charts);
}
