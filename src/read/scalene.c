// Scalene's JSON profile.

#include "base/clock.h"
#include "model/lines.h"
#include "model/source.h"
#include "read/formats.h"
#include "read/scalene_row.h"

enum { MILLION = 1000000 };

struct profile {
    struct pl_reading *reading;
    struct pl_model *model;
    struct pl_scan scan;
    struct pl_listed_row *lines, *functions;
    int64_t elapsed_ns, peak_bytes, peak_line;
    uint32_t peak_file, device, judge;
    bool has_gpu;
};

bool pl_sniff_scalene(const struct pl_stream *head) {
    static const char *const keys[] = {"files", "elapsed_time_sec", "max_footprint_mb"};
    const char *values[PL_COUNT(keys)];
    pl_lex_members(pl_lex_space(head->at), keys, PL_COUNT(keys), values);
    return (values[0] && *values[0] == '{') + !!values[1] + !!values[2] >= 2;
}

static void read_leak(struct profile *profile, uint32_t file, int64_t line) {
    struct pl_model *model = profile->model;
    struct pl_leak leak = {pl_reading_frame(model, pl_text(model, file), line, NULL), 0, PL_NONE,
                           PL_NONE};
    PL_SCAN_MEMBERS (key, &profile->scan) {
        if (!strcmp(key, "likelihood"))
            leak.likelihood_ppm = pl_scan_figure(&profile->scan, MILLION);
        else if (!strcmp(key, "velocity_mb_s"))
            leak.bytes_per_s = pl_scan_figure(&profile->scan, PL_MIB);
        else pl_scan_skip(&profile->scan);
    }
    if (!profile->scan.fault) arrput(model->leaks, leak);
}

static void keep_if_active(struct pl_listed_row **rows, struct pl_listed_row row) {
    if (row.is_active) arrput(*rows, row);
    else pl_line_deinit(&row.line);
}

// A file that lists every line from the first gives its source.
static void read_lines(struct profile *profile, uint32_t file) {
    struct pl_model *model = profile->model;
    PL_AUTO_ARRAY char *source = NULL;
    int64_t count = 0;
    bool is_whole = true;
    PL_SCAN_ITEMS (&profile->scan) {
        PL_AUTO_ARRAY char *text = NULL;
        struct pl_listed_row row = pl_scalene_row_read(&profile->scan, model, file, false, &text);
        keep_if_active(&profile->lines, row);
        profile->reading->input->events += !profile->scan.fault;
        if (!(is_whole &= row.number == ++count && arrlenu(source) < PL_LARGEST_SOURCE_BYTES))
            continue;
        PL_APPEND(source, text, strlen(text));
        arrput(source, '\n');
    }
    if (!is_whole || !count) return;
    arrput(source, 0);
    struct pl_source whole = {file, pl_model_text(model, source)};
    arrput(model->sources, whole);
}

static void read_file(struct profile *profile, uint32_t file) {
    struct pl_model *model = profile->model;
    struct pl_scan *scan = &profile->scan;
    PL_SCAN_MEMBERS (key, scan) {
        if (!strcmp(key, "lines")) read_lines(profile, file);
        else if (!strcmp(key, "functions")) {
            PL_SCAN_ITEMS (scan) {
                PL_AUTO_ARRAY char *name = NULL;
                keep_if_active(&profile->functions,
                               pl_scalene_row_read(scan, model, file, true, &name));
            }
        } else if (!strcmp(key, "leaks")) {
            PL_SCAN_MEMBERS (line, scan) read_leak(profile, file, strtoll(line, NULL, 10));
        } else if (!strcmp(key, "imports")) {
            PL_SCAN_ITEMS (scan) {
                struct pl_source statement = {file, pl_model_text(model, pl_scan_text(scan))};
                arrput(model->import.stated.imports, statement);
            }
        } else pl_scan_skip(scan);
    }
}

// What an export of peakline's adds.
static void read_extras(struct profile *profile) {
    struct pl_model *model = profile->model;
    struct pl_scan *scan = &profile->scan;
    PL_SCAN_MEMBERS (key, scan) {
        if (!strcmp(key, "elapsed_ns"))
            model->runs->duration_ns = pl_higher(pl_scan_figure(scan, 1), 0);
        else if (!strcmp(key, "device")) profile->device = pl_model_text(model, pl_scan_text(scan));
        else if (!strcmp(key, "leaks_judged_by"))
            profile->judge = pl_model_text(model, pl_scan_text(scan));
        else if (!strcmp(key, "cores"))
            model->runs->cores = (uint32_t)pl_higher(pl_scan_figure(scan, 1), 0);
        else pl_scan_skip(scan);
    }
}

