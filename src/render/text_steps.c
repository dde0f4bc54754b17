// Steps as text: one run's table, several side by side, and their totals.
#include "render/grid.h"
#include "render/text_sections.h"

enum { RUNS_ABREAST = 4 };

void pl_text_steps(struct pl_page *page, const struct pl_report *report, size_t usual_rows) {
    const struct pl_step *steps = report->model->steps;
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "No.|<Phase|ms|Size|GPU ms|Peak|<Step");
    size_t most = pl_page_rows(page, arrlenu(steps), usual_rows), shown = 0;
    for (size_t i = 0; i < arrlenu(steps) && shown < most; i++) {
        if (!pl_report_covers(report, steps[i].process)) continue;
        shown++;
        pl_grid_count(&grid, steps[i].number);
        pl_grid_put(&grid, "%s", pl_phase_names[steps[i].phase]);
        if (steps[i].duration_ns == PL_NONE) pl_grid_put(&grid, "unknown");
        else pl_grid_ms(&grid, steps[i].duration_ns);
        pl_grid_count(&grid, steps[i].size);
        pl_grid_ms(&grid, steps[i].gpu_ns);
        pl_grid_size(&grid, steps[i].peak_bytes);
        pl_grid_put(&grid, "%s", pl_text(report->model, steps[i].name));
    }
    pl_grid_print(page, &grid, "Steps", pl_excess((size_t)report->steps.count, shown));
}

static void put_phase(struct pl_grid *grid, const char *run, const char *name,
                      const struct pl_phase_summary *phase) {
    const int64_t times_ns[] = {phase->total_ns, phase->mean_ns, phase->p50_ns, phase->p90_ns,
                                phase->p99_ns};
    pl_grid_put(grid, "%s", run);
    pl_grid_put(grid, "%s", name);
    pl_grid_count(grid, phase->count);
    for (size_t i = 0; i < PL_COUNT(times_ns); i++) pl_grid_ms(grid, times_ns[i]);
    pl_grid_put(grid, phase->tokens_per_s < 0 ? "" : "%.1f", phase->tokens_per_s);
}

void pl_text_step_totals(struct pl_page *page, struct pl_reports reports) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "<Run|<Phase|Steps|Total|Mean|p50|p90|p99|Tokens/s");
    for (const struct pl_report *report = reports.runs; report < reports.runs + reports.count;
         report++) {
        const char *run = reports.count > 1 ? pl_text(report->model, report->model->name) : "";
        PL_EACH (phase, report->steps.phases)
            put_phase(&grid, run, pl_phase_names[phase->phase], phase);
        struct pl_phase_summary all = {PL_NO_PHASE,
                                       report->steps.count,
                                       report->steps.total_ns,
                                       PL_NONE,
                                       PL_NONE,
                                       PL_NONE,
                                       PL_NONE,
                                       -1};
        if (arrlen(report->steps.phases) > 1) put_phase(&grid, run, "all", &all);
    }
    pl_grid_print(page, &grid, "Step times in ms", 0);
}

// Of the runs' next steps, the one with the lowest number; NULL once all are done.
static const struct pl_step *next_step(struct pl_reports reports, const size_t *positions,
                                       const struct pl_model **owner) {
    const struct pl_step *next = NULL;
    for (size_t run = 0; run < reports.count; run++) {
        const struct pl_model *model = reports.runs[run].model;
        if (positions[run] == arrlenu(model->steps)) continue;
        const struct pl_step *step = &model->steps[positions[run]];
        if (next && (step->number != next->number ? step->number > next->number
                                                  : step->phase >= next->phase))
            continue;
        next = step;
        *owner = model;
    }
    return next;
}

// Steps share a row if they have the same number and phase.
static void put_abreast(struct pl_page *page, struct pl_reports reports) {
    struct pl_grid grid = {0};
    size_t positions[RUNS_ABREAST] = {0};
    pl_grid_head(&grid, "No.|<Phase");
    for (size_t run = 0; run < reports.count; run++) {
        const struct pl_model *model = reports.runs[run].model;
        pl_grid_head(&grid, "|Size");
        char **heading = &grid.cells[grid.width - 2];
        free(*heading);
        *heading = pl_format("%s ms", pl_text(model, model->name));
    }
    pl_grid_head(&grid, "<Step");
    const struct pl_model *owner = NULL;
    for (const struct pl_step *row; (row = next_step(reports, positions, &owner));) {
        pl_grid_count(&grid, row->number);
        pl_grid_put(&grid, "%s", pl_phase_names[row->phase]);
        for (size_t run = 0; run < reports.count; run++) {
            const struct pl_step *steps = reports.runs[run].model->steps,
                                 *step = positions[run] < arrlenu(steps) ? &steps[positions[run]]
                                                                         : NULL;
            bool is_here = step && step->number == row->number && step->phase == row->phase;
            positions[run] += is_here;
            if (is_here && step->duration_ns == PL_NONE) pl_grid_put(&grid, "unknown");
            else pl_grid_ms(&grid, is_here ? step->duration_ns : PL_NONE);
            pl_grid_count(&grid, is_here ? step->size : PL_NONE);
        }
        pl_grid_put(&grid, "%s", pl_text(owner, row->name));
    }
    pl_grid_print(page, &grid, "Steps", 0);
}

void pl_render_steps_text(FILE *out, struct pl_reports reports, struct pl_render_options options) {
    struct pl_page page = {.out = out, .options = options};
    for (const struct pl_report *report = reports.runs; report < reports.runs + reports.count;
         report++) {
        size_t count = (size_t)report->steps.count;
        pl_page_put(&page, PL_BOLD, "%s", pl_text(report->model, report->model->name));
        if (count)
            pl_page_put(&page, PL_PLAIN, ": %zu step%s, %.3f ms in all", count,
                        count == 1 ? "" : "s", (double)report->steps.total_ns / 1e6);
        else pl_page_put(&page, PL_PLAIN, ": no steps");
        pl_page_end_line(&page);
    }
    if (reports.count == 1) pl_text_steps(&page, reports.runs, SIZE_MAX);
    else
        for (size_t first = 0; first < reports.count; first += RUNS_ABREAST)
            put_abreast(&page, (struct pl_reports){reports.runs + first,
                                                   pl_min(reports.count - first, RUNS_ABREAST)});
    pl_text_step_totals(&page, reports);
}
