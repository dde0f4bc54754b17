#include "analyze/profile.h"

#include "analyze/activity.h"
#include "base/sort.h"
#include "model/lines.h"
#include "model/sites.h"
#include "model/tracks.h"

enum { MILLION = 1000000 };
// Sums of a damaged file's figures must not turn negative.
#define LARGEST_FIGURE (INT64_MAX / 8)

static int64_t figure_of(uint64_t amount) { return (int64_t)pl_min(amount, LARGEST_FIGURE); }

static int64_t add_known(int64_t a, int64_t b) {
    return a == PL_NONE || b == PL_NONE ? pl_higher(a, b) : figure_of((uint64_t)a + (uint64_t)b);
}

int64_t pl_ratio(int64_t part, uint64_t unit, int64_t whole) {
    return part < 0 || whole <= 0 ? PL_NONE
                                  : figure_of(pl_scale((uint64_t)part, unit, (uint64_t)whole));
}

int64_t pl_line_cpu_ns(const struct pl_line *line) {
    return add_known(add_known(line->figures[PL_LINE_PYTHON_NS], line->figures[PL_LINE_NATIVE_NS]),
                     line->figures[PL_LINE_SYSTEM_NS]);
}

int64_t pl_line_busy_ns(const struct pl_model *model, const struct pl_line *line) {
    bool is_users = model->frames[line->frame].flags & PL_FRAME_USER;
    return add_known(pl_line_cpu_ns(line), is_users ? line->figures[PL_LINE_WAIT_NS] : PL_NONE);
}

int64_t pl_line_cores_ppm(const struct pl_line *line) {
    return line->figures[PL_LINE_CORE_NS]
               ? pl_ratio(line->figures[PL_LINE_CORE_NS], MILLION, pl_line_cpu_ns(line))
               : PL_NONE;
}

int64_t pl_line_share_ppm(const struct pl_profile *profile, const struct pl_line *line,
                          enum pl_line_figure figure) {
    return pl_ratio(line->figures[figure], MILLION, profile->total.figures[figure]);
}

void pl_line_add(struct pl_line *sum, const struct pl_line *part) {
    for (size_t i = 0; i < PL_LINE_FIGURE_COUNT; i++)
        sum->figures[i] =
            (i < PL_LINE_PEAK_BYTES ? add_known : pl_higher)(sum->figures[i], part->figures[i]);
}

struct table {
    const struct pl_model *model;
    enum pl_scope scope;
    struct pl_line *rows;
    struct pl_map index;
};

static struct pl_line *row_for(struct table *table, uint32_t frame_row) {
    const struct pl_frame *frames = table->model->frames, *frame = &frames[frame_row];
    uint64_t key = pl_scope_key(frame, table->scope);
    uint32_t position = pl_map_get(&table->index, key);
    if (position >= arrlenu(table->rows)) {
        pl_map_put(&table->index, key, position = (uint32_t)arrlen(table->rows));
        arrput(table->rows, pl_line_unknown(frame_row));
    }
    struct pl_line *row = &table->rows[position];
    if (table->scope == PL_SCOPE_FUNCTION && frame->definition) row->frame = frame->definition;
    else if (frame->line < frames[row->frame].line) row->frame = frame_row;
    return row;
}

static bool describe_gpu_holding(const struct pl_model *model, const struct pl_holding *holding,
                                 struct pl_line *line) {
    uint32_t device = model->accounts[holding->account].device;
    // Pinned memory is in the host's columns already, as far as it is in the host's peak.
    if (!pl_device_is_gpu(model, device) || !arrlen(model->runs)) return false;
    int64_t *figures = line->figures;
    PL_EACH (card, model->cards) {
        if (card->device == device && card->is_timed)
            figures[PL_LINE_GPU_NS] = figure_of(holding->usage[PL_GPU_NS]);
    }
    figures[PL_LINE_GPU_PEAK_BYTES] = figure_of(holding->held.peak_bytes);
    figures[PL_LINE_GPU_AVERAGE_BYTES] =
        (int64_t)pl_held_average_bytes(&holding->held, model->runs->duration_ns);
    return holding->held.peak_bytes || holding->usage[PL_GPU_NS];
}

// False if it has nothing to show.
static bool describe_holding(const struct pl_model *model, const struct pl_holding *holding,
                             struct pl_line *line) {
    if (model->devices[model->accounts[holding->account].device].is_exact)
        return describe_gpu_holding(model, holding, line);
    int64_t *figures = line->figures;
    figures[PL_LINE_ALLOCATED_BYTES] = figure_of(holding->allocated_bytes);
    figures[PL_LINE_ALLOCATIONS] = figure_of(holding->allocated_count);
    bool is_active = holding->allocated_bytes || holding->held.peak_bytes;
    if (!arrlen(model->runs)) return is_active;
    for (size_t i = 0; model->runs->has_times && i < PL_GPU_NS; i++)
        is_active |= (figures[i] = figure_of(holding->usage[i])) > 0;
    for (size_t i = 0; model->runs->lacks_timers && i <= PL_SYSTEM_NS; i++)
        if (!figures[i]) figures[i] = PL_NONE;
    if (!model->tracks) return is_active;
    figures[PL_LINE_PEAK_BYTES] = figure_of(holding->held.peak_bytes);
    figures[PL_LINE_AVERAGE_BYTES] =
        (int64_t)pl_held_average_bytes(&holding->held, model->runs->duration_ns);
    return is_active;
}

