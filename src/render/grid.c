#include "render/grid.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

enum { GAP = 2, WIDEST_INNER = 48 };

void pl_grid_head(struct pl_grid *grid, const char *headings) {
    for (bool more = true; more; grid->width++) {
        arrput(grid->is_left, *headings == '<');
        headings += *headings == '<';
        size_t length = strcspn(headings, "|");
        pl_grid_put(grid, "%.*s", (int)length, headings);
        more = headings[length];
        headings += length + 1;
    }
}

void pl_grid_put(struct pl_grid *grid, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t bytes = strlen(text) + 1;
    arrput(grid->cells, memcpy(pl_realloc(NULL, bytes), text, bytes));
}

void pl_grid_count(struct pl_grid *grid, int64_t count) {
    pl_grid_put(grid, count == PL_NONE ? "" : "%" PRId64, count);
}

void pl_grid_size(struct pl_grid *grid, int64_t bytes) {
    if (bytes == PL_NONE) pl_grid_put(grid, "%s", "");
    else
        pl_grid_put(grid, "%s%s", bytes < 0 ? "-" : "",
                    pl_size_text(bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes).text);
}

void pl_grid_ms(struct pl_grid *grid, int64_t time_ns) {
    pl_grid_put(grid, time_ns == PL_NONE ? "" : "%.3f", (double)time_ns / (double)PL_MS);
}

void pl_grid_time(struct pl_grid *grid, int64_t time_ns) {
    pl_grid_put(grid, "%s", time_ns == PL_NONE ? "" : pl_duration_text(time_ns).text);
}

static size_t *measure(const struct pl_grid *grid) {
    size_t *widths = pl_zalloc(grid->width, sizeof *widths), count = arrlenu(grid->cells);
    for (size_t i = count; i--;) {
        size_t *width = &widths[i % grid->width];
        if (i >= grid->width || *width)
            *width = pl_min(pl_max(*width, pl_text_columns(grid->cells[i])), WIDEST_INNER);
    }
    return widths;
}

// A name that is too wide pushes the rest of its row aside; only the line's end cuts it.
static void print_row(struct pl_page *page, const struct pl_grid *grid, char *const *cells,
                      const size_t *widths) {
    for (size_t i = 0, column = 0; i < grid->width; i++) {
        if (!widths[i]) continue;
        column += GAP;
        size_t indent = grid->is_left[i] ? 0 : pl_excess(widths[i], pl_text_columns(cells[i]));
        if (*cells[i]) pl_page_pad(page, pl_max(column + indent, page->column + GAP));
        pl_page_put(page, cells == grid->cells ? PL_FAINT : PL_PLAIN, "%s", cells[i]);
        column += widths[i];
    }
    pl_page_end_line(page);
}

void pl_grid_print(struct pl_page *page, struct pl_grid *grid, const char *title, size_t omitted) {
    if (arrlenu(grid->cells) > grid->width) {
        if (title) pl_page_heading(page, title);
        PL_AUTO_FREE size_t *widths = measure(grid);
        for (size_t i = 0; i < arrlenu(grid->cells); i += grid->width)
            print_row(page, grid, grid->cells + i, widths);
        if (omitted) {
            pl_page_put(page, PL_FAINT, "  %zu more", omitted);
            pl_page_end_line(page);
        }
    }
    PL_EACH (cell, grid->cells) free(*cell);
    arrfree(grid->cells);
    arrfree(grid->is_left);
    grid->width = 0;
}
