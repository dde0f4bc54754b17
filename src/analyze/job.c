#include "analyze/job.h"

#include <signal.h>

#include "analyze/collectives.h"
#include "analyze/job_parts.h"
#include "analyze/labels.h"
#include "base/clock.h"
#include "base/sort.h"
#include "model/merge.h"
#include "model/sites.h"

// For all files together, and the least that each gets.
enum { SHARES = 1 << 18, POINTS = 1 << 19, STEPS = 1 << 19 };
enum { FEWEST_SHARES = 64, FEWEST_POINTS = 192, FEWEST_STEPS = 64 };
// Looking up every stack that allocated takes as long as all the rest, and only one thread can.
enum { MOST_FILES_WITH_STACKS = 64 };

struct pl_analysed_run pl_analysed_run_make(const struct pl_model *model,
                                            struct pl_question question) {
    struct pl_analysed_run run = {.sites = pl_sites_find(model),
                                  .is_by_stack = question.by_stack,
                                  .collective_ns = pl_collectives_time(model)};
    question.pid = 0;
    question.by_stack = false;
    pl_error_destroy(pl_report_make(model, question, &run.report));
    return run;
}

void pl_analysed_run_deinit(struct pl_analysed_run *run) {
    pl_report_deinit(&run->report);
    arrfree(run->sites);
    arrfree(run->collective_ns);
}

int64_t pl_model_start_ns(const struct pl_model *model) {
    if (model->import.is_untimed || !arrlen(model->runs)) return PL_NONE;
    return model->import.is_imported ? model->import.epoch_ns : model->runs->started_unix_ns;
}

struct pl_job *pl_job_create(size_t files) {
    struct pl_job *job = pl_zalloc(1, sizeof *job);
    job->model = pl_model_create();
    PL_EXTEND(job->model->runs, 1);
    pl_ledger_add_account(job->model, 0, 0);
    job->merger = pl_zalloc(1, sizeof *job->merger);
    job->merger->keeps_stacks = files <= MOST_FILES_WITH_STACKS;
    job->merger->most_shares = pl_max(SHARES / files, FEWEST_SHARES);
    job->merger->most_points = pl_min(pl_max(POINTS / files, FEWEST_POINTS), PL_DEVICE_POINTS);
    job->merger->most_steps = pl_max(STEPS / files, FEWEST_STEPS);
    return job;
}

void pl_job_destroy(struct pl_job *job) {
    PL_EACH (part, job->parts) arrfree(part->phases);
    PL_EACH (rank, job->ranks) {
        free(rank->last_words);
        arrfree(rank->steps);
        for (size_t side = 0; side < PL_SIDE_COUNT; side++) {
            arrfree(rank->memory[side].timeline);
            arrfree(rank->memory[side].lines);
        }
    }
    PL_EACH (host, job->hosts) arrfree(host->ranks);
    PL_EACH (step, job->steps) arrfree(step->turns);
    for (size_t side = 0; side < PL_SIDE_COUNT; side++) arrfree(job->contrasts[side].lines);
    void *arrays[] = {job->parts,   job->ranks, job->hosts,         job->missing,
                      job->damaged, job->steps, job->process_parts, job->input_parts};
    for (size_t i = 0; i < PL_COUNT(arrays); i++) pl_array_drop(&arrays[i]);
    pl_merger_destroy(job->merger);
    pl_model_destroy(job->model);
    free(job);
}

static void describe_job(struct pl_intake *intake) {
    struct pl_job *job = intake->job;
    struct pl_import *import = &job->model->import;
    const struct pl_run *own = &intake->run->report.run;
    struct pl_run *run = job->model->runs;
    if (!intake->part) {
        job->id = pl_translate_text(&intake->translation, own->job);
        run->command = pl_translate_text(&intake->translation, own->command);
        run->directory = pl_translate_text(&intake->translation, own->directory);
        run->finished = import->is_untimed = true;
        import->is_imported = intake->model->import.is_imported;
    }
    job->world_size = pl_higher(job->world_size, own->world_size);
    run->finished &= own->finished;
    run->has_times |= own->has_times;
    run->dropped_records += own->dropped_records;
    run->unlisted_processes += own->unlisted_processes;
    import->is_untimed &= intake->model->import.is_untimed;
    import->has_spans |= intake->model->import.has_spans;
    import->counts_no_blocks |= intake->model->import.counts_no_blocks;
}

