// GPU time, kernels, operators and nodes, as text.
#include "render/grid.h"
#include "render/text_sections.h"

enum { USUAL_ROWS = 10, FEW_ROWS = 5 };

static void put_gpus(struct pl_page *page) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "<GPU|Compute|Comm.|Overlapped|Copy|Overlapped|Idle|Busy");
    PL_EACH (gpu, page->model->gpus) {
        static const enum pl_gpu_time columns[] = {PL_GPU_COMPUTE, PL_GPU_COMMUNICATION,
                                                   PL_GPU_HIDDEN_COMMUNICATION, PL_GPU_COPY,
                                                   PL_GPU_HIDDEN_COPY};
        pl_grid_put(&grid, "%s", pl_text(page->model, gpu->name));
        for (size_t i = 0; i < PL_COUNT(columns); i++) pl_grid_ms(&grid, gpu->time_ns[columns[i]]);
        pl_grid_ms(&grid, pl_gpu_idle_ns(gpu));
        pl_grid_put(&grid, "%.0f%%",
                    100.0 * (double)gpu->time_ns[PL_GPU_BUSY] /
                        (double)pl_max((uint64_t)gpu->time_ns[PL_GPU_WINDOW], 1));
    }
    pl_grid_print(page, &grid, "GPU time in ms; overlapped means during compute", 0);
}

static void put_work(struct pl_page *page, const struct pl_work *rows, const char *title,
                     size_t usual_rows) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Self ms|Total ms|Calls|<Type|<Name");
    size_t shown = pl_page_rows(page, arrlenu(rows), usual_rows);
    for (size_t i = 0; i < shown; i++) {
        pl_grid_ms(&grid, rows[i].kind == PL_KERNEL ? PL_NONE : rows[i].self_ns);
        pl_grid_ms(&grid, rows[i].total_ns);
        pl_grid_count(&grid, rows[i].count);
        pl_grid_put(&grid, "%s", pl_text(page->model, rows[i].type));
        pl_grid_put(&grid, "%s", pl_text(page->model, rows[i].name));
    }
    pl_grid_print(page, &grid, title, arrlenu(rows) - shown);
}

void pl_text_work(struct pl_page *page, const struct pl_report *report) {
    const struct pl_rankings *rankings = &report->rankings;
    put_gpus(page);
    put_work(page, rankings->work[PL_KERNEL], "Kernels", USUAL_ROWS);
    put_work(page, rankings->work[PL_OPERATOR], "Operators by self time", USUAL_ROWS);
    put_work(page, rankings->operators_by_total, "Operators by total time", USUAL_ROWS);
    put_work(page, rankings->node_types, "Operator types", USUAL_ROWS);
    put_work(page, rankings->work[PL_NODE], "Nodes", USUAL_ROWS);
    put_work(page, rankings->work[PL_RUNTIME_CALL], "Runtime calls", FEW_ROWS);
    put_work(page, rankings->work[PL_ANNOTATION], "Named ranges", FEW_ROWS);
}
