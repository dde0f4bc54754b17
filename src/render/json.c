// The top level of the report's JSON, and how several runs share it.
#include "analyze/labels.h"
#include "render/json_parts.h"

enum { SCHEMA = 1 };

static void turn_to(struct pl_json_page *page, size_t run) {
    page->report = &page->reports.runs[run];
    page->model = page->report->model;
}

void pl_json_text(struct pl_json_page *page, const char *key, uint32_t text) {
    pl_json_known_string(&page->json, key, pl_text(page->model, text));
}

void pl_json_moment(struct pl_json_page *page, int64_t time_ns) {
    if (!page->model->import.is_untimed) pl_json_seconds(&page->json, "at_s", time_ns);
}

void pl_json_row(struct pl_json_page *page) {
    pl_json_object(&page->json, NULL);
    if (page->reports.count > 1) pl_json_text(page, "run", page->model->name);
}

static void write_chunk(struct pl_json_page *page, const struct pl_chunk *chunk) {
    struct pl_json *json = &page->json;
    pl_json_object(json, "chunk");
    pl_json_figure(json, "samples", chunk->samples);
    pl_json_seconds(json, "start_s", chunk->start_ns - page->model->import.epoch_ns);
    pl_json_seconds(json, "end_s", chunk->end_ns - page->model->import.epoch_ns);
    pl_json_figure(json, "start_bytes", chunk->start_bytes);
    pl_json_figure(json, "end_bytes", chunk->end_bytes);
    pl_json_figure(json, "growth_bytes", pl_chunk_growth(chunk));
    pl_json_figure(json, "peak_bytes", chunk->peak_bytes);
    pl_json_end_object(json);
}

static void write_inputs(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    PL_EACH (input, page->model->inputs) {
        const struct pl_part *part =
            pl_report_is_merged(page->report) && !page->is_for_browser
                ? &page->report->job
                       ->parts[page->report->job->input_parts[input - page->model->inputs]]
                : NULL;
        pl_json_object(json, NULL);
        if (part || page->reports.count > 1)
            pl_json_text(page, "run", part ? part->name : page->model->name);
        pl_json_text(page, "path", input->path);
        pl_json_string(json, "format", input->format);
        pl_json_count(json, "events", input->events);
        if (input->chunk.samples) write_chunk(page, &input->chunk);
        pl_json_array(json, "damage");
        PL_EACH (damage, input->damage) {
            pl_json_object(json, NULL);
            pl_json_count(json, "offset", damage->offset);
            pl_json_string(json, "what", damage->what);
            pl_json_count(json, "count", damage->count);
            pl_json_end_object(json);
        }
        pl_json_end_array(json);
        pl_json_end_object(json);
    }
}

static void write_notices(struct pl_json_page *page) {
    PL_EACH (notice, page->report->notices) {
        PL_AUTO_FREE char *named =
            pl_format("%s: %s", pl_text(page->model, page->model->name), *notice);
        pl_json_string(&page->json, NULL, page->reports.count > 1 ? named : *notice);
    }
}

static void write_job(struct pl_json_page *page) {
    const struct pl_report *report = page->report;
    bool is_recorded = !page->model->import.is_imported;
    pl_json_text(page, "command", report->run.command);
    if (is_recorded) pl_json_outcome(page, report->subject->outcome);
    pl_json_exception(page, report->subject);
    if (report->run.asked_to_end_ns)
        pl_json_seconds(&page->json, "sigterm_at_s", report->run.asked_to_end_ns);
    PL_AUTO_FREE char *cause =
        page->is_for_browser ? pl_label_cause(page->model, report->subject) : NULL;
    pl_json_known_string(&page->json, "cause", cause);
    if (is_recorded ? arrlen(page->model->runs)
                    : report->run.duration_ns && !page->model->import.is_untimed)
        pl_json_seconds(&page->json, "duration_s", report->run.duration_ns);
    pl_json_known_count(&page->json, "held_before_bytes", report->run.held_before_bytes);
    if (is_recorded && arrlen(page->model->runs))
        pl_json_count(&page->json, "dropped_records", report->run.dropped_records);
    pl_json_known_count(&page->json, "unlisted_processes", report->run.unlisted_processes);
}

static void write_findings(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    pl_json_array(json, "findings");
    for (int severity = PL_CRITICAL; severity >= PL_MODERATE; severity--) {
        for (size_t run = 0; run < page->reports.count; run++) {
            turn_to(page, run);
            PL_EACH (finding, page->report->findings) {
                if ((int)finding->severity != severity) continue;
                pl_json_row(page);
                pl_json_string(json, "severity", pl_severity_names[severity]);
                pl_json_string(json, "title", finding->title);
                pl_json_string(json, "evidence", finding->evidence);
                pl_json_string(json, "advice", finding->advice);
                pl_json_end_object(json);
            }
        }
    }
    pl_json_end_array(json);
}

