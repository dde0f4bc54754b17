// The parts of the report's JSON that say where the time went.
#include "render/json_parts.h"

void pl_json_steps(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    PL_EACH (step, page->model->steps) {
        if (!pl_report_covers(page->report, step->process)) continue;
        pl_json_object(json, NULL);
        const struct pl_part *part = pl_report_part(page->report, step->part);
        int64_t rank = pl_process_rank(page->model, step->process);
        pl_json_text(page, "run", part ? part->name : page->model->name);
        pl_json_text(page, "name", step->name);
        pl_json_known_string(json, "phase", pl_phase_names[step->phase]);
        pl_json_figure(json, "number", step->number);
        pl_json_ms(json, "duration_ms", step->duration_ns);
        pl_json_figure(json, "size", step->size);
        pl_json_figure(json, "rank", part && !step->process ? part->rank : rank);
        pl_json_known_count(json, "pid", page->model->processes[step->process].pid);
        pl_json_ms(json, "gpu_ms", step->gpu_ns);
        pl_json_figure(json, "peak_bytes", step->peak_bytes);
        pl_json_end_object(json);
    }
}

void pl_json_phases(struct pl_json_page *page, const struct pl_phase_summary *phases) {
    struct pl_json *json = &page->json;
    if (!phases) return;
    pl_json_array(json, "phases");
    PL_EACH (phase, phases) {
        pl_json_object(json, NULL);
        pl_json_known_string(json, "phase", pl_phase_names[phase->phase]);
        pl_json_figure(json, "count", phase->count);
        pl_json_ms(json, "total_ms", phase->total_ns);
        pl_json_ms(json, "mean_ms", phase->mean_ns);
        pl_json_ms(json, "p50_ms", phase->p50_ns);
        pl_json_ms(json, "p90_ms", phase->p90_ns);
        pl_json_ms(json, "p99_ms", phase->p99_ns);
        if (phase->tokens_per_s >= 0) pl_json_real(json, "tokens_per_s", phase->tokens_per_s);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
}

void pl_json_work(struct pl_json_page *page, const struct pl_work *rows) {
    struct pl_json *json = &page->json;
    PL_EACH_TOP (work, rows, page) {
        pl_json_row(page);
        pl_json_text(page, "name", work->name);
        pl_json_text(page, "type", work->type);
        pl_json_ms(json, "total_ms", work->total_ns);
        if (work->kind != PL_KERNEL) pl_json_ms(json, "self_ms", work->self_ns);
        pl_json_figure(json, "count", work->count);
        pl_json_end_object(json);
    }
}

void pl_json_gpu_times(struct pl_json *json, const struct pl_gpu *gpu) {
    static const char *const keys[PL_GPU_TIME_COUNT] = {[PL_GPU_WINDOW] = "window_ms",
                                                        [PL_GPU_BUSY] = "busy_ms",
                                                        [PL_GPU_KERNEL] = "kernel_ms",
                                                        [PL_GPU_COMPUTE] = "compute_ms",
                                                        [PL_GPU_COMMUNICATION] = "communication_ms",
                                                        [PL_GPU_COPY] = "copy_ms",
                                                        [PL_GPU_HIDDEN_COMMUNICATION] =
                                                            "communication_overlap_ms",
                                                        [PL_GPU_HIDDEN_COPY] = "copy_overlap_ms",
                                                        [PL_GPU_GAPS] = "gaps_ms"};
    for (size_t i = 0; i < PL_GPU_TIME_COUNT; i++) pl_json_ms(json, keys[i], gpu->time_ns[i]);
    pl_json_ms(json, "idle_ms", pl_gpu_idle_ns(gpu));
}

void pl_json_gpu(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    pl_json_object(json, "gpu");
    pl_json_gpu_times(json, &page->report->rankings.all_gpus);
    pl_json_object(json, "devices");
    PL_EACH (gpu, page->model->gpus) {
        pl_json_object(json, pl_text(page->model, gpu->name));
        pl_json_gpu_times(json, gpu);
        pl_json_end_object(json);
    }
    pl_json_end_object(json);
    pl_json_array(json, "kernels");
    pl_json_work(page, page->report->rankings.work[PL_KERNEL]);
    pl_json_end_array(json);
    pl_json_end_object(json);
}
