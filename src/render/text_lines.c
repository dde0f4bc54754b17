// Lines, functions and leaks, as text.
#include "analyze/labels.h"
#include "analyze/sites.h"
#include "render/grid.h"
#include "render/text_sections.h"

enum { USUAL_ROWS = 10 };

static void put_place(struct pl_page *page, struct pl_grid *grid, uint32_t row, uint32_t source) {
    const struct pl_frame *frame = &page->model->frames[row];
    PL_AUTO_FREE char *place = pl_label_place(page->model, row);
    PL_AUTO_FREE char *stored = pl_frame_source(page->model, frame);
    pl_grid_put(grid, "%s", place);
    if (stored || source) pl_grid_put(grid, "%s", stored ? stored : pl_text(page->model, source));
    else
        pl_grid_put(grid, frame->file && frame->function ? "in %s" : "",
                    pl_text(page->model, frame->function));
}

static void put_lines(struct pl_page *page, const struct pl_line *lines, const char *title) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Python|Native|System|Peak|Allocated|Blocks|<Line|<");
    size_t shown = pl_page_rows(page, arrlenu(lines), USUAL_ROWS);
    for (size_t i = 0; i < shown; i++) {
        const int64_t *figures = lines[i].figures;
        for (size_t time = PL_LINE_PYTHON_NS; time <= PL_LINE_SYSTEM_NS; time++)
            pl_grid_time(&grid, figures[time]);
        pl_grid_size(&grid, figures[PL_LINE_PEAK_BYTES]);
        pl_grid_size(&grid, figures[PL_LINE_ALLOCATED_BYTES]);
        pl_grid_count(&grid, figures[PL_LINE_ALLOCATIONS]);
        put_place(page, &grid, lines[i].frame, lines[i].source);
    }
    pl_grid_print(page, &grid, title, arrlenu(lines) - shown);
}

static void put_leaks(struct pl_page *page, const struct pl_leak *leaks) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Per second|Likelihood|<Judged by|<Line|<");
    size_t shown = pl_page_rows(page, arrlenu(leaks), USUAL_ROWS);
    for (size_t i = 0; i < shown; i++) {
        pl_grid_size(&grid, leaks[i].bytes_per_s);
        pl_grid_put(&grid, leaks[i].likelihood_ppm < 0 ? "" : "%.0f%%",
                    (double)leaks[i].likelihood_ppm / 1e4);
        pl_grid_put(&grid, "%s", pl_text(page->model, leaks[i].judge));
        put_place(page, &grid, leaks[i].frame, 0);
    }
    pl_grid_print(page, &grid, "Leaks", arrlenu(leaks) - shown);
}

void pl_text_lines(struct pl_page *page, const struct pl_report *report) {
    put_leaks(page, report->rankings.leaks);
    put_lines(page, report->lines,
              page->model->lines ? "Lines"
                                 : "Allocated over the whole run, whether or not it was freed");
    put_lines(page, report->rankings.functions, "Functions");
}