static void write_devices(struct pl_json_page *page) {
    PL_AUTO_MAP struct pl_map owners = {
        0}; // By name: a run, or the count of runs if it has several.
    uint32_t count = (uint32_t)page->reports.count;
    for (uint32_t run = 0; run < count; run++) {
        PL_EACH (device, page->reports.runs[run].devices) {
            uint64_t key = pl_string_hash(device->name);
            uint32_t owner = pl_map_get(&owners, key);
            pl_map_put(&owners, key, owner == PL_ABSENT || owner == run ? run : count);
        }
    }
    pl_json_object(&page->json, "devices");
    for (uint32_t run = 0; run < count; run++) {
        turn_to(page, run);
        PL_EACH (device, page->report->devices) {
            uint64_t key = pl_string_hash(device->name);
            pl_json_device(page, device, pl_map_get(&owners, key) != run);
        }
    }
    pl_json_end_object(&page->json);
}

// A list that all runs share: `statement` writes the rows of each `report` that meets the
// condition. If none does, the key is left out.
#define LIST(page, key, condition, statement)                                                      \
    do {                                                                                           \
        bool is_open = false;                                                                      \
        for (size_t run = 0; run < (page)->reports.count; run++) {                                 \
            turn_to(page, run);                                                                    \
            const struct pl_report *report __attribute__((unused)) = (page)->report;               \
            if (!(condition)) continue;                                                            \
            if (!is_open) pl_json_array(&(page)->json, key);                                       \
            is_open = true;                                                                        \
            statement;                                                                             \
        }                                                                                          \
        if (is_open) pl_json_end_array(&(page)->json);                                             \
    } while (0)

static void write_lists(struct pl_json_page *page) {
    LIST(page, "processes", !report->model->import.is_imported, pl_json_processes(page));
    LIST(page, "refused", !report->model->import.is_imported || report->refusals,
         pl_json_refused(page));
    LIST(page, "spikes", report->has_history, pl_json_spikes(page));
    LIST(page, "spike_places", report->has_history, pl_json_spike_places(page));
    LIST(page, "checkpoints", report->has_history, pl_json_checkpoints(page));
    LIST(page, "jumps", report->has_history, pl_json_jumps(page));
    static const char *const scopes[PL_SCOPE_COUNT] = {"lines", "functions", "files"};
    for (enum pl_scope scope = 0; scope < PL_SCOPE_COUNT; scope++)
        LIST(page, scopes[scope], !report->model->import.is_imported || report->profile.rows[scope],
             pl_json_lines(page, scope));
    LIST(page, "stacks", report->run.has_times, pl_json_stacks(page));
    LIST(page, "time_tree", report->profile.calls, pl_json_time_tree(page));
    LIST(page, "leaks", report->leaks || !report->model->import.is_imported, pl_json_leaks(page));
}

#define RANKING(page, key, field, write)                                                           \
    LIST(page, key, report->rankings.field, write(page, report->rankings.field))

static void write_rankings(struct pl_json_page *page) {
    RANKING(page, "operators", work[PL_OPERATOR], pl_json_work);
    RANKING(page, "annotations", work[PL_ANNOTATION], pl_json_work);
    RANKING(page, "runtime_calls", work[PL_RUNTIME_CALL], pl_json_work);
    RANKING(page, "python_calls", work[PL_PYTHON_CALL], pl_json_work);
    RANKING(page, "nodes", work[PL_NODE], pl_json_work);
    RANKING(page, "node_types", node_types, pl_json_work);
    RANKING(page, "execution_steps", plan, pl_json_plan);
    RANKING(page, "training_steps", training_steps, pl_json_plan);
    RANKING(page, "by_tag", subtotals[PL_BY_TAG], pl_json_subtotals);
    RANKING(page, "by_device", subtotals[PL_BY_DEVICE], pl_json_subtotals);
    RANKING(page, "child_peaks", subtotals[PL_BY_CHILD], pl_json_subtotals);
    RANKING(page, "old_blocks", old_blocks, pl_json_old_blocks);
}

static bool has_job(const struct pl_report *report) {
    return !report->model->import.is_imported || report->run.duration_ns;
}
static bool has_times(const struct pl_report *report) { return report->run.has_times; }
static bool has_gpu(const struct pl_report *report) { return arrlen(report->model->gpus); }
static bool has_patterns(const struct pl_report *report) {
    return arrlen(report->model->patterns) && !report->question.pid;
}