void pl_job_add(struct pl_job *job, const struct pl_analysed_run *run,
                const struct pl_rank_choice *choice) {
    const struct pl_report *report = &run->report;
    struct pl_model *into = job->model;
    struct pl_intake intake = {job,
                               run,
                               report->model,
                               pl_translation_make(into, report->model),
                               (uint32_t)arrlen(job->parts),
                               (uint32_t)arrlen(into->processes) - 1};
    PL_AUTO_ARRAY int64_t *ranks = pl_ranks_list(report->model);
    bool is_timed = !report->model->import.is_untimed;
    struct pl_part part = {.host = pl_translate_text(&intake.translation, report->run.host),
                           .rank = arrlen(ranks) == 1 ? *ranks : PL_NONE,
                           .started_unix_ns = pl_model_start_ns(report->model),
                           .duration_ns = is_timed ? pl_higher(report->run.duration_ns, 0) : 0,
                           .first_step = arrlenu(into->steps),
                           .steps_total_ns = report->steps.total_ns,
                           .gpu = report->rankings.all_gpus};
    PL_APPEND(part.phases, report->steps.phases, arrlenu(report->steps.phases));
    PL_EACH (input, report->model->inputs) part.is_damaged |= arrlen(input->damage) > 0;
    arrput(job->parts, part);
    job->merger->keeps_stacks |= run->is_by_stack;
    describe_job(&intake);
    pl_model_append_inputs(into, report->model);
    PL_EACH (input, report->model->inputs) arrput(job->input_parts, intake.part);
    pl_intake_run(&intake);
    arrlast(job->parts).step_count = arrlenu(into->steps) - part.first_step;
    pl_intake_ranks(&intake, choice);
    pl_translation_deinit(&intake.translation);
}

void pl_job_add_unreadable(struct pl_job *job, int64_t rank) {
    arrput(job->merger->unreadable_ranks, rank);
}

char *pl_rank_fate(const struct pl_rank *rank) {
    if (rank->outcome.kind == PL_OOM_KILLED && !rank->process)
        return pl_format("ran out of memory");
    return rank->is_unfinished ? pl_format("stops without an end")
                               : pl_label_outcome(rank->outcome);
}

static bool has_lower_number(const void *a, const void *b) {
    return (uint64_t)((const struct pl_rank *)a)->number <
           (uint64_t)((const struct pl_rank *)b)->number;
}

static void list_hosts(struct pl_job *job) {
    PL_AUTO_MAP struct pl_map index = {0};
    PL_EACH (rank, job->ranks) {
        if (!rank->host) continue;
        uint32_t position = pl_map_get(&index, rank->host);
        if (position >= arrlenu(job->hosts)) {
            pl_map_put(&index, rank->host, position = (uint32_t)arrlen(job->hosts));
            arrput(job->hosts, ((struct pl_host){rank->host, NULL, PL_NONE, PL_NONE, PL_NONE, ""}));
        }
        arrput(job->hosts[position].ranks, (uint32_t)(rank - job->ranks));
    }
}

// Which host an absent rank had is not known, so with --host none is called missing.
static void list_absent(struct pl_job *job, const struct pl_rank_choice *choice) {
    PL_AUTO_MAP struct pl_map present = {0};
    int64_t **damaged = &job->merger->unreadable_ranks, count = job->world_size;
    PL_EACH (rank, job->ranks) {
        if (rank->number == PL_NONE) continue;
        pl_map_put(&present, (uint64_t)rank->number, 0);
        if (job->parts[rank->part].is_damaged) arrput(*damaged, rank->number);
        if (!job->world_size) count = rank->number;
    }
    if (!present.count) return;
    pl_median(*damaged);
    PL_EACH (rank, *damaged) {
        pl_map_put(&present, (uint64_t)*rank, 0);
        pl_ranges_extend(&job->damaged, *rank);
    }
    for (int64_t rank = 0; !choice->hosts && rank < pl_lower(count, PL_MOST_RANKS); rank++)
        if (pl_map_get(&present, (uint64_t)rank) == PL_ABSENT &&
            (!choice->ranks || pl_rank_choice_admits(choice, rank, "")))
            pl_ranges_extend(&job->missing, rank);
}

