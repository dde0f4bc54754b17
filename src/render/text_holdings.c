// What libpeakline and other tools say was held: a plan, tags, children, old blocks and sizes.
#include "base/units.h"
#include "render/grid.h"
#include "render/text_sections.h"

enum { USUAL_ROWS = 10 };

static void put_plan(struct pl_page *page, const struct pl_plan_row *rows, const char *title) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Total|Used|Holes|Execution step|Training step|<Device");
    size_t shown = pl_page_rows(page, arrlenu(rows), USUAL_ROWS);
    for (size_t i = 0; i < shown; i++) {
        pl_grid_size(&grid, rows[i].total_bytes);
        pl_grid_size(&grid, rows[i].used_bytes);
        pl_grid_size(&grid, rows[i].free_bytes);
        pl_grid_count(&grid, rows[i].execution_step);
        pl_grid_count(&grid, rows[i].training_step);
        pl_grid_put(&grid, "%s", pl_text(page->model, page->model->devices[rows[i].device].name));
    }
    pl_grid_print(page, &grid, title, arrlenu(rows) - shown);
}

static void put_subtotals(struct pl_page *page, const struct pl_subtotal *rows,
                          const char *headings, const char *title) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, headings);
    size_t shown = pl_page_rows(page, arrlenu(rows), USUAL_ROWS);
    for (size_t i = 0; i < shown; i++) {
        if (rows->has_peaks) {
            pl_grid_size(&grid, rows[i].at_peak_bytes);
            pl_grid_size(&grid, rows[i].most_bytes);
        }
        pl_grid_size(&grid, rows[i].bytes);
        pl_grid_put(&grid, "%s", pl_text(page->model, rows[i].name));
    }
    pl_grid_print(page, &grid, title, arrlenu(rows) - shown);
}

static void put_pools(struct pl_page *page, const struct pl_subtotal *rows, const char *heading,
                      const char *noun) {
    bool has_peaks = rows && rows->has_peaks;
    PL_AUTO_FREE char *headings =
        pl_format("%s|<%s", has_peaks ? "At their peak|Most|At the end" : "Held", heading);
    PL_AUTO_FREE char *title =
        pl_format(has_peaks ? "Tracked blocks by %s" : "Held at the end, by %s", noun);
    put_subtotals(page, rows, headings, title);
}

static void put_old_blocks(struct pl_page *page, const struct pl_old_block *blocks) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Size|Age|<Device|<Tag");
    size_t shown = pl_page_rows(page, arrlenu(blocks), USUAL_ROWS);
    for (size_t i = 0; i < shown; i++) {
        pl_grid_size(&grid, blocks[i].bytes);
        pl_grid_time(&grid, blocks[i].age_ns);
        pl_grid_put(&grid, "%s", pl_text(page->model, blocks[i].device));
        pl_grid_put(&grid, "%s", pl_text(page->model, blocks[i].tag));
    }
    pl_grid_print(page, &grid, "Old blocks (not always leaks: weights are old too)",
                  arrlenu(blocks) - shown);
}

void pl_text_patterns(struct pl_page *page, const struct pl_report *report) {
    const struct pl_patterns *patterns = page->model->patterns;
    if (!patterns || report->question.pid) return;
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Blocks|<Size");
    for (size_t i = 0; i < PL_SIZE_BUCKETS; i++) {
        if (!patterns->buckets[i]) continue;
        bool is_last = i + 1 == PL_SIZE_BUCKETS;
        pl_grid_count(&grid, patterns->buckets[i]);
        pl_grid_put(&grid, "%s %s", is_last ? "over" : "up to",
                    pl_size_text(pl_size_bucket_bounds[i - is_last]).text);
    }
    pl_grid_print(page, &grid, "Sizes of allocations", 0);
    pl_grid_head(&grid, "Mean|Median|Most common");
    pl_grid_size(&grid, patterns->mean_bytes);
    pl_grid_size(&grid, patterns->median_bytes);
    pl_grid_size(&grid, patterns->common->count ? patterns->common->bytes : PL_NONE);
    pl_grid_print(page, &grid, NULL, 0);
}

void pl_text_holdings(struct pl_page *page, const struct pl_report *report) {
    const struct pl_rankings *rankings = &report->rankings;
    put_plan(page, rankings->plan, "Largest execution steps");
    if (arrlen(rankings->training_steps) > 1)
        put_plan(page, rankings->training_steps, "Peak of each training step");
    put_pools(page, rankings->subtotals[PL_BY_TAG], "Tag", "tag");
    put_pools(page, rankings->subtotals[PL_BY_DEVICE], "Device", "device");
    put_subtotals(page, rankings->subtotals[PL_BY_CHILD], "Peak|<Child", "Child processes");
    put_old_blocks(page, rankings->old_blocks);
}
