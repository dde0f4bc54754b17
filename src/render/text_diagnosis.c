// Chunks, checkpoints, jumps and spikes, as text.
#include "analyze/labels.h"
#include "base/sort.h"
#include "base/text.h"
#include "model/source.h"
#include "render/grid.h"
#include "render/text_sections.h"

enum { USUAL_ROWS = 30, USUAL_SPIKES = 10 };

static int64_t known_time(const struct pl_page *page, int64_t time_ns) {
    return page->model->import.is_untimed ? PL_NONE : time_ns;
}

// A list that follows time is shortened in its middle: a crash is explained by how it ends.
// Returns the row to show `place`th, after putting a line for the gap if that comes first.
static size_t row_at(struct pl_grid *grid, size_t place, size_t shown, size_t count) {
    if (place < shown / 3) return place;
    if (place == shown / 3 && shown < count) {
        for (size_t column = 1; column < grid->width; column++) pl_grid_put(grid, "%s", "");
        pl_grid_put(grid, "(%zu more)", count - shown);
    }
    return place + count - shown;
}

static void put_chunks(struct pl_page *page) {
    const struct pl_model *model = page->model;
    if (!model->import.is_rss_log) return;
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "From|To|Samples|Start RAM|End RAM|Growth|Peak RAM|<File");
    size_t shown = pl_page_rows(page, arrlenu(model->inputs), USUAL_ROWS);
    for (size_t place = 0; place < shown; place++) {
        const struct pl_input *input =
            &model->inputs[row_at(&grid, place, shown, arrlenu(model->inputs))];
        const struct pl_chunk *chunk = &input->chunk;
        pl_grid_time(&grid, chunk->samples ? chunk->start_ns - model->import.epoch_ns : PL_NONE);
        pl_grid_time(&grid, chunk->samples ? chunk->end_ns - model->import.epoch_ns : PL_NONE);
        pl_grid_count(&grid, chunk->samples);
        const int64_t sizes[] = {chunk->start_bytes, chunk->end_bytes, pl_chunk_growth(chunk),
                                 chunk->peak_bytes};
        for (size_t i = 0; i < PL_COUNT(sizes); i++)
            pl_grid_size(&grid, chunk->samples ? sizes[i] : PL_NONE);
        pl_grid_put(&grid, "%s", pl_path_name(pl_text(model, input->path)));
    }
    pl_grid_print(page, &grid, "Files", 0);
}

static void put_checkpoints(struct pl_page *page, const struct pl_diagnosis *diagnosis) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "At|RAM|VRAM|<Checkpoint");
    size_t count = arrlenu(diagnosis->checkpoints), shown = pl_page_rows(page, count, USUAL_ROWS);
    for (size_t i = 0; i < shown; i++) {
        const struct pl_mark *mark = diagnosis->checkpoints[row_at(&grid, i, shown, count)];
        pl_grid_time(&grid, known_time(page, mark->time_ns));
        for (size_t side = 0; side < PL_SIDE_COUNT; side++)
            pl_grid_size(&grid, mark->levels[side].bytes);
        pl_grid_put(&grid, "%s", pl_text(page->model, mark->name));
    }
    pl_grid_print(page, &grid, "Checkpoints", 0);
}

static bool is_larger_jump(const void *a, const void *b) {
    return ((const struct pl_jump *)a)->growth_bytes > ((const struct pl_jump *)b)->growth_bytes;
}

static void put_jumps(struct pl_page *page, const struct pl_diagnosis *diagnosis) {
    PL_AUTO_ARRAY struct pl_jump *jumps = NULL;
    size_t count = arrlenu(diagnosis->jumps), shown = pl_page_rows(page, count, USUAL_ROWS);
    PL_APPEND(jumps, diagnosis->jumps, count);
    if (!jumps) return;
    if (shown < count) PL_SORT_STABLY(jumps, is_larger_jump);
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Growth|<From|<To");
    for (size_t i = 0; i < shown; i++) {
        const struct pl_jump *jump = &jumps[i];
        pl_grid_size(&grid, jump->growth_bytes);
        pl_grid_put(&grid, "%s", pl_text(page->model, jump->from->name));
        pl_grid_put(&grid, "%s", pl_text(page->model, jump->to->name));
    }
    pl_grid_print(page, &grid,
                  shown < count ? "Largest jumps between checkpoints" : "Jumps between checkpoints",
                  count - shown);
}

