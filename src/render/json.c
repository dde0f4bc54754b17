// The report as JSON. docs/report.md lists the keys.
#include "analyze/sites.h"
#include "base/json_writer.h"
#include "render/render.h"

enum { SCHEMA = 1 };

struct writer {
    struct pl_json json;
    const struct pl_model *model;
    size_t top;
};

static void write_frame(struct writer *writer, uint32_t row) {
    struct pl_json *json = &writer->json;
    const struct pl_frame *frame = &writer->model->frames[row];
    pl_json_known_string(json, "file", pl_text(writer->model, frame->file));
    pl_json_known_count(json, "line", frame->line);
    pl_json_known_string(json, "function", pl_text(writer->model, frame->function));
    pl_json_known_string(json, "module", pl_text(writer->model, frame->module));
    if (!frame->function) pl_json_known_count(json, "offset", frame->offset);
}

static void write_place(struct writer *writer, uint32_t frame) {
    write_frame(writer, frame);
    PL_AUTO_FREE char *source = pl_frame_source(writer->model, &writer->model->frames[frame]);
    pl_json_known_string(&writer->json, "source", source);
}

static void write_site(struct writer *writer, const struct pl_site *site) {
    struct pl_json *json = &writer->json;
    write_place(writer, site->frame);
    pl_json_count(json, "bytes", site->bytes);
    pl_json_count(json, "resident_bytes", site->resident_bytes);
    pl_json_count(json, "cow_bytes", site->cow_bytes);
    pl_json_count(json, "error_bytes", site->error_bytes);
    pl_json_count(json, "count", site->count);
    pl_json_bool(json, "estimated", site->estimated);
    pl_json_array(json, "pids");
    PL_EACH (pid, site->pids) pl_json_count(json, NULL, *pid);
    pl_json_end_array(json);
    pl_json_array(json, "stack");
    PL_AUTO_ARRAY uint32_t *frames = pl_stack_frames(writer->model, site->stack);
    PL_EACH (frame, frames) {
        pl_json_object(json, NULL);
        write_frame(writer, *frame);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

static void write_sites(struct writer *writer, const char *key, const struct pl_site *sites) {
    pl_json_array(&writer->json, key);
    PL_EACH (site, sites) {
        if ((size_t)(site - sites) == writer->top) break;
        pl_json_object(&writer->json, NULL);
        write_site(writer, site);
        pl_json_end_object(&writer->json);
    }
    pl_json_end_array(&writer->json);
}

static void write_view(struct writer *writer, const char *sites_key, const struct pl_view *view) {
    struct pl_json *json = &writer->json;
    write_sites(writer, sites_key, view->breakdown.sites);
    pl_json_object(json, "remainder");
    for (size_t i = 0; i < PL_REMAINDER_COUNT; i++)
        pl_json_known_count(json, pl_remainder_names[i], view->breakdown.remainders[i]);
    pl_json_end_object(json);
    if (!view->calls) return;
    pl_json_array(json, "call_tree");
    PL_EACH (call, view->calls) {
        pl_json_object(json, NULL);
        pl_json_count(json, "depth", call->depth);
        write_frame(writer, call->frame);
        pl_json_count(json, "bytes", call->bytes);
        pl_json_count(json, "resident_bytes", call->resident_bytes);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

static void write_device(struct writer *writer, const struct pl_device_report *device,
                         bool has_chosen) {
    struct pl_json *json = &writer->json;
    pl_json_object(json, device->name);
    pl_json_count(json, "peak_bytes", device->peak.breakdown.bytes);
    pl_json_seconds(json, "peak_at_s", device->peak.time_ns);
    pl_json_known_count(json, "limit_bytes", device->limit_bytes);
    pl_json_known_string(json, "limit_source", device->limit_source);
    pl_json_known_count(json, "file_backed_bytes", device->file_backed_bytes);
    pl_json_known_count(json, "profiler_bytes", device->profiler_bytes);
    write_view(writer, "at_peak", &device->peak);
    if (has_chosen) {
        pl_json_object(json, "at");
        pl_json_seconds(json, "at_s", device->chosen.time_ns);
        pl_json_count(json, "bytes", device->chosen.breakdown.bytes);
        write_view(writer, "sites", &device->chosen);
        pl_json_end_object(json);
    }
    pl_json_array(json, "timeline");
    PL_EACH (point, device->timeline) {
        pl_json_array(json, NULL);
        pl_json_seconds(json, NULL, point->time_ns);
        pl_json_count(json, NULL, point->bytes);
        pl_json_end_array(json);
    }
    pl_json_end_array(json);
    pl_json_end_object(json);
}

static void write_outcome(struct pl_json *json, struct pl_outcome outcome) {
    static const char *const kinds[] = {[PL_OUTCOME_UNKNOWN] = "unknown",
                                        [PL_EXITED] = "exited",
                                        [PL_SIGNALED] = "signaled",
                                        [PL_OOM_KILLED] = "oom_killed"};
    pl_json_object(json, "outcome");
    pl_json_string(json, "kind", kinds[outcome.kind]);
    if (outcome.kind != PL_OUTCOME_UNKNOWN)
        pl_json_count(json, outcome.kind == PL_EXITED ? "exit_code" : "signal", outcome.code);
    pl_json_end_object(json);
}

static void write_processes(struct writer *writer, const struct pl_report *report) {
    struct pl_json *json = &writer->json;
    pl_json_array(json, "processes");
    PL_EACH (result, report->processes) {
        const struct pl_process *process = result->process;
        pl_json_object(json, NULL);
        pl_json_count(json, "pid", process->pid);
        pl_json_known_count(json, "parent", process->parent_pid);
        pl_json_known_string(json, "host", pl_text(writer->model, report->run.host));
        pl_json_known_string(json, "command", pl_text(writer->model, process->command));
        pl_json_seconds(json, "started_at_s", process->started_ns);
        if (process->ended_ns) pl_json_seconds(json, "ended_at_s", process->ended_ns);
        if (result->measured) pl_json_count(json, "peak_bytes", result->peak_bytes);
        pl_json_bool(json, "followed", !process->unfollowed_because);
        pl_json_known_string(json, "not_followed_because",
                             pl_text(writer->model, process->unfollowed_because));
        write_outcome(json, process->outcome);
        if (result->detailed) write_sites(writer, "at_end", result->at_end.sites);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

static void write_inputs(struct writer *writer) {
    struct pl_json *json = &writer->json;
    pl_json_array(json, "inputs");
    PL_EACH (input, writer->model->inputs) {
        pl_json_object(json, NULL);
        pl_json_string(json, "path", pl_text(writer->model, input->path));
        pl_json_string(json, "format", input->format);
        pl_json_count(json, "events", input->events);
        pl_json_array(json, "damage");
        PL_EACH (damage, input->damage) {
            pl_json_object(json, NULL);
            pl_json_count(json, "offset", damage->offset);
            pl_json_string(json, "what", damage->what);
            pl_json_end_object(json);
        }
        pl_json_end_array(json);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

static void write_refusals(struct writer *writer, const struct pl_refusal_report *refusals) {
    struct pl_json *json = &writer->json;
    pl_json_array(json, "refused");
    PL_EACH (refusal, refusals) {
        if ((size_t)(refusal - refusals) == writer->top) break;
        pl_json_object(json, NULL);
        pl_json_string(json, "device", refusal->device);
        pl_json_seconds(json, "at_s", refusal->time_ns);
        write_site(writer, &refusal->site);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

static void write_lines(struct writer *writer, const struct pl_site *lines) {
    struct pl_json *json = &writer->json;
    pl_json_array(json, "lines");
    PL_EACH (line, lines) {
        if ((size_t)(line - lines) == writer->top) break;
        pl_json_object(json, NULL);
        write_place(writer, line->frame);
        pl_json_count(json, "allocated_bytes", line->bytes);
        pl_json_count(json, "allocation_count", line->count);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

static void write_findings(struct pl_json *json, const struct pl_finding *findings) {
    static const char *const severities[] = {
        [PL_MODERATE] = "moderate", [PL_HIGH] = "high", [PL_CRITICAL] = "critical"};
    pl_json_array(json, "findings");
    PL_EACH (finding, findings) {
        pl_json_object(json, NULL);
        pl_json_string(json, "severity", severities[finding->severity]);
        pl_json_string(json, "title", finding->title);
        pl_json_string(json, "evidence", finding->evidence);
        pl_json_string(json, "advice", finding->advice);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

void pl_render_json(FILE *out, const struct pl_report *report, struct pl_render_options options) {
    struct writer writer = {{.out = out}, report->model, options.top ? options.top : SIZE_MAX};
    struct pl_json *json = &writer.json;
    pl_json_object(json, NULL);
    pl_json_count(json, "schema", SCHEMA);
    write_inputs(&writer);
    pl_json_known_string(json, "command", pl_text(report->model, report->run.command));
    write_outcome(json, report->subject->outcome);
    if (arrlen(report->model->runs)) {
        pl_json_seconds(json, "duration_s", report->run.duration_ns);
        pl_json_count(json, "dropped_records", report->run.dropped_records);
    }
    write_findings(json, report->findings);
    pl_json_array(json, "notices");
    PL_EACH (notice, report->notices) pl_json_string(json, NULL, *notice);
    pl_json_end_array(json);
    pl_json_object(json, "devices");
    PL_EACH (device, report->devices) write_device(&writer, device, report->question.earlier);
    pl_json_end_object(json);
    write_processes(&writer, report);
    write_refusals(&writer, report->refusals);
    write_lines(&writer, report->lines);
    pl_json_end_object(json);
}