static void add_stack(struct pl_profile *profile, struct pl_map *index,
                      const struct pl_holding *holding) {
    const uint64_t *usage = holding->usage;
    const uint64_t weights[PL_WEIGHTS] = {
        [PL_WEIGHT_CPU] = usage[PL_PYTHON_NS] + usage[PL_NATIVE_NS] + usage[PL_SYSTEM_NS],
        [PL_WEIGHT_WAIT] = usage[PL_WAIT_NS],
        [PL_WEIGHT_PYTHON] = usage[PL_PYTHON_NS],
        [PL_WEIGHT_NATIVE] = usage[PL_NATIVE_NS],
        [PL_WEIGHT_SYSTEM] = usage[PL_SYSTEM_NS]};
    if (!weights[PL_WEIGHT_CPU] && !weights[PL_WEIGHT_WAIT]) return;
    uint32_t position = pl_map_get(index, holding->stack);
    if (position >= arrlenu(profile->stacks)) {
        pl_map_put(index, holding->stack, position = (uint32_t)arrlen(profile->stacks));
        arrput(profile->stacks, (struct pl_weighted_stack){holding->stack});
    }
    for (size_t i = 0; i < PL_WEIGHTS; i++) profile->stacks[position].weights[i] += weights[i];
}

static bool takes_more_cpu(const void *left, const void *right) {
    const uint64_t *a = ((const struct pl_weighted_stack *)left)->weights,
                   *b = ((const struct pl_weighted_stack *)right)->weights;
    size_t deciding = a[PL_WEIGHT_CPU] == b[PL_WEIGHT_CPU] ? PL_WEIGHT_WAIT : PL_WEIGHT_CPU;
    return a[deciding] > b[deciding];
}

// A worker that waits for work does not make the line that forked it slow.
static void set_idling_apart(const struct pl_holding *holding, struct pl_line *part,
                             struct table *lines) {
    const struct pl_model *model = lines->model;
    bool may_idle = part->figures[PL_LINE_WAIT_NS] > 0 &&
                    model->accounts[holding->account].process != PL_ROOT_PROCESS;
    uint32_t frame = may_idle ? pl_activity_of_worker(model, holding->stack) : 0;
    if (!frame) return;
    struct pl_line idling = pl_line_unknown(0);
    for (size_t i = 0; i < PL_LINE_FIGURE_COUNT; i++)
        idling.figures[i] = pl_lower(part->figures[i], 0);
    idling.figures[PL_LINE_WAIT_NS] = part->figures[PL_LINE_WAIT_NS];
    part->figures[PL_LINE_WAIT_NS] = 0;
    pl_line_add(row_for(lines, frame), &idling);
}

static void gather(const struct pl_books *books, uint32_t process, struct pl_profile *profile,
                   struct table *lines) {
    const struct pl_model *model = books->model;
    PL_AUTO_MAP struct pl_map stack_index = {0};
    PL_EACH (holding, model->holdings) {
        struct pl_line part = pl_line_unknown(0);
        if ((process && model->accounts[holding->account].process != process) ||
            !describe_holding(model, holding, &part))
            continue;
        set_idling_apart(holding, &part, lines);
        pl_line_add(row_for(lines, books->sites[holding->stack]), &part);
        add_stack(profile, &stack_index, holding);
    }
    PL_SORT_STABLY(profile->stacks, takes_more_cpu);
}

// The largest stack of a line gives only a floor under its peak. All of them together give another
// at the moment when the books were balanced.
static void raise_to_balanced_peak(const struct pl_books *books, uint32_t process, uint32_t device,
                                   struct table *lines) {
    const struct pl_model *model = books->model;
    PL_AUTO_ARRAY uint32_t *accounts =
        model->tracks ? pl_books_accounts(books, device, process) : NULL;
    PL_CLEANUP(pl_breakdown_deinit)
    struct pl_breakdown peak =
        pl_breakdown_make(books, accounts, process ? PL_AT_OWN_PEAK : PL_AT_JOB_PEAK, 0);
    PL_EACH (site, peak.sites) {
        int64_t *bytes = &row_for(lines, site->frame)
                              ->figures[device ? PL_LINE_GPU_PEAK_BYTES : PL_LINE_PEAK_BYTES];
        *bytes = pl_higher(*bytes, figure_of(site->resident_bytes));
    }
}