// A launcher stops the other ranks once one has failed, and clocks are never exact. So a rank that
// was stopped comes after any that was not.
static void find_first_death(struct pl_job *job) {
    // A capture without an end went down with its host, or else was merely cut short.
    size_t troubled = 0;
    PL_EACH (rank, job->ranks) troubled += pl_rank_has_failed(rank) || rank->is_unfinished;
    bool was_stopped = false;
    PL_EACH (rank, job->ranks) {
        bool stops_early =
            rank->is_unfinished &&
            (rank->has_raised || (troubled > 1 && job->duration_ns - rank->ended_ns > PL_SECOND));
        if (!pl_rank_has_failed(rank) && !stops_early) continue;
        bool is_stopped =
            rank->outcome.kind != PL_OOM_KILLED &&
            (rank->was_stopped || (rank->outcome.kind == PL_SIGNALED &&
                                   rank->outcome.code == SIGTERM && !rank->has_raised));
        if (job->first_dead &&
            (is_stopped == was_stopped ? rank->failed_ns >= job->first_dead->failed_ns
                                       : is_stopped))
            continue;
        job->first_dead = rank;
        was_stopped = is_stopped;
    }
}

static bool exceeds_more(const void *left, const void *right) {
    const struct pl_line_excess *a = left, *b = right;
    return a->bytes - a->median_bytes > b->bytes - b->median_bytes;
}

static struct pl_contrast contrast(const struct pl_job *job, enum pl_side side) {
    const struct pl_frame *frames = job->model->frames;
    const struct pl_rank *worst = job->ranks;
    PL_EACH (rank, job->ranks) {
        if (rank->memory[side].peak_bytes > worst->memory[side].peak_bytes) worst = rank;
    }
    if (!worst || !worst->memory[side].device) return (struct pl_contrast){0};
    const struct pl_held_line *lines = worst->memory[side].lines;
    PL_AUTO_MAP struct pl_map index = {0};
    PL_EACH (line, lines)
        pl_map_put(&index, pl_scope_key(&frames[line->frame], PL_SCOPE_LINE),
                   (uint32_t)(line - lines));
    PL_AUTO_FREE int64_t **held = pl_zalloc(arrlenu(lines), sizeof *held);
    PL_AUTO_ARRAY int64_t *peaks = NULL;
    PL_EACH (rank, job->ranks) {
        if (rank == worst || !rank->memory[side].device) continue;
        arrput(peaks, (int64_t)rank->memory[side].peak_bytes);
        PL_EACH (line, rank->memory[side].lines) {
            uint32_t row = pl_map_get(&index, pl_scope_key(&frames[line->frame], PL_SCOPE_LINE));
            if (row != PL_ABSENT) arrput(held[row], (int64_t)line->bytes);
        }
    }
    if (!peaks) return (struct pl_contrast){0};
    struct pl_contrast result = {worst, (uint64_t)pl_median(peaks)};
    for (size_t i = 0; i < arrlenu(lines); i++) {
        PL_EXTEND(held[i], arrlenu(peaks));
        struct pl_line_excess line = {lines[i].frame, lines[i].bytes, (uint64_t)pl_median(held[i])};
        // Sampling alone moves a line by less than this.
        if (line.bytes > line.median_bytes + worst->memory[side].peak_bytes / 200)
            arrput(result.lines, line);
        arrfree(held[i]);
    }
    PL_SORT_STABLY(result.lines, exceeds_more);
    return result;
}

void pl_job_conclude(struct pl_job *job, const struct pl_rank_choice *choice) {
    PL_EACH (rank, job->ranks) {
        if (rank->number == PL_NONE) rank->name = job->parts[rank->part].name;
    }
    PL_SORT_STABLY(job->ranks, has_lower_number);
    list_hosts(job);
    list_absent(job, choice);
    pl_job_join_steps(job);
    pl_job_set_clocks(job);
    find_first_death(job);
    pl_job_find_lag(job);
    for (enum pl_side side = 0; side < PL_SIDE_COUNT; side++)
        job->contrasts[side] = contrast(job, side);
}
