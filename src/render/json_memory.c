// The parts of the report's JSON that say who held the memory.
#include "analyze/labels.h"
#include "model/sites.h"
#include "model/source.h"
#include "render/json_parts.h"

void pl_json_frame(struct pl_json_page *page, uint32_t row) {
    const struct pl_frame *frame = &page->model->frames[row];
    pl_json_text(page, "file", frame->file);
    pl_json_known_count(&page->json, "line", frame->line);
    pl_json_text(page, "function", frame->function);
    pl_json_text(page, "module", frame->module);
    if (!frame->function) pl_json_known_count(&page->json, "offset", frame->offset);
    if (!page->is_for_browser) return;
    PL_AUTO_FREE char *place = pl_label_place(page->model, row);
    pl_json_string(&page->json, "place", place);
}

void pl_json_place(struct pl_json_page *page, uint32_t frame) {
    pl_json_frame(page, frame);
    PL_AUTO_FREE char *source = pl_frame_source(page->model, &page->model->frames[frame]);
    pl_json_known_string(&page->json, "source", source);
}

void pl_json_stack(struct pl_json_page *page, uint32_t stack) {
    struct pl_json *json = &page->json;
    if (page->is_for_browser) return;
    pl_json_array(json, "stack");
    PL_AUTO_ARRAY uint32_t *frames = pl_stack_frames(page->model, stack);
    PL_EACH (frame, frames) {
        pl_json_object(json, NULL);
        pl_json_frame(page, *frame);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

void pl_json_timeline(struct pl_json *json, const struct pl_point *points) {
    pl_json_series(json, "timeline", points);
}

void pl_json_series(struct pl_json *json, const char *key, const struct pl_point *points) {
    pl_json_array(json, key);
    PL_EACH (point, points) {
        pl_json_array(json, NULL);
        pl_json_seconds(json, NULL, point->time_ns);
        pl_json_count(json, NULL, point->bytes);
        pl_json_end_array(json);
    }
    pl_json_end_array(json);
}

void pl_json_site(struct pl_json_page *page, const struct pl_site *site) {
    struct pl_json *json = &page->json;
    pl_json_place(page, site->frame);
    pl_json_count(json, "bytes", site->bytes);
    pl_json_count(json, "resident_bytes", site->resident_bytes);
    if (!page->model->import.counts_no_blocks) pl_json_count(json, "count", site->count);
    pl_json_bool(json, "estimated", site->estimated);
    if (!page->model->import.is_imported) {
        pl_json_count(json, "cow_bytes", site->cow_bytes);
        pl_json_count(json, "error_bytes", site->error_bytes);
        pl_json_array(json, "pids");
        PL_EACH (pid, site->pids) pl_json_count(json, NULL, *pid);
        pl_json_end_array(json);
    }
    pl_json_stack(page, site->stack);
}

static void write_sites(struct pl_json_page *page, const char *key, const struct pl_site *sites) {
    pl_json_array(&page->json, key);
    PL_EACH_TOP (site, sites, page) {
        pl_json_object(&page->json, NULL);
        pl_json_site(page, site);
        pl_json_end_object(&page->json);
    }
    pl_json_end_array(&page->json);
}

static void write_view(struct pl_json_page *page, const char *sites_key,
                       const struct pl_view *view) {
    struct pl_json *json = &page->json;
    write_sites(page, sites_key, view->breakdown.sites);
    pl_json_object(json, "remainder");
    for (size_t i = 0; i < PL_REMAINDER_COUNT; i++)
        pl_json_known_count(json, pl_remainder_names[i], view->breakdown.remainders[i]);
    pl_json_end_object(json);
    if (view->operators) write_sites(page, "by_operator", view->operators);
    if (!view->calls || page->is_for_browser) return;
    pl_json_array(json, "call_tree");
    PL_EACH (call, view->calls) {
        pl_json_object(json, NULL);
        pl_json_count(json, "depth", call->depth);
        pl_json_frame(page, call->frame);
        pl_json_count(json, "bytes", call->weights[PL_WEIGHT_REQUESTED]);
        pl_json_count(json, "resident_bytes", call->weights[PL_WEIGHT_RESIDENT]);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

static void write_moment(struct pl_json_page *page, const char *key, const struct pl_view *view,
                         bool has_holders) {
    if (!view->is_known) return;
    pl_json_object(&page->json, key);
    pl_json_seconds(&page->json, "at_s", view->time_ns);
    pl_json_count(&page->json, "bytes", view->breakdown.bytes);
    if (has_holders) write_view(page, "sites", view);
    pl_json_end_object(&page->json);
}

static void write_details(struct pl_json_page *page, const struct pl_device_report *device) {
    struct pl_json *json = &page->json;
    pl_json_figure(json, "reserved_peak_bytes", device->reserved_peak_bytes);
    pl_json_figure(json, "end_reserved_bytes", device->imported->end_reserved_bytes);
    pl_json_figure(json, "largest_free_bytes", device->imported->largest_free_bytes);
    pl_json_figure(json, "utilization_percent", device->utilization_percent);
    if (device->peak_row) {
        pl_json_figure(json, "peak_execution_step", device->peak_row->execution_step);
        pl_json_figure(json, "peak_training_step", device->peak_row->training_step);
    }
    if (!device->peak_frame) return;
    pl_json_object(json, "peak_line");
    pl_json_frame(page, device->peak_frame);
    pl_json_end_object(json);
}

void pl_json_device(struct pl_json_page *page, const struct pl_device_report *device,
                    bool has_shared_name) {
    struct pl_json *json = &page->json;
    PL_AUTO_FREE char *long_name =
        pl_format("%s/%s", pl_text(page->model, page->model->name), device->name);
    pl_json_object(json, has_shared_name ? long_name : device->name);
    if (page->reports.count > 1) pl_json_text(page, "run", page->model->name);
    pl_json_count(json, "peak_bytes", device->peak.breakdown.bytes);
    pl_json_seconds(json, "peak_at_s", device->peak.time_ns);
    pl_json_known_count(json, "limit_bytes", device->limit_bytes);
    pl_json_known_string(json, "limit_source", device->limit_source);
    pl_json_known_count(json, "file_backed_bytes", device->file_backed_bytes);
    pl_json_known_count(json, "profiler_bytes", device->profiler_bytes);
    pl_json_figure(json, "growth_bytes_per_s", device->growth_bytes_per_s);
    write_details(page, device);
    pl_json_card(page, &device->card);
    if (device->has_holders) write_view(page, "at_peak", &device->peak);
    write_moment(page, "at", &device->chosen, device->has_holders);
    write_moment(page, "end", &device->end, device->has_holders);
    if (device->timeline && !page->model->import.is_untimed)
        pl_json_timeline(json, device->timeline);
    pl_json_end_object(json);
}

void pl_json_outcome(struct pl_json_page *page, struct pl_outcome outcome) {
    struct pl_json *json = &page->json;
    static const char *const kinds[] = {[PL_OUTCOME_UNKNOWN] = "unknown",
                                        [PL_EXITED] = "exited",
                                        [PL_SIGNALED] = "signaled",
                                        [PL_OOM_KILLED] = "oom_killed"};
    pl_json_object(json, "outcome");
    pl_json_string(json, "kind", kinds[outcome.kind]);
    if (outcome.kind != PL_OUTCOME_UNKNOWN)
        pl_json_count(json, outcome.kind == PL_EXITED ? "exit_code" : "signal", outcome.code);
    PL_AUTO_FREE char *text = page->is_for_browser ? pl_label_outcome(outcome) : NULL;
    pl_json_known_string(json, "text", text);
    pl_json_end_object(json);
}

void pl_json_exception(struct pl_json_page *page, const struct pl_process *process) {
    if (!process->exception.type) return;
    pl_json_object(&page->json, "exception");
    pl_json_text(page, "type", process->exception.type);
    pl_json_seconds(&page->json, "at_s", process->exception.time_ns);
    pl_json_place(page, process->exception.frame);
    pl_json_end_object(&page->json);
}

void pl_json_processes(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    PL_EACH (result, page->report->processes) {
        const struct pl_process *process = result->process;
        pl_json_row(page);
        pl_json_count(json, "pid", process->pid);
        pl_json_known_count(json, "parent", process->parent_pid);
        uint32_t row = (uint32_t)(process - page->model->processes);
        const struct pl_job *job = pl_report_is_merged(page->report) ? page->report->job : NULL;
        pl_json_text(page, "host",
                     job ? job->parts[job->process_parts[row - 1]].host : page->report->run.host);
        pl_json_figure(json, "rank", pl_process_rank(page->model, row));
        pl_json_text(page, "command", process->command);
        pl_json_seconds(json, "started_at_s", process->started_ns);
        if (process->ended_ns) pl_json_seconds(json, "ended_at_s", process->ended_ns);
        if (result->measured) pl_json_count(json, "peak_bytes", result->peak_bytes);
        if (process->cpu_ns) pl_json_seconds(json, "cpu_s", process->cpu_ns);
        pl_json_bool(json, "followed", !process->unfollowed_because);
        pl_json_text(page, "not_followed_because", process->unfollowed_because);
        pl_json_outcome(page, process->outcome);
        pl_json_exception(page, process);
        if (result->detailed) write_sites(page, "at_end", result->at_end.sites);
        pl_json_end_object(json);
    }
}

void pl_json_refused(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    PL_EACH_TOP (refusal, page->report->refusals, page) {
        pl_json_row(page);
        pl_json_whose(page, refusal->part);
        pl_json_string(json, "device", refusal->device);
        pl_json_moment(page, refusal->latest->time_ns);
        pl_json_site(page, &refusal->site);
        if (refusal->is_on_gpu) pl_json_shortage(json, &refusal->shortage);
        if (page->model->import.is_imported || refusal->is_on_gpu) {
            pl_json_bool(json, "recovered", refusal->latest->recovered);
            pl_json_figure(json, "reserved_bytes", refusal->latest->reserved_bytes);
            pl_json_figure(json, "device_free_bytes", refusal->latest->free_bytes);
        }
        write_moment(page, "held", &refusal->held, true);
        pl_json_end_object(json);
    }
}

void pl_json_plan(struct pl_json_page *page, const struct pl_plan_row *rows) {
    struct pl_json *json = &page->json;
    PL_EACH_TOP (row, rows, page) {
        pl_json_row(page);
        pl_json_text(page, "device", page->model->devices[row->device].name);
        pl_json_figure(json, "training_step", row->training_step);
        pl_json_figure(json, "execution_step", row->execution_step);
        pl_json_figure(json, "total_bytes", row->total_bytes);
        pl_json_figure(json, "used_bytes", row->used_bytes);
        pl_json_figure(json, "free_bytes", row->free_bytes);
        pl_json_end_object(json);
    }
}

void pl_json_old_blocks(struct pl_json_page *page, const struct pl_old_block *blocks) {
    PL_EACH_TOP (block, blocks, page) {
        pl_json_row(page);
        pl_json_text(page, "tag", block->tag);
        pl_json_text(page, "device", block->device);
        pl_json_figure(&page->json, "bytes", block->bytes);
        pl_json_seconds(&page->json, "age_s", block->age_ns);
        if (block->stack) pl_json_stack(page, block->stack);
        pl_json_end_object(&page->json);
    }
}

void pl_json_subtotals(struct pl_json_page *page, const struct pl_subtotal *rows) {
    PL_EACH_TOP (subtotal, rows, page) {
        pl_json_row(page);
        pl_json_string(&page->json, "name", pl_text(page->model, subtotal->name));
        pl_json_figure(&page->json, "bytes", subtotal->bytes);
        if (subtotal->has_peaks) {
            pl_json_figure(&page->json, "at_peak_bytes", subtotal->at_peak_bytes);
            pl_json_figure(&page->json, "most_bytes", subtotal->most_bytes);
        }
        pl_json_end_object(&page->json);
    }
}

void pl_json_patterns(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    const struct pl_patterns *patterns = page->model->patterns;
    pl_json_object(json, "patterns");
    pl_json_array(json, "buckets");
    for (size_t i = 0; i < PL_SIZE_BUCKETS; i++) {
        pl_json_object(json, NULL);
        pl_json_known_count(json, "up_to_bytes", pl_size_bucket_bounds[i]);
        pl_json_figure(json, "count", patterns->buckets[i]);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
    pl_json_array(json, "common_sizes");
    for (const struct pl_size_count *size = patterns->common;
         size < patterns->common + PL_COMMON_SIZES && size->count; size++) {
        pl_json_object(json, NULL);
        pl_json_figure(json, "bytes", size->bytes);
        pl_json_figure(json, "count", size->count);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
    pl_json_figure(json, "mean_bytes", patterns->mean_bytes);
    pl_json_figure(json, "median_bytes", patterns->median_bytes);
    pl_json_figure(json, "allocations", patterns->allocations);
    pl_json_figure(json, "frees", patterns->frees);
    pl_json_end_object(json);
}
