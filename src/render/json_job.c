// The part of the report's JSON that compares the ranks of a job.
#include "render/json_parts.h"

enum { MOST_LISTED_ABSENT = 1 << 16 };

void pl_json_whose(struct pl_json_page *page, uint32_t row) {
    const struct pl_part *part = pl_report_part(page->report, row);
    if (!part) return;
    pl_json_figure(&page->json, "rank", part->rank);
    pl_json_text(page, "host", part->host);
}

static void name_rank(struct pl_json_page *page, const struct pl_rank *rank) {
    pl_json_figure(&page->json, "rank", rank->number);
    pl_json_text(page, "name", rank->name);
    pl_json_text(page, "host", rank->host);
}

static void write_numbers(struct pl_json_page *page, const char *key,
                          const struct pl_number_range *ranges) {
    size_t room = pl_min(page->top, MOST_LISTED_ABSENT);
    pl_json_array(&page->json, key);
    PL_EACH (range, ranges)
        for (int64_t number = range->first; number <= range->last && room; number++, room--)
            pl_json_figure(&page->json, NULL, number);
    pl_json_end_array(&page->json);
}

static void write_rank(struct pl_json_page *page, const struct pl_job *job,
                       const struct pl_rank *rank) {
    static const char *const keys[PL_SIDE_COUNT][4] = {
        {"device", "peak_bytes", "peak_at_s", "limit_bytes"},
        {"gpu_device", "gpu_peak_bytes", "gpu_peak_at_s", "gpu_limit_bytes"}};
    struct pl_json *json = &page->json;
    const struct pl_part *part = &job->parts[rank->part];
    pl_json_object(json, NULL);
    name_rank(page, rank);
    pl_json_text(page, "run", part->name);
    pl_json_known_count(json, "pid", job->model->processes[rank->process].pid);
    if (rank->process || rank->outcome.kind) pl_json_outcome(page, rank->outcome);
    pl_json_exception(page, &job->model->processes[rank->process]);
    if (!job->model->import.is_untimed) {
        pl_json_seconds(json, "started_at_s", rank->started_ns);
        pl_json_seconds(json, "ended_at_s", rank->ended_ns);
    }
    if (job->clocks != PL_ONE_CLOCK) pl_json_seconds(json, "clock_offset_s", part->clock_offset_ns);
    for (size_t side = 0; side < PL_SIDE_COUNT; side++) {
        const struct pl_rank_memory *memory = &rank->memory[side];
        if (!memory->device) continue;
        pl_json_text(page, keys[side][0], memory->device);
        pl_json_count(json, keys[side][1], memory->peak_bytes);
        pl_json_seconds(json, keys[side][2], memory->peak_ns);
        pl_json_known_count(json, keys[side][3], memory->limit_bytes);
    }
    pl_json_ms(json, "step_ms", rank->step_ns);
    pl_json_ms(json, "collective_ms", rank->collective_ns);
    if (job->steps) pl_json_figure(json, "straggler_steps", rank->straggles);
    if (rank->leak.frame) {
        pl_json_object(json, "leak");
        pl_json_place(page, rank->leak.frame);
        pl_json_figure(json, "bytes_per_s", rank->leak.bytes_per_s);
        pl_json_end_object(json);
    }
    pl_json_end_object(json);
}

static void write_host(struct pl_json_page *page, const struct pl_job *job,
                       const struct pl_host *host) {
    struct pl_json *json = &page->json;
    pl_json_object(json, NULL);
    pl_json_text(page, "name", host->name);
    pl_json_array(json, "ranks");
    PL_EACH (row, host->ranks) pl_json_figure(json, NULL, job->ranks[*row].number);
    pl_json_end_array(json);
    pl_json_figure(json, "peak_bytes", host->peak_bytes);
    pl_json_seconds(json, "peak_at_s", host->peak_ns);
    pl_json_figure(json, "limit_bytes", host->limit_bytes);
    pl_json_known_string(json, "limit_source", host->limit_source);
    pl_json_end_object(json);
}

