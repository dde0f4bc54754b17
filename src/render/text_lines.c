// Leaks, annotated source and functions, as text.
#include <inttypes.h>

#include "analyze/labels.h"
#include "analyze/timeline.h"
#include "base/clock.h"
#include "base/units.h"
#include "model/lines.h"
#include "model/source.h"
#include "render/grid.h"
#include "render/text_sections.h"
#include "render/text_tables.h"

enum { USUAL_ROWS = 10, SPARKLINE_COLUMNS = 10, TAB_COLUMNS = 4 };

// A terminal keeps room for the source by giving up the columns that tell the least.
static bool has_room(const struct pl_page *page, size_t columns) {
    return !page->options.columns || page->options.columns >= columns;
}

static void put_place(struct pl_page *page, struct pl_grid *grid, uint32_t row, const char *source,
                      enum pl_scope scope) {
    const struct pl_frame *frame = &page->model->frames[row];
    PL_AUTO_FREE char *place = pl_label_place(page->model, row);
    PL_AUTO_FREE char *stored = scope == PL_SCOPE_LINE ? pl_frame_source(page->model, frame) : NULL;
    pl_grid_put(grid, "%s", place);
    if (stored || *source) pl_grid_put(grid, "%s", stored ? stored : source);
    else
        pl_grid_put(grid, frame->file && frame->function ? "in %s" : "",
                    pl_text(page->model, frame->function));
}

#define FIGURE_HEADINGS                                                                            \
    "Time|Python|Native|System|Wait|Cores|Peak|<Held|Allocated|Blocks|Copied|GPU|GPU peak|GPU "    \
    "mean"

static int64_t shown_from(int64_t figure, int64_t least) {
    return figure < least ? PL_NONE : figure;
}

static void put_sparkline(const struct pl_report *report, struct pl_grid *grid,
                          const struct pl_point *timeline, int64_t peak_bytes) {
    uint64_t highs[SPARKLINE_COLUMNS];
    PL_AUTO_ARRAY struct pl_point *points = NULL;
    PL_APPEND(points, timeline, arrlenu(timeline));
    if (timeline)
        arrput(points, ((struct pl_point){report->run.duration_ns, arrlast(timeline).bytes}));
    pl_timeline_highs(points, report->run.duration_ns, highs, SPARKLINE_COLUMNS);
    PL_AUTO_FREE char *bars = pl_page_bars(highs, SPARKLINE_COLUMNS, (uint64_t)peak_bytes);
    pl_grid_put(grid, "%s", timeline ? bars : "");
}

static void put_figures(struct pl_page *page, const struct pl_report *report, struct pl_grid *grid,
                        const struct pl_line *line) {
    const int64_t *figures = line->figures, cores_ppm = pl_line_cores_ppm(line);
    bool is_split = has_room(page, 80);
    pl_grid_time(grid,
                 is_split ? PL_NONE : shown_from(pl_line_busy_ns(page->model, line), PL_MS / 2));
    for (size_t time = PL_LINE_PYTHON_NS; time <= PL_LINE_WAIT_NS; time++)
        pl_grid_time(grid, is_split ? shown_from(figures[time], PL_MS / 2) : PL_NONE);
    pl_grid_put(grid, cores_ppm > 1250000 && has_room(page, 130) ? "%.1f" : "",
                (double)cores_ppm / 1e6);
    pl_grid_size(grid, shown_from(figures[PL_LINE_PEAK_BYTES], 1));
    bool is_drawn = has_room(page, 110) && figures[PL_LINE_PEAK_BYTES] >= (int64_t)PL_MIB;
    put_sparkline(report, grid, is_drawn ? line->timeline : NULL, figures[PL_LINE_PEAK_BYTES]);
    bool only_allocates = figures[PL_LINE_PEAK_BYTES] == PL_NONE;
    pl_grid_size(grid, only_allocates || has_room(page, 90)
                           ? shown_from(figures[PL_LINE_ALLOCATED_BYTES], 1)
                           : PL_NONE);
    pl_grid_count(grid, only_allocates ? shown_from(figures[PL_LINE_ALLOCATIONS], 1) : PL_NONE);
    pl_grid_size(grid,
                 has_room(page, 120) ? shown_from(figures[PL_LINE_COPIED_BYTES], PL_MIB) : PL_NONE);
    pl_grid_time(grid, shown_from(figures[PL_LINE_GPU_NS], PL_MS / 2));
    pl_grid_size(grid, shown_from(figures[PL_LINE_GPU_PEAK_BYTES], 1));
    pl_grid_size(grid,
                 has_room(page, 150) ? shown_from(figures[PL_LINE_GPU_AVERAGE_BYTES], 1) : PL_NONE);
}

