// Scalene's JSON profile.

#include "base/clock.h"
#include "base/text.h"
#include "read/formats.h"

// Shares of all time are kept in billionths until the elapsed time is known, which may come last.
#define BILLIONTHS_PER_PERCENT 10000000

static const struct column {
    const char *key;
    uint64_t unit;
    enum pl_line_figure figure;
    enum need { TIME, MEMORY, GPU, NEED_COUNT } need;
} columns[] = {
    {"n_cpu_percent_python", BILLIONTHS_PER_PERCENT, PL_LINE_PYTHON_NS, TIME},
    {"n_cpu_percent_c", BILLIONTHS_PER_PERCENT, PL_LINE_NATIVE_NS, TIME},
    {"n_sys_percent", BILLIONTHS_PER_PERCENT, PL_LINE_SYSTEM_NS, TIME},
    {"n_malloc_mb", PL_MIB, PL_LINE_ALLOCATED_BYTES, MEMORY},
    {"n_peak_mb", PL_MIB, PL_LINE_PEAK_BYTES, MEMORY},
    {"n_avg_mb", PL_MIB, PL_LINE_AVERAGE_BYTES, MEMORY},
    {"n_copy_mb_s", PL_MIB, PL_LINE_COPIED_BYTES, MEMORY},
    {"n_gpu_percent", 1, PL_LINE_GPU_PERCENT, GPU},
    {"n_gpu_peak_memory_mb", PL_MIB, PL_LINE_GPU_PEAK_BYTES, GPU},
};

struct profile {
    struct pl_reading *reading;
    struct pl_model *model;
    struct pl_scan scan;
    int64_t elapsed_ns, peak_bytes, peak_line;
    uint32_t peak_file;
    bool has_gpu;
};

bool pl_sniff_scalene(const struct pl_stream *head) {
    static const char *const keys[] = {"files", "elapsed_time_sec", "max_footprint_mb"};
    const char *values[PL_COUNT(keys)];
    pl_lex_members(pl_lex_space(head->at), keys, PL_COUNT(keys), values);
    return (values[0] && *values[0] == '{') + !!values[1] + !!values[2] >= 2;
}

// Without the indentation, and without the second escaping that Scalene does for its web page.
static uint32_t source_text(struct pl_model *model, const char *text) {
    static const char *const escapes[] = {"&\\u0026", "<\\u003c", ">\\u003e"};
    PL_AUTO_ARRAY char *plain = NULL;
    for (text += strspn(text, " \t"); *text && *text != '\n' && *text != '\r'; text++) {
        arrput(plain, *text);
        for (size_t i = 0; *text == '\\' && i < PL_COUNT(escapes); i++) {
            if (!pl_text_starts(text, escapes[i] + 1)) continue;
            arrlast(plain) = *escapes[i];
            text += strlen(escapes[i] + 1) - 1;
        }
    }
    arrput(plain, 0);
    return pl_model_text(model, plain);
}

static void read_line(struct profile *profile, uint32_t file, bool is_function) {
    struct pl_model *model = profile->model;
    struct pl_scan *scan = &profile->scan;
    struct pl_line line = pl_line_unknown(0);
    int64_t number = PL_NONE;
    bool is_active = false;
    PL_SCAN_MEMBERS (key, scan) {
        const struct column *column = columns, *end = columns + PL_COUNT(columns);
        while (column < end && strcmp(key, column->key) != 0) column++;
        if (column < end)
            is_active |= (line.figures[column->figure] = pl_scan_figure(scan, column->unit)) > 0;
        else if (!strcmp(key, "lineno")) number = pl_scan_figure(scan, 1);
        else if (strcmp(key, "line") != 0) pl_scan_skip(scan);
        else if ((key = pl_scan_text(scan))) line.source = source_text(model, key);
    }
    if (scan->fault) return;
    profile->reading->input->events += !is_function;
    if (!is_active) return;
    line.frame = pl_reading_frame(model, pl_text(model, file), number,
                                  is_function ? pl_text(model, line.source) : NULL);
    if (is_function) line.source = 0;
    struct pl_line **table = is_function ? &model->functions : &model->lines;
    arrput(*table, line);
}

