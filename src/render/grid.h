// A table of text whose columns are as wide as their contents.
#pragma once

#include "render/page.h"

// Add the headings and then the cells, row by row. A column whose cells are all empty is left out.
struct pl_grid {
    char **cells;
    size_t width;
    bool *is_left;
};

// `headings` are parted by '|'. One that starts with '<' is aligned to the left.
void pl_grid_head(struct pl_grid *grid, const char *headings);
void pl_grid_put(struct pl_grid *grid, const char *format, ...) PL_PRINTF(2);
// Each of these leaves the cell empty for PL_NONE.
void pl_grid_count(struct pl_grid *grid, int64_t count);
void pl_grid_size(struct pl_grid *grid, int64_t bytes);
void pl_grid_ms(struct pl_grid *grid, int64_t time_ns);
void pl_grid_time(struct pl_grid *grid, int64_t time_ns);

// Prints the table, if it has rows, under `title` unless that is NULL, and empties it. `omitted`
// rows are owned up to.
void pl_grid_print(struct pl_page *page, struct pl_grid *grid, const char *title, size_t omitted);