// Beside the user's own source, the rest is worth a row only if it matters.
static void put_ranking(struct pl_page *page, const struct pl_report *report, enum pl_scope scope,
                        const char *title) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, FIGURE_HEADINGS "|<Line|<");
    size_t shown = 0, omitted = 0;
    bool is_choosy = report->excerpts && !page->options.top && !page->options.all_lines;
    PL_EACH (line, report->profile.rows[scope]) {
        bool is_excerpted = report->excerpts && pl_line_is_excerpted(page->model, line);
        if (is_excerpted && scope == PL_SCOPE_LINE) continue;
        if (shown == pl_page_rows(page, SIZE_MAX, USUAL_ROWS) ||
            (is_choosy && !is_excerpted &&
             pl_line_is_slight(page->model, &report->profile, line))) {
            omitted++;
            continue;
        }
        put_figures(page, report, &grid, line);
        put_place(page, &grid, line->frame, pl_line_source(page->model, line), scope);
        shown++;
    }
    pl_grid_print(page, &grid, title, omitted);
}

static void put_numbered(struct pl_grid *grid, uint32_t number, struct pl_source_line text) {
    int tabs = 0;
    while (tabs < text.length && text.start[tabs] == '\t') tabs++;
    pl_grid_put(grid, "%" PRIu32, number);
    pl_grid_put(grid, "%*s%.*s", tabs * TAB_COLUMNS, "", text.length - tabs, text.start + tabs);
}

static void put_excerpt(struct pl_page *page, const struct pl_report *report,
                        const struct pl_excerpt *excerpt) {
    const struct pl_model *model = page->model;
    const struct pl_source_line *texts = pl_source_lines(model, excerpt->file);
    const struct pl_line idle = pl_line_unknown(0);
    struct pl_grid grid = {0};
    pl_grid_head(&grid, FIGURE_HEADINGS "|Line|<");
    uint32_t next = 1;
    size_t omitted = 0;
    for (size_t i = 0, count = arrlenu(excerpt->lines); i <= count; i++) {
        const struct pl_line *line = i < count ? excerpt->lines[i] : NULL;
        uint32_t number = line ? model->frames[line->frame].line : UINT32_MAX;
        for (; page->options.all_lines && next < number && next <= arrlenu(texts); next++) {
            put_figures(page, report, &grid, &idle);
            put_numbered(&grid, next, texts[next - 1]);
        }
        if (!line) break;
        next = number + 1;
        if (!page->options.all_lines && (size_t)(line - report->profile.rows[PL_SCOPE_LINE]) >=
                                            pl_page_rows(page, SIZE_MAX, SIZE_MAX)) {
            omitted++;
            continue;
        }
        const char *own = pl_text(model, line->source);
        put_figures(page, report, &grid, line);
        put_numbered(&grid, number,
                     number - 1 < arrlenu(texts) ? texts[number - 1]
                                                 : (struct pl_source_line){own, (int)strlen(own)});
    }
    PL_AUTO_FREE char *time = pl_format(excerpt->time_ppm < 0 ? "" : "%.1f%% of the time",
                                        (double)excerpt->time_ppm / 1e4);
    PL_AUTO_FREE char *memory =
        pl_format(excerpt->allocated_ppm < 0 ? "" : "%s%.1f%% of the allocation", *time ? ", " : "",
                  (double)excerpt->allocated_ppm / 1e4);
    PL_AUTO_FREE char *title =
        pl_format("%s: %s%s", pl_label_path(model, excerpt->file), time, memory);
    pl_grid_print(page, &grid, title, omitted);
}

