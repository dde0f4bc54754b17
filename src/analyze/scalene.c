#include "analyze/scalene.h"

#include "analyze/labels.h"
#include "analyze/native_modules.h"
#include "base/clock.h"
#include "base/sort.h"
#include "model/sites.h"

enum { MILLION = 1000000 };

struct making {
    const struct pl_report *report;
    const struct pl_model *model;
    struct pl_scalene_profile *profile;
    bool with_idle_lines;
    struct pl_map file_by_name, site_by_line, native_modules;
    struct pl_map number_by_line, leaking;
};

bool pl_report_has_code(const struct pl_report *report) {
    PL_EACH (line, report->profile.rows[PL_SCOPE_LINE]) {
        const struct pl_frame *frame = &report->model->frames[line->frame];
        if (frame->file || frame->module) return true;
    }
    return false;
}

static uint32_t file_of(const struct pl_frame *frame) { return frame->line ? frame->file : 0; }

static uint64_t line_key(const struct pl_model *model, uint32_t frame) {
    return pl_scope_key(&model->frames[frame], PL_SCOPE_LINE);
}

static int64_t held_at_peak(const struct making *making, const struct pl_line *line) {
    uint32_t site = pl_map_get(&making->site_by_line, line_key(making->model, line->frame));
    return site == PL_ABSENT
               ? 0
               : (int64_t)making->profile->device->peak.breakdown.sites[site].resident_bytes;
}

// Scalene draws beside a line what the whole job held whenever that line's memory changed.
static struct pl_point *footprints_of(const struct making *making, const struct pl_line *line) {
    struct pl_point *samples = NULL;
    PL_APPEND(samples, line->footprints, arrlenu(line->footprints));
    const struct pl_device_report *device = making->profile->device;
    if (!device || !arrlen(device->timeline)) return samples;
    const struct pl_point *reading = device->timeline;
    PL_EACH (point, line->timeline) {
        while (reading < &arrlast(device->timeline) && reading->time_ns < point->time_ns) reading++;
        uint64_t bytes = pl_min(pl_max(reading->bytes, point->bytes), device->peak.breakdown.bytes);
        arrput(samples, ((struct pl_point){point->time_ns, bytes}));
    }
    return samples;
}

static double utilization_of(const struct pl_report *report, const struct pl_line *line) {
    int64_t stated_ppm = line->figures[PL_LINE_UTILIZATION_PPM];
    return stated_ppm == PL_NONE
               ? pl_fraction(pl_line_cores_ppm(line), (int64_t)report->run.cores * MILLION)
               : pl_fraction(stated_ppm, MILLION);
}

static struct pl_scalene_figures figures_of(const struct making *making,
                                            const struct pl_line *line) {
    const struct pl_report *report = making->report;
    const int64_t *figures = line->figures, whole_ns = making->profile->whole_ns;
    // Scalene's system time is all that is not the program's own, waits included.
    int64_t other_ns = pl_higher(pl_line_busy_ns(making->model, line), 0) -
                       pl_higher(figures[PL_LINE_PYTHON_NS], 0) -
                       pl_higher(figures[PL_LINE_NATIVE_NS], 0);
    int64_t peak_bytes = figures[PL_LINE_PEAK_BYTES] == PL_NONE ? held_at_peak(making, line)
                                                                : figures[PL_LINE_PEAK_BYTES];
    return (struct pl_scalene_figures){
        .python_percent = 100 * pl_fraction(figures[PL_LINE_PYTHON_NS], whole_ns),
        .native_percent = 100 * pl_fraction(figures[PL_LINE_NATIVE_NS], whole_ns),
        .system_percent = 100 * pl_fraction(other_ns, whole_ns),
        .core_utilization = utilization_of(report, line),
        .malloc_mb = pl_mebibytes(figures[PL_LINE_ALLOCATED_BYTES]),
        .peak_mb = pl_mebibytes(peak_bytes),
        .average_mb = pl_mebibytes(pl_lower(figures[PL_LINE_AVERAGE_BYTES], peak_bytes)),
        .copy_mb_s = pl_mebibytes(
            pl_ratio(figures[PL_LINE_COPIED_BYTES], PL_SECOND, report->run.duration_ns)),
        .usage_fraction = pl_fraction(figures[PL_LINE_ALLOCATED_BYTES],
                                      report->profile.total.figures[PL_LINE_ALLOCATED_BYTES]),
        .python_fraction =
            pl_fraction(figures[PL_LINE_OBJECT_BYTES], figures[PL_LINE_ALLOCATED_BYTES]),
        .gpu_percent = 100 * pl_fraction(figures[PL_LINE_GPU_PERCENT], 100),
        .gpu_peak_mb = pl_mebibytes(figures[PL_LINE_GPU_PEAK_BYTES]),
        .gpu_average_mb = pl_mebibytes(
            pl_lower(figures[PL_LINE_GPU_AVERAGE_BYTES], figures[PL_LINE_GPU_PEAK_BYTES])),
        .mallocs = (uint64_t)pl_higher(figures[PL_LINE_ALLOCATIONS], 0),
        .samples = footprints_of(making, line)};
}