static void add_history(struct table *table) {
    const struct pl_model *model = table->model;
    PL_EACH (line, table->rows) {
        const struct pl_track *track = pl_track_find(model, 0, line->frame, table->scope);
        if (!track || track->is_rough || !(track->history.points || track->latest.bytes)) continue;
        PL_AUTO_ARRAY struct pl_point *points = pl_track_points(track);
        struct pl_series series = {0};
        PL_EACH (point, points) {
            line->figures[PL_LINE_PEAK_BYTES] =
                pl_higher(line->figures[PL_LINE_PEAK_BYTES], figure_of(point->bytes));
            pl_series_add(&series, *point, PL_SPARKLINE_POINTS);
        }
        line->timeline = series.points;
    }
}

static uint64_t track_peak(const struct pl_track *track) {
    PL_AUTO_ARRAY struct pl_point *points =
        track && !track->is_rough ? pl_track_points(track) : NULL;
    uint64_t bytes = 0;
    PL_EACH (point, points) bytes = pl_max(bytes, point->bytes);
    return bytes;
}

// A row's peaks on several GPUs are added up, as its averages are. Its percentage is Scalene's: how
// busy a GPU was while the row ran.
static void finish_gpu_figures(struct table *table, bool has_tracks) {
    const struct pl_model *model = table->model;
    PL_EACH (line, table->rows) {
        int64_t *figures = line->figures;
        uint64_t peak_bytes = 0;
        PL_EACH (card, model->cards)
            peak_bytes += track_peak(pl_track_find(model, card->device, line->frame, table->scope));
        if (has_tracks && peak_bytes)
            figures[PL_LINE_GPU_PEAK_BYTES] =
                pl_higher(figures[PL_LINE_GPU_PEAK_BYTES], figure_of(peak_bytes));
        int64_t spent_ns = add_known(pl_line_cpu_ns(line), figures[PL_LINE_WAIT_NS]);
        figures[PL_LINE_GPU_PERCENT] =
            pl_lower(pl_ratio(figures[PL_LINE_GPU_NS], 100, spent_ns), 100);
    }
}

struct ranked {
    int64_t busy_ns;
    struct pl_line line;
};

static bool is_busier(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    if (a->busy_ns > 0 || b->busy_ns > 0) return a->busy_ns > b->busy_ns;
    return a->line.figures[PL_LINE_ALLOCATED_BYTES] > b->line.figures[PL_LINE_ALLOCATED_BYTES];
}

// Stably by time; lines that took none follow, by bytes allocated.
static void rank(const struct pl_model *model, struct pl_line *lines) {
    PL_AUTO_ARRAY struct ranked *order = NULL;
    PL_EACH (line, lines) arrput(order, ((struct ranked){pl_line_busy_ns(model, line), *line}));
    PL_SORT_STABLY(order, is_busier);
    for (size_t i = 0; i < arrlenu(order); i++) lines[i] = order[i].line;
}

static void group(struct table *table, const struct pl_line *lines) {
    PL_EACH (line, lines) {
        const struct pl_frame *frame = &table->model->frames[line->frame];
        if (frame->file || frame->module) pl_line_add(row_for(table, line->frame), line);
    }
}

struct pl_profile pl_profile_make(const struct pl_books *books, uint32_t process, bool with_tree) {
    const struct pl_model *model = books->model;
    struct pl_profile profile = {.total = pl_line_unknown(0)};
    struct table tables[PL_SCOPE_COUNT] = {
        {model, PL_SCOPE_LINE}, {model, PL_SCOPE_FUNCTION}, {model, PL_SCOPE_FILE}};
    struct table *lines = &tables[PL_SCOPE_LINE];
    gather(books, process, &profile, lines);
    raise_to_balanced_peak(books, process, 0, lines);
    PL_EACH (card, model->cards) raise_to_balanced_peak(books, process, card->device, lines);
    pl_lines_append_copies(&lines->rows, model->lines);
    pl_lines_append_copies(&tables[PL_SCOPE_FUNCTION].rows, model->functions);
    for (struct table *table = tables; table < tables + PL_SCOPE_COUNT; table++) {
        bool is_derived = table->scope == PL_SCOPE_FILE
                              ? !model->import.is_imported || model->lines
                              : table != lines && !model->import.is_imported;
        if (is_derived) group(table, lines->rows);
        if (!process) add_history(table);
        if (model->cards) finish_gpu_figures(table, !process);
        rank(model, table->rows);
        profile.rows[table->scope] = table->rows;
        pl_map_deinit(&table->index);
    }
    PL_EACH (line, lines->rows) {
        pl_line_add(&profile.total, line);
        profile.busy_ns = add_known(profile.busy_ns, pl_line_busy_ns(model, line));
    }
    if (arrlen(model->runs))
        profile.cores_ppm =
            pl_ratio(pl_line_cpu_ns(&profile.total), MILLION, model->runs->duration_ns);
    if (with_tree && profile.stacks) profile.calls = pl_call_tree_make(model, profile.stacks);
    return profile;
}

void pl_profile_deinit(struct pl_profile *profile) {
    for (size_t scope = 0; scope < PL_SCOPE_COUNT; scope++) pl_lines_free(profile->rows[scope]);
    arrfree(profile->stacks);
    arrfree(profile->calls);
}