static void put_excerpts(struct pl_page *page, const struct pl_report *report) {
    PL_AUTO_ARRAY char *folded = NULL;
    size_t folded_count = 0;
    PL_EACH (excerpt, report->excerpts) {
        if (!excerpt->is_slight || page->options.all_lines) put_excerpt(page, report, excerpt);
        else if (folded_count++ < USUAL_ROWS) {
            PL_AUTO_FREE char *item =
                pl_format("%s %s", folded ? "," : ":", pl_label_path(page->model, excerpt->file));
            PL_APPEND(folded, item, strlen(item));
        }
    }
    if (!folded) return;
    PL_AUTO_FREE char *text =
        pl_format("%zu file%s under 1%% of the time and memory%.*s%s", folded_count,
                  folded_count == 1 ? "" : "s", (int)arrlen(folded), folded,
                  folded_count > USUAL_ROWS ? ", …" : "");
    pl_page_end_line(page);
    pl_page_wrap(page, PL_FAINT, 0, text);
}

static void put_leaks(struct pl_page *page, const struct pl_leak_report *leaks) {
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Per second|Per step|Grew by|Limit in|Likelihood|<Judged by|<Line|<");
    size_t shown = pl_page_rows(page, arrlenu(leaks), USUAL_ROWS);
    for (size_t i = 0; i < shown; i++) {
        const struct pl_leak *leak = &leaks[i].leak;
        pl_grid_size(&grid, leak->bytes_per_s);
        pl_grid_size(&grid, leaks[i].bytes_per_step);
        pl_grid_size(&grid, leaks[i].growth_bytes);
        pl_grid_time(&grid, leaks[i].until_limit_ns);
        pl_grid_put(&grid, leak->likelihood_ppm < 0 ? "" : "%.0f%%",
                    (double)leak->likelihood_ppm / 1e4);
        pl_grid_put(&grid, "%s", pl_text(page->model, leak->judge));
        put_place(page, &grid, leak->frame, "", PL_SCOPE_LINE);
    }
    pl_grid_print(page, &grid, "Leaks", arrlenu(leaks) - shown);
}

void pl_text_time(struct pl_page *page, const struct pl_report *report) {
    const struct pl_profile *profile = &report->profile;
    int64_t cpu_ns = pl_line_cpu_ns(&profile->total);
    if (cpu_ns <= 0 || report->run.lacks_timers) return;
    const int64_t *figures = profile->total.figures;
    double percent = 100 / (double)cpu_ns;
    pl_page_put(page, PL_BOLD, "CPU %s", pl_duration_text(cpu_ns).text);
    pl_page_put(page, PL_PLAIN, ": %.0f%% Python, %.0f%% native, %.0f%% system.",
                percent * (double)figures[PL_LINE_PYTHON_NS],
                percent * (double)figures[PL_LINE_NATIVE_NS],
                percent * (double)figures[PL_LINE_SYSTEM_NS]);
    if (figures[PL_LINE_GPU_NS] > 0)
        pl_page_put(page, PL_BOLD, " GPU %s.", pl_duration_text(figures[PL_LINE_GPU_NS]).text);
    uint32_t busiest = profile->rows[PL_SCOPE_LINE]->frame;
    PL_AUTO_FREE char *place = pl_label_place(page->model, busiest);
    if (page->model->frames[busiest].line) pl_page_put(page, PL_PLAIN, " Slowest: %s.", place);
    pl_page_end_line(page);
}

void pl_text_lines(struct pl_page *page, const struct pl_report *report) {
    const struct pl_profile *profile = &report->profile;
    put_leaks(page, report->leaks);
    if (profile->calls) pl_text_time_tree(page, report);
    put_excerpts(page, report);
    const char *title = pl_line_cpu_ns(&profile->total) == PL_NONE
                            ? "Allocated over the whole run, whether or not it was freed"
                            : "Lines";
    put_ranking(page, report, PL_SCOPE_LINE, report->excerpts ? "Outside your code" : title);
    put_ranking(page, report, PL_SCOPE_FUNCTION, "Functions");
}