static struct pl_scalene_row row_of(const struct making *making, const struct pl_line *line,
                                    uint32_t number, char *text) {
    return (struct pl_scalene_row){number, text, line, pl_surroundings_none(number),
                                   figures_of(making, line)};
}

static void add_line(struct making *making, const struct pl_line *line) {
    const struct pl_model *model = making->model;
    struct pl_scalene_profile *profile = making->profile;
    const struct pl_frame *frame = &model->frames[line->frame];
    uint32_t position = pl_map_get(&making->file_by_name, file_of(frame));
    if (position >= arrlenu(profile->files)) {
        pl_map_put(&making->file_by_name, file_of(frame),
                   position = (uint32_t)arrlen(profile->files));
        arrput(profile->files, (struct pl_scalene_file){file_of(frame)});
    }
    struct pl_scalene_file *file = &profile->files[position];
    struct pl_scalene_row row = file->name ? row_of(making, line, frame->line,
                                                    pl_format("%s", pl_text(model, line->source)))
                                           : row_of(making, line, (uint32_t)arrlen(file->lines) + 1,
                                                    pl_label_place(model, line->frame));
    pl_map_put(&making->number_by_line, pl_mix(line_key(model, line->frame), file->name),
               row.number);
    arrput(file->lines, row);
    file->time_percent += 100 * pl_fraction(pl_line_busy_ns(model, line), profile->whole_ns);
    if (!file->name && frame->module) profile->native_mb += row.figures.malloc_mb;
    profile->peak_python_fraction +=
        row.figures.python_fraction *
        pl_fraction(held_at_peak(making, line), (int64_t)(profile->peak_mb * PL_MIB));
    profile->has_gpu |= line->figures[PL_LINE_GPU_PERCENT] != PL_NONE ||
                        line->figures[PL_LINE_GPU_PEAK_BYTES] != PL_NONE;
}

static struct pl_scalene_file *find_file(const struct making *making, uint32_t name) {
    uint32_t position = pl_map_get(&making->file_by_name, name);
    return position < arrlenu(making->profile->files) ? &making->profile->files[position] : NULL;
}

static void add_function(const struct making *making, const struct pl_line *function) {
    const struct pl_frame *frame = &making->model->frames[function->frame];
    struct pl_scalene_file *file = file_of(frame) ? find_file(making, frame->file) : NULL;
    const char *name = pl_text(making->model, frame->function);
    if (file && *name && strcmp(name, "<module>") != 0)
        arrput(file->functions, row_of(making, function, frame->line, pl_format("%s", name)));
}

// A line that leaks on two devices is listed once, with the faster leak.
static void add_leak(struct making *making, const struct pl_leak *leak) {
    const struct pl_model *model = making->model;
    const struct pl_frame *frame = &model->frames[leak->frame];
    struct pl_scalene_file *file = find_file(making, file_of(frame));
    if (!file) return;
    uint32_t number =
        pl_map_get(&making->number_by_line, pl_mix(line_key(model, leak->frame), file->name));
    if (number == PL_ABSENT) number = file->name ? frame->line : 0;
    if (pl_map_get(&making->leaking, pl_pair(file->name, number)) != PL_ABSENT) return;
    pl_map_put(&making->leaking, pl_pair(file->name, number), 0);
    struct pl_scalene_leak found = {number, pl_fraction(leak->likelihood_ppm, MILLION),
                                    pl_mebibytes(leak->bytes_per_s)};
    if (number) arrput(file->leaks, found);
}