// Keys that are no lists. They stand at the top level if only one run has them, else in each run.
static const struct single {
    bool (*applies)(const struct pl_report *report);
    pl_json_part *write;
} singles[] = {{has_job, write_job},
               {has_times, pl_json_cpu},
               {has_gpu, pl_json_gpu},
               {has_patterns, pl_json_patterns}};

static bool is_contested(const struct pl_json_page *page, const struct single *single) {
    size_t count = 0;
    for (size_t run = 0; run < page->reports.count && count < 2; run++)
        count += single->applies(&page->reports.runs[run]);
    return count > 1;
}

static void write_singles(struct pl_json_page *page, bool contested) {
    for (const struct single *single = singles; single < singles + PL_COUNT(singles); single++)
        if (single->applies(page->report) && is_contested(page, single) == contested)
            single->write(page);
}

static void write_parts(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    PL_EACH (part, page->report->job->parts) {
        pl_json_object(json, NULL);
        pl_json_text(page, "name", part->name);
        pl_json_figure(json, "rank", part->rank);
        pl_json_ms(json, "steps_total_ms", part->steps_total_ns);
        pl_json_phases(page, part->phases);
        if (part->gpu.time_ns[PL_GPU_WINDOW]) {
            pl_json_object(json, "gpu");
            pl_json_gpu_times(json, &part->gpu);
            pl_json_end_object(json);
        }
        pl_json_end_object(json);
    }
}

static void write_ranked_job(struct pl_json_page *page) {
    pl_json_object(&page->json, NULL);
    pl_json_job(page);
    if (pl_report_is_merged(page->report)) write_singles(page, true);
    pl_json_end_object(&page->json);
}

// A page shows a merged job as one run.
static void write_run(struct pl_json_page *page, bool with_singles) {
    struct pl_json *json = &page->json;
    if (pl_report_is_merged(page->report) && !page->is_for_browser) {
        write_parts(page);
        return;
    }
    pl_json_object(json, NULL);
    pl_json_text(page, "name", page->model->name);
    pl_json_figure(json, "rank", page->model->import.rank);
    pl_json_ms(json, "steps_total_ms", page->report->steps.total_ns);
    pl_json_phases(page, page->report->steps.phases);
    if (with_singles) write_singles(page, true);
    pl_json_end_object(json);
}

static struct pl_json_page begin(FILE *out, struct pl_reports reports, size_t top) {
    struct pl_json_page page = {{.out = out}, reports, .top = top ? top : SIZE_MAX};
    pl_json_object(&page.json, NULL);
    pl_json_count(&page.json, "schema", SCHEMA);
    return page;
}

static void write_sources(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    LIST(page, "inputs", true, write_inputs(page));
    if (!page->reports.unreadable) return;
    pl_json_array(json, "unreadable");
    PL_EACH (file, page->reports.unreadable) {
        pl_json_object(json, NULL);
        pl_json_string(json, "path", file->path);
        pl_json_string(json, "reason", file->error->message);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

void pl_render_totals_json(FILE *out, struct pl_reports reports, struct pl_render_options options) {
    struct pl_json_page page = begin(out, reports, options.top);
    LIST(&page, "runs", true, write_run(&page, false));
    pl_json_end_object(&page.json);
}

void pl_render_steps_json(FILE *out, struct pl_reports reports, struct pl_render_options options) {
    struct pl_json_page page = begin(out, reports, options.top);
    write_sources(&page);
    LIST(&page, "steps", true, pl_json_steps(&page));
    LIST(&page, "runs", true, write_run(&page, false));
    pl_json_end_object(&page.json);
}

void pl_json_report(struct pl_json_page *page) {
    write_sources(page);
    int severity = -1;
    for (size_t run = 0; run < page->reports.count; run++) {
        turn_to(page, run);
        write_singles(page, false);
        if ((page->report->devices || page->report->refusals) &&
            (int)page->report->severity > severity)
            severity = (int)page->report->severity;
    }
    if (severity >= 0) pl_json_string(&page->json, "severity", pl_severity_names[severity]);
    write_findings(page);
    LIST(page, "notices", true, write_notices(page));
    write_devices(page);
    LIST(page, "steps", report->model->import.has_spans || report->steps.count,
         pl_json_steps(page));
    LIST(page, "runs", true, write_run(page, true));
    LIST(page, "jobs", report->job, write_ranked_job(page));
    write_lists(page);
    write_rankings(page);
}

void pl_render_json(FILE *out, struct pl_reports reports, struct pl_render_options options) {
    struct pl_json_page page = begin(out, reports, options.top);
    pl_json_report(&page);
    pl_json_end_object(&page.json);
}