static void put_where(struct pl_page *page, struct pl_grid *grid, uint32_t checkpoint,
                      uint32_t frame) {
    PL_AUTO_FREE char *place = pl_label_place(page->model, frame);
    pl_grid_put(grid, "%s", pl_text(page->model, checkpoint));
    PL_AUTO_FREE char *source = pl_frame_source(page->model, &page->model->frames[frame]);
    pl_grid_put(grid, "%s", frame ? place : "");
    pl_grid_put(grid, "%s",
                source                          ? source
                : !frame && page->model->tracks ? "(in no single line)"
                                                : "");
}

static bool is_larger_spike(const void *a, const void *b) {
    return ((const struct pl_spike *)a)->rise->growth_bytes >
           ((const struct pl_spike *)b)->rise->growth_bytes;
}

static void put_spikes(struct pl_page *page, const struct pl_diagnosis *diagnosis) {
    PL_AUTO_ARRAY struct pl_spike *spikes = NULL;
    size_t count = arrlenu(diagnosis->spikes), shown = pl_page_rows(page, count, USUAL_SPIKES);
    PL_APPEND(spikes, diagnosis->spikes, count);
    if (!spikes) return;
    if (shown < count) PL_SORT_STABLY(spikes, is_larger_spike);
    struct pl_grid grid = {0};
    // A timeline of categories has no lines, and does not say which device it is of.
    bool has_categories = page->model->import.counts_no_blocks;
    const char *where = has_categories ? "<During|<Category|<" : "<During|<Line|<";
    pl_grid_head(&grid, has_categories ? "At|Growth|<Device|Level|" : "At|Growth|<Device|RAM|VRAM");
    pl_grid_head(&grid, where);
    for (size_t i = 0; i < shown; i++) {
        const struct pl_rise *rise = spikes[i].rise;
        int64_t own = (int64_t)rise->bytes,
                other = rise->other_name ? (int64_t)rise->other_bytes : PL_NONE;
        bool on_gpu = pl_device_is_gpu(page->model, rise->device);
        pl_grid_time(&grid, known_time(page, rise->time_ns));
        pl_grid_size(&grid, (int64_t)rise->growth_bytes);
        pl_grid_put(&grid, "%s", pl_text(page->model, page->model->devices[rise->device].name));
        pl_grid_size(&grid, on_gpu ? other : own);
        pl_grid_size(&grid, on_gpu ? own : other);
        put_where(page, &grid, rise->checkpoint, spikes[i].frame);
    }
    pl_grid_print(page, &grid, shown < count ? "Largest spikes" : "Spikes", count - shown);

    // It would only repeat a capture's list.
    if (page->model->tracks && shown == count && diagnosis->places && diagnosis->places->count == 1)
        return;
    pl_grid_head(&grid, "Spikes|Growth");
    pl_grid_head(&grid, where);
    PL_EACH (place, diagnosis->places) {
        if (page->options.top && (size_t)(place - diagnosis->places) == page->options.top) break;
        pl_grid_count(&grid, (int64_t)place->count);
        pl_grid_size(&grid, (int64_t)place->growth_bytes);
        put_where(page, &grid, place->checkpoint, place->frame);
    }
    pl_grid_print(page, &grid, "Places with the most spikes", 0);
}

void pl_text_diagnosis(struct pl_page *page, const struct pl_report *report) {
    put_chunks(page);
    put_checkpoints(page, &report->diagnosis);
    put_jumps(page, &report->diagnosis);
    put_spikes(page, &report->diagnosis);
}