static void add_imports(const struct making *making, struct pl_scalene_file *file,
                        const struct pl_outline *outline) {
    const struct pl_stated *stated = &making->model->import.stated;
    PL_EACH (statement, outline->imports) {
        if (!stated->is_known && pl_import_is_native(&making->native_modules, statement))
            arrput(file->imports, pl_format("%s", statement->text));
    }
}

static bool comes_earlier(const void *a, const void *b) {
    return ((const struct pl_scalene_row *)a)->number < ((const struct pl_scalene_row *)b)->number;
}

static void add_idle_lines(struct pl_scalene_file *file, size_t count) {
    PL_AUTO_FREE bool *is_active = pl_zalloc(count + 1, sizeof *is_active);
    PL_EACH (row, file->lines) is_active[row->number <= count ? row->number : 0] = true;
    for (uint32_t number = 1; number <= count; number++) {
        struct pl_scalene_row idle = {number, .around = pl_surroundings_none(number)};
        if (!is_active[number]) arrput(file->lines, idle);
    }
}

// As in `Model.forward`. The interpreter's own name for a method has no class in it.
static void name_methods(struct pl_scalene_row *functions, const struct pl_outline *outline) {
    PL_EACH (row, functions) {
        if (row->number > arrlenu(outline->lines) || strpbrk(row->text, ".<")) continue;
        struct pl_source_line class = outline->lines[row->number - 1].class;
        if (!class.start) continue;
        PL_AUTO_FREE char *method = row->text;
        row->text = pl_format("%.*s.%s", class.length, class.start, method);
    }
}

static void add_source(const struct making *making, struct pl_scalene_file *file) {
    const struct pl_model *model = making->model;
    const struct pl_source_line *texts = pl_source_lines(model, file->name);
    bool is_python = model->frames[file->lines->line->frame].flags & PL_FRAME_PYTHON;
    PL_CLEANUP(pl_outline_deinit)
    struct pl_outline outline = pl_outline_make(is_python ? texts : NULL);
    add_imports(making, file, &outline);
    name_methods(file->functions, &outline);
    if (making->with_idle_lines) add_idle_lines(file, arrlenu(texts));
    PL_EACH (row, file->lines) {
        size_t index = row->number - 1;
        if (index >= arrlenu(texts)) continue;
        free(row->text);
        row->text = pl_format("%.*s", texts[index].length, texts[index].start);
        if (index >= arrlenu(outline.lines)) continue;
        // The viewer finds a region's lines by position, and fails if some are left out.
        struct pl_line_range region = row->around.region;
        row->around = outline.lines[index];
        if (!making->with_idle_lines) row->around.region = region;
    }
    PL_SORT_STABLY(file->lines, comes_earlier);
    PL_SORT_STABLY(file->functions, comes_earlier);
}

// The part of all that the footprint rose by which was still held when the job's work ended.
static double growth_percent_of(const struct pl_point *timeline, const struct pl_run *run) {
    uint64_t level = 0, risen = 0;
    PL_EACH (point, timeline) {
        if (run->worked_ns && point->time_ns > run->worked_ns) break;
        risen += pl_excess(point->bytes, level);
        level = point->bytes;
    }
    return 100 * pl_fraction((int64_t)level, (int64_t)risen);
}

// The host's, or else that of the device with the highest peak.
static const struct pl_device_report *choose_device(const struct pl_report *report) {
    const struct pl_device_report *chosen = NULL;
    PL_EACH (device, report->devices) {
        uint64_t bytes = device->peak.breakdown.bytes;
        if (bytes && !pl_device_is_gpu(report->model, device->row)) return device;
        if (bytes > (chosen ? chosen->peak.breakdown.bytes : 0)) chosen = device;
    }
    return chosen;
}

static void add_footprint(struct making *making) {
    const struct pl_model *model = making->model;
    struct pl_scalene_profile *profile = making->profile;
    const struct pl_device_report *device = profile->device = choose_device(making->report);
    if (!device) return;
    const struct pl_site *sites = device->peak.breakdown.sites;
    for (uint32_t i = 0; i < arrlenu(sites); i++)
        pl_map_put(&making->site_by_line, line_key(model, sites[i].frame), i);
    uint32_t frame = device->peak_frame || !sites ? device->peak_frame : sites->frame;
    profile->peak_frame = file_of(&model->frames[frame]) ? frame : 0;
    profile->peak_mb = pl_mebibytes((int64_t)device->peak.breakdown.bytes);
    profile->growth_percent = growth_percent_of(device->timeline, &making->report->run);
    struct pl_series series = {0};
    PL_EACH (point, device->timeline) {
        if (!model->import.is_untimed) pl_series_add(&series, *point, PL_SPARKLINE_POINTS);
    }
    profile->samples = series.points;
}