static void write_contrast(struct pl_json_page *page, const struct pl_contrast *contrast,
                           enum pl_side side) {
    struct pl_json *json = &page->json;
    if (!contrast->worst) return;
    pl_json_object(json, side == PL_GPU ? "gpu" : "cpu");
    name_rank(page, contrast->worst);
    pl_json_count(json, "peak_bytes", contrast->worst->memory[side].peak_bytes);
    pl_json_count(json, "median_bytes", contrast->median_bytes);
    pl_json_array(json, "lines");
    PL_EACH_TOP (line, contrast->lines, page) {
        pl_json_object(json, NULL);
        pl_json_place(page, line->frame);
        pl_json_count(json, "bytes", line->bytes);
        pl_json_count(json, "median_bytes", line->median_bytes);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
    pl_json_end_object(json);
}

static void write_straggler(struct pl_json_page *page, const struct pl_joint_step *joint) {
    struct pl_json *json = &page->json;
    const struct pl_step *step = &page->model->steps[joint->turns->step];
    pl_json_object(json, NULL);
    pl_json_text(page, "step", step->name);
    pl_json_known_string(json, "phase", pl_phase_names[step->phase]);
    pl_json_figure(json, "number", step->number);
    if (joint->straggler) name_rank(page, joint->straggler);
    pl_json_ms(json, "lag_ms", joint->lag_ns);
    pl_json_string(json, "basis", pl_lag_basis_names[joint->basis]);
    pl_json_ms(json, "median_ms", joint->median_ns);
    pl_json_ms(json, "collective_ms", joint->collective_ns);
    pl_json_end_object(json);
}

static void write_culprits(struct pl_json_page *page, const struct pl_job *job) {
    struct pl_json *json = &page->json;
    if (job->first_dead) {
        pl_json_object(json, "first_death");
        name_rank(page, job->first_dead);
        pl_json_moment(page, job->first_dead->failed_ns);
        pl_json_outcome(page, job->first_dead->outcome);
        pl_json_exception(page, &job->model->processes[job->first_dead->process]);
        PL_AUTO_FREE char *fate = pl_rank_fate(job->first_dead);
        const char *words = job->first_dead->last_words;
        PL_AUTO_FREE char *why =
            pl_format("It %s.%s%s", fate, words ? " " : "", words ? words : "");
        pl_json_string(json, "why", why);
        pl_json_bool(json, "was_stopped", job->first_dead->was_stopped);
        pl_json_end_object(json);
    }
    if (job->lagging) {
        pl_json_object(json, "lagging");
        name_rank(page, job->lagging);
        pl_json_ms(json, "lag_ms", job->lag_ns);
        pl_json_end_object(json);
    }
    if (job->model->import.is_imported) return;
    pl_json_array(json, "leaking_ranks");
    PL_EACH (rank, job->ranks) {
        if (rank->leak.frame) pl_json_figure(json, NULL, rank->number);
    }
    pl_json_end_array(json);
}

void pl_json_job(struct pl_json_page *whole) {
    const struct pl_job *job = whole->report->job;
    struct pl_json_page own = *whole, *page = &own;
    struct pl_json *json = &page->json;
    page->model = job->model;
    pl_json_text(page, "name", job->model->name);
    pl_json_text(page, "id", job->id);
    pl_json_known_count(json, "world_size", (uint64_t)job->world_size);
    write_numbers(page, "missing_ranks", job->missing);
    write_numbers(page, "damaged_ranks", job->damaged);
    pl_json_string(json, "clocks", pl_clocks_names[job->clocks]);
    write_culprits(page, job);
    pl_json_ms(json, "collective_ms", job->collective_ns);
    pl_json_object(json, "worst");
    for (enum pl_side side = 0; side < PL_SIDE_COUNT; side++)
        write_contrast(page, &job->contrasts[side], side);
    pl_json_end_object(json);
    PL_AUTO_ARRAY const struct pl_rank **ranks = pl_job_telling_ranks(job, page->top);
    pl_json_array(json, "ranks");
    PL_EACH (rank, ranks) write_rank(page, job, *rank);
    pl_json_end_array(json);
    PL_AUTO_ARRAY const struct pl_host **hosts = pl_job_telling_hosts(job, page->top);
    pl_json_array(json, "hosts");
    PL_EACH (host, hosts) write_host(page, job, *host);
    pl_json_end_array(json);
    PL_AUTO_ARRAY const struct pl_joint_step **steps = pl_job_telling_steps(job, page->top);
    pl_json_array(json, "stragglers");
    PL_EACH (step, steps) write_straggler(page, *step);
    pl_json_end_array(json);
    whole->json = own.json;
}