static void read_leak(struct profile *profile, uint32_t file, int64_t line) {
    struct pl_model *model = profile->model;
    struct pl_leak leak = {pl_reading_frame(model, pl_text(model, file), line, NULL),
                           pl_model_text(model, "Scalene"), PL_NONE, PL_NONE};
    PL_SCAN_MEMBERS (key, &profile->scan) {
        if (!strcmp(key, "likelihood"))
            leak.likelihood_ppm = pl_scan_figure(&profile->scan, 1000000);
        else if (!strcmp(key, "velocity_mb_s"))
            leak.bytes_per_s = pl_scan_figure(&profile->scan, PL_MIB);
        else pl_scan_skip(&profile->scan);
    }
    if (!profile->scan.fault) arrput(model->leaks, leak);
}

static void read_file(struct profile *profile, uint32_t file) {
    struct pl_scan *scan = &profile->scan;
    PL_SCAN_MEMBERS (key, scan) {
        bool is_function = !strcmp(key, "functions");
        if (is_function || !strcmp(key, "lines")) {
            PL_SCAN_ITEMS (scan) read_line(profile, file, is_function);
        } else if (!strcmp(key, "leaks")) {
            PL_SCAN_MEMBERS (line, scan) read_leak(profile, file, strtoll(line, NULL, 10));
        } else pl_scan_skip(scan);
    }
}

// Early files have bare levels without times, which make no timeline.
static void read_sample(struct profile *profile) {
    struct pl_scan *scan = &profile->scan;
    int64_t pair[2] = {PL_NONE, PL_NONE};
    size_t count = 0;
    PL_SCAN_ITEMS (scan) {
        int64_t figure = pl_scan_figure(scan, count ? PL_MIB : 1);
        if (count < PL_COUNT(pair)) pair[count++] = figure;
    }
    if (!scan->fault && pair[0] >= 0 && pair[1] >= 0)
        pl_reading_level(profile->reading, 0, pair[0], pair[1]);
}

static void read_member(struct profile *profile, const char *key) {
    struct pl_model *model = profile->model;
    struct pl_scan *scan = &profile->scan;
    if (!strcmp(key, "files")) {
        PL_SCAN_MEMBERS (file, scan) read_file(profile, pl_model_text(model, file));
    } else if (!strcmp(key, "samples")) {
        PL_SCAN_ITEMS (scan) read_sample(profile);
    } else if (!strcmp(key, "elapsed_time_sec"))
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

// Scalene writes 0 for what it did not profile.
static void settle(const struct profile *profile, struct pl_line *line) {
    const bool known[NEED_COUNT] = {
        [TIME] = true, [MEMORY] = profile->peak_bytes != 0, [GPU] = profile->has_gpu};
    for (const struct column *column = columns; column < columns + PL_COUNT(columns); column++) {
        int64_t *figure = &line->figures[column->figure];
        bool is_rate = column->need == TIME || column->figure == PL_LINE_COPIED_BYTES;
        if (*figure < 0 || !known[column->need] || (is_rate && profile->elapsed_ns < 0))
            *figure = PL_NONE;
        else if (is_rate)
            *figure = (int64_t)pl_min(
                pl_scale((uint64_t)*figure, (uint64_t)profile->elapsed_ns, PL_SECOND),
                INT64_MAX / 4);
    }
}

static int by_place(const void *left, const void *right, void *context) {
    const struct pl_model *model = context;
    const struct pl_frame *a = &model->frames[((const struct pl_line *)left)->frame],
                          *b = &model->frames[((const struct pl_line *)right)->frame];
    int order = strcmp(pl_text(model, a->file), pl_text(model, b->file));
    return order ? order : pl_compare(a->line, b->line);
}

// This order settles ties, so that the order of the file's keys does not.
static void settle_all(const struct profile *profile, struct pl_line *lines) {
    PL_EACH (line, lines) settle(profile, line);
    if (lines) qsort_r(lines, arrlenu(lines), sizeof *lines, by_place, profile->model);
}

// The samples are thinned, so they draw the timeline but give neither the peak nor spikes.
static void add_device(struct profile *profile) {
    struct pl_model *model = profile->model;
    uint32_t row = pl_replay_device(model, "cpu");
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
    struct profile profile = {reading, model,   {.stream = reading->stream},
                              PL_NONE, PL_NONE, PL_NONE};
    PL_SCAN_MEMBERS (key, &profile.scan) read_member(&profile, key);
    settle_all(&profile, model->lines);
    settle_all(&profile, model->functions);
    if (profile.elapsed_ns > 0) model->runs->duration_ns = profile.elapsed_ns;
    if (profile.peak_bytes > 0) add_device(&profile);
    return pl_reading_end_scan(reading, &profile.scan);
}