static void add_stacks(const struct making *making) {
    const struct pl_model *model = making->model;
    const struct pl_profile *measured = &making->report->profile;
    making->profile->stacks = pl_own_stacks_make(model, measured->stacks, false);
    PL_AUTO_ARRAY struct pl_weighted_stack *running = NULL;
    PL_EACH (stack, measured->stacks) {
        if (stack->weights[PL_WEIGHT_CPU]) arrput(running, *stack);
    }
    making->profile->combined_stacks = pl_own_stacks_make(model, running, true);
    PL_AUTO_ARRAY struct pl_weighted_stack *allocating = NULL;
    PL_EACH (holding, model->holdings) {
        struct pl_weighted_stack stack = {holding->stack, {holding->allocated_bytes}};
        if (holding->allocated_bytes) arrput(allocating, stack);
    }
    making->profile->memory_stacks = pl_own_stacks_make(model, allocating, false);
}

static bool takes_longer(const void *a, const void *b) {
    return ((const struct pl_scalene_file *)a)->time_percent >
           ((const struct pl_scalene_file *)b)->time_percent;
}

struct pl_scalene_profile pl_scalene_profile_make(const struct pl_report *report,
                                                  bool with_idle_lines) {
    const struct pl_model *model = report->model;
    const struct pl_profile *measured = &report->profile;
    struct pl_scalene_profile profile = {
        .invocation = pl_invocation_make(model, &report->run),
        // Shares may not exceed 100%, though threads and processes together outlast the run.
        .whole_ns = pl_higher(report->run.duration_ns, measured->busy_ns),
        .allocations = (uint64_t)pl_higher(measured->total.figures[PL_LINE_ALLOCATIONS], 0)};
    struct making making = {report, model, &profile, with_idle_lines,
                            .native_modules = pl_native_modules_find(model)};
    add_footprint(&making);
    PL_EACH (line, measured->rows[PL_SCOPE_LINE]) add_line(&making, line);
    PL_EACH (function, measured->rows[PL_SCOPE_FUNCTION]) add_function(&making, function);
    PL_EACH (found, report->leaks) add_leak(&making, &found->leak);
    PL_EACH (statement, model->import.stated.imports) {
        struct pl_scalene_file *file = find_file(&making, statement->file);
        if (file) arrput(file->imports, pl_format("%s", pl_text(model, statement->text)));
    }
    PL_EACH (file, profile.files) add_source(&making, file);
    PL_SORT_STABLY(profile.files, takes_longer);
    add_stacks(&making);
    const struct pl_stated *stated = &model->import.stated;
    if (stated->is_known) {
        profile.allocations = (uint64_t)pl_higher(stated->allocations, 0);
        profile.growth_percent =
            stated->growth_ppm == PL_NONE ? 0 : (double)stated->growth_ppm / 1e4;
        profile.peak_python_fraction = pl_fraction(stated->peak_python_ppm, MILLION);
    }
    pl_map_deinit(&making.file_by_name);
    pl_map_deinit(&making.site_by_line);
    pl_map_deinit(&making.number_by_line);
    pl_map_deinit(&making.leaking);
    pl_map_deinit(&making.native_modules);
    return profile;
}

static void free_rows(struct pl_scalene_row *rows) {
    PL_EACH (row, rows) {
        free(row->text);
        arrfree(row->figures.samples);
    }
    arrfree(rows);
}

void pl_scalene_profile_deinit(struct pl_scalene_profile *profile) {
    PL_EACH (file, profile->files) {
        free_rows(file->lines);
        free_rows(file->functions);
        PL_EACH (statement, file->imports) free(*statement);
        arrfree(file->imports);
        arrfree(file->leaks);
    }
    arrfree(profile->files);
    arrfree(profile->samples);
    pl_own_stacks_free(profile->stacks);
    pl_own_stacks_free(profile->combined_stacks);
    pl_own_stacks_free(profile->memory_stacks);
    pl_invocation_deinit(&profile->invocation);
}