static void read_member(struct profile *profile, const char *key) {
    struct pl_model *model = profile->model;
    struct pl_scan *scan = &profile->scan;
    struct pl_stated *stated = &model->import.stated;
    if (!strcmp(key, "files")) {
        PL_SCAN_MEMBERS (file, scan) read_file(profile, pl_model_text(model, file));
    } else if (!strcmp(key, "samples")) {
        PL_AUTO_ARRAY struct pl_point *samples = pl_scalene_points_read(scan, PL_MIB);
        PL_EACH (sample, samples)
            pl_reading_level(profile->reading, 0, sample->time_ns, (int64_t)sample->bytes);
    } else if (!strcmp(key, "args")) {
        PL_SCAN_ITEMS (scan) {
            uint32_t argument = pl_model_text(model, pl_scan_text(scan));
            arrput(stated->arguments, argument);
        }
    } else if (!strcmp(key, "peakline")) read_extras(profile);
    else if (!strcmp(key, "alloc_samples")) stated->allocations = pl_scan_figure(scan, 1);
    else if (!strcmp(key, "growth_rate")) stated->growth_ppm = pl_scan_figure(scan, MILLION / 100);
    else if (!strcmp(key, "max_footprint_python_fraction"))
        stated->peak_python_ppm = pl_scan_figure(scan, MILLION);
    else if (!strcmp(key, "start_time_absolute"))
        model->runs->started_unix_ns = pl_higher(pl_scan_figure(scan, PL_SECOND), 0);
    else if (!strcmp(key, "elapsed_time_sec"))
        profile->elapsed_ns = pl_scan_figure(scan, PL_SECOND);
    else if (!strcmp(key, "max_footprint_mb")) profile->peak_bytes = pl_scan_figure(scan, PL_MIB);
    else if (!strcmp(key, "max_footprint_lineno")) profile->peak_line = pl_scan_figure(scan, 1);
    else if (!strcmp(key, "max_footprint_fname"))
        profile->peak_file = pl_model_text(model, pl_scan_text(scan));
    else if (!strcmp(key, "program"))
        model->runs->command = pl_model_text(model, pl_scan_text(scan));
    else if (!strcmp(key, "entrypoint_dir"))
        model->runs->directory = pl_model_text(model, pl_scan_text(scan));
    else {
        if (!strcmp(key, "gpu")) profile->has_gpu = pl_scan_peek(scan) == 't';
        pl_scan_skip(scan);
    }
}

static int compare_places(const struct pl_model *model, uint32_t left, uint32_t right) {
    const struct pl_frame *a = &model->frames[left], *b = &model->frames[right];
    int order = strcmp(pl_text(model, a->file), pl_text(model, b->file));
    return order ? order : pl_compare(a->line, b->line);
}

static int lines_by_place(const void *a, const void *b, void *model) {
    return compare_places(model, ((const struct pl_line *)a)->frame,
                          ((const struct pl_line *)b)->frame);
}

static int leaks_by_place(const void *a, const void *b, void *model) {
    return compare_places(model, ((const struct pl_leak *)a)->frame,
                          ((const struct pl_leak *)b)->frame);
}

// This order settles ties, so that the order of the file's keys does not.
static struct pl_line *settle_all(const struct profile *profile, struct pl_listed_row *rows) {
    struct pl_line *lines = NULL;
    PL_EACH (row, rows) {
        pl_scalene_row_settle(row, profile->elapsed_ns, profile->peak_bytes != 0, profile->has_gpu);
        arrput(lines, row->line);
    }
    if (lines) qsort_r(lines, arrlenu(lines), sizeof *lines, lines_by_place, profile->model);
    return lines;
}

// An export lists code without a line under a made-up file and number.
static void settle_leaks(const struct profile *profile) {
    struct pl_model *model = profile->model;
    PL_AUTO_MAP struct pl_map frames = {0};
    PL_EACH (row, profile->lines)
        pl_map_put(&frames, pl_pair(row->file, (uint32_t)row->number), row->line.frame);
    PL_EACH (leak, model->leaks) {
        const struct pl_frame *listed = &model->frames[leak->frame];
        uint32_t frame = pl_map_get(&frames, pl_pair(listed->file, listed->line));
        if (frame != PL_ABSENT) leak->frame = frame;
        leak->judge = profile->judge;
    }
    if (model->leaks)
        qsort_r(model->leaks, arrlenu(model->leaks), sizeof *model->leaks, leaks_by_place, model);
}

// A line's own text is needed only without its file's.
static void drop_spare_texts(struct pl_model *model) {
    PL_AUTO_MAP struct pl_map stored = {0};
    PL_EACH (source, model->sources) pl_map_put(&stored, source->file, 0);
    PL_EACH (line, model->lines) {
        const struct pl_frame *frame = &model->frames[line->frame];
        if (frame->line && pl_map_get(&stored, frame->file) != PL_ABSENT) line->source = 0;
    }
}

// The samples are thinned, so they draw the timeline but give neither the peak nor spikes.
static void add_device(struct profile *profile) {
    struct pl_model *model = profile->model;
    uint32_t row =
        pl_replay_device(model, profile->device ? pl_text(model, profile->device) : "cpu");
    struct pl_device *device = &model->devices[row];
    pl_replay_state_peak(model, row, profile->peak_bytes);
    if (profile->peak_file && profile->peak_line > 0)
        device->imported.peak_frame =
            pl_reading_frame(model, pl_text(model, profile->peak_file), profile->peak_line, NULL);
    pl_changes_sort(profile->reading->changes);
    PL_EACH (change, profile->reading->changes) {
        pl_series_add(&device->timeline,
                      (struct pl_point){change->time_ns, (uint64_t)change->level},
                      PL_DEVICE_POINTS);
        if (change->level == profile->peak_bytes && device->peak.time_ns == PL_NONE)
            device->peak.time_ns = change->time_ns;
    }
}

struct pl_error *pl_read_scalene(struct pl_reading *reading) {
    struct pl_model *model = reading->model;
    struct profile profile = {reading,
                              model,
                              {.stream = reading->stream},
                              .elapsed_ns = PL_NONE,
                              .peak_bytes = PL_NONE,
                              .peak_line = PL_NONE,
                              .judge = pl_model_text(model, "Scalene")};
    model->import.stated.is_known = true;
    PL_SCAN_MEMBERS (key, &profile.scan) read_member(&profile, key);
    model->lines = settle_all(&profile, profile.lines);
    model->functions = settle_all(&profile, profile.functions);
    settle_leaks(&profile);
    drop_spare_texts(model);
    arrfree(profile.lines);
    arrfree(profile.functions);
    if (!model->runs->duration_ns) model->runs->duration_ns = pl_higher(profile.elapsed_ns, 0);
    if (profile.peak_bytes > 0) add_device(&profile);
    return pl_reading_end_scan(reading, &profile.scan);
}
