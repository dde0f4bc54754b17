// One job of several ranks, from one file or many. Each file is analysed as a run, reduced to a
// share of a fixed budget, and can then be dropped. Figures that are not known are PL_NONE.
#pragma once

#include "analyze/report.h"

// One file's run.
struct pl_part {
    uint32_t name, host; // The caller gives it its name, before the job is ended.
    int64_t rank;        // If it has just one.
    bool is_damaged;
    int64_t started_unix_ns, duration_ns; // The start is PL_NONE if the file has no clock.
    int64_t start_ns;                     // On the job's clock.
    int64_t clock_offset_ns;              // By which its clock was ahead of the others.
    bool is_clock_checked;
    size_t first_step, step_count; // Rows of the job's model.
    struct pl_phase_summary *phases;
    int64_t steps_total_ns;
    struct pl_gpu gpu; // All of them together; its window is 0 if it had none.
};

// A rank's memory on the host, or on its fullest GPU.
struct pl_rank_memory {
    uint32_t device; // Its name in the rank's own file; 0 if it has none.
    uint64_t peak_bytes, limit_bytes;
    int64_t peak_ns;
    struct pl_point *timeline;
    struct pl_held_line {
        uint32_t frame;
        uint64_t bytes;
    } * lines; // At the peak, largest first.
};

// A process with its helpers; or a worker that has a job but no number.
struct pl_rank {
    int64_t number;
    uint32_t name, host, part;
    uint32_t process; // A row of the job's model; 0 in another tool's file.
    struct pl_outcome outcome;
    bool is_unfinished, was_stopped; // Its capture stops early; a launcher asked it to end.
    bool was_dismissed;              // Its exit status means no failure.
    char *last_words;                // What it held or was refused as it failed; may be NULL.
    int64_t started_ns, ended_ns;
    bool has_raised;   // An exception, which may be well before its end.
    int64_t failed_ns; // When it did, or else its end.
    struct pl_rank_memory memory[PL_SIDE_COUNT];
    struct pl_leak leak; // The fastest; its frame is 0 if it has none.
    int64_t collective_ns;
    uint32_t *steps;           // Rows of the job's model.
    int64_t step_ns;           // The median.
    int64_t straggles, lag_ns; // The steps that it held up, and by how much in all.
};

static inline bool pl_rank_has_failed(const struct pl_rank *rank) {
    return rank->outcome.kind == PL_OOM_KILLED || (rank->outcome.code && !rank->was_dismissed);
}

struct pl_host {
    uint32_t name;
    uint32_t *ranks; // Rows of the job's.
    int64_t peak_bytes, peak_ns, limit_bytes;
    const char *limit_source;
    enum pl_severity severity;
};

// What makes a rank the straggler of a step.
enum pl_lag_basis { PL_WAITED_LEAST, PL_TOOK_LONGEST, PL_STARTED_LAST, PL_LAGS_OVERALL, PL_EVEN };
extern const char *const pl_lag_basis_names[];

// One step, as all the ranks that have it took it.
struct pl_joint_step {
    struct pl_turn {
        uint32_t rank, step; // Rows of the job and of its model.
    } * turns;
    const struct pl_rank *straggler; // NULL if the ranks are even.
    enum pl_lag_basis basis;
    int64_t median_ns, lag_ns, collective_ns; // The last is the median too.
};

struct pl_line_excess {
    uint32_t frame;
    uint64_t bytes, median_bytes;
};

// The rank with the highest peak, against the median of the others.
struct pl_contrast {
    const struct pl_rank *worst; // NULL unless two ranks have such memory.
    uint64_t median_bytes;
    struct pl_line_excess *lines; // The largest excess first.
};

enum pl_clocks { PL_ONE_CLOCK, PL_CLOCKS_AGREE, PL_CLOCKS_ALIGNED, PL_CLOCKS_UNCHECKED };
extern const char *const pl_clocks_names[];

// Lists are stb_ds arrays. Texts, frames and stacks are those of its own model.
struct pl_job {
    struct pl_model *model;
    uint32_t id;
    int64_t world_size, duration_ns;
    struct pl_part *parts;
    struct pl_rank *ranks; // By number.
    struct pl_host *hosts;
    struct pl_number_range *missing, *damaged;
    enum pl_clocks clocks;
    struct pl_joint_step *steps;
    struct pl_contrast contrasts[PL_SIDE_COUNT];
    const struct pl_rank *first_dead, *lagging; // Either may be NULL.
    int64_t lag_ns;                             // For which the others waited for the lagging one.
    int64_t collective_ns;                      // The median.
    uint32_t *process_parts;                    // For each process of the model but row 0.
    uint32_t *input_parts;
    struct pl_merger *merger;
};

// A run, with the work that can be done beside other runs'.
struct pl_analysed_run {
    struct pl_report report;
    uint32_t *sites;
    bool is_by_stack;       // The job's report is.
    int64_t *collective_ns; // From pl_collectives_time.
};
struct pl_analysed_run pl_analysed_run_make(const struct pl_model *model,
                                            struct pl_question question);
void pl_analysed_run_deinit(struct pl_analysed_run *run);

// The ranks that a run has, rising, as an stb_ds array.
int64_t *pl_ranks_list(const struct pl_model *model);
// On its own clock; PL_NONE if it has none.
int64_t pl_model_start_ns(const struct pl_model *model);
// PL_NONE for a launcher. In another tool's file, any process has the file's rank.
int64_t pl_process_rank(const struct pl_model *model, uint32_t process);

// `files` is how many there may be, and decides how much of each is kept.
struct pl_job *pl_job_create(size_t files);
void pl_job_destroy(struct pl_job *job);
void pl_job_add(struct pl_job *job, const struct pl_analysed_run *run,
                const struct pl_rank_choice *choice);
// A file of that rank could not be read at all.
void pl_job_add_unreadable(struct pl_job *job, int64_t rank);

// Either of these ends the adding. The first makes one report of all the parts. The second adds
// the job to the report of its only part.
struct pl_report pl_job_merge(struct pl_job *job, struct pl_question question);
void pl_job_attach(struct pl_job *job, struct pl_report *report);

static inline bool pl_report_is_merged(const struct pl_report *report) {
    return report->job && arrlen(report->job->parts) > 1;
}

// NULL unless the report is merged.
static inline const struct pl_part *pl_report_part(const struct pl_report *report, uint32_t part) {
    return pl_report_is_merged(report) ? &report->job->parts[part] : NULL;
}

// How it ended, such as "was killed by SIGKILL", to be freed; NULL if that is not known.
char *pl_rank_fate(const struct pl_rank *rank);

// Where only `most` can be shown: the ones that say the most, in their usual order. Each returns an
// stb_ds array.
const struct pl_rank **pl_job_telling_ranks(const struct pl_job *job, size_t most);
const struct pl_host **pl_job_telling_hosts(const struct pl_job *job, size_t most);
const struct pl_joint_step **pl_job_telling_steps(const struct pl_job *job, size_t most);

// The first two are the sides of memory, in bytes; the others are of steps, in nanoseconds.
enum pl_heat { PL_HEAT_STEP = PL_SIDE_COUNT, PL_HEAT_COLLECTIVE, PL_HEAT_COUNT };
// A rank's highest figure in each of `count` stretches of the job; 0 where it had none.
void pl_rank_highs(const struct pl_job *job, const struct pl_rank *rank, unsigned heat,
                   uint64_t *highs, size_t count);
