// Everything that the renderers show about one run, worked out once.
#pragma once

#include "analyze/activity.h"
#include "analyze/breakdown.h"
#include "analyze/call_tree.h"
#include "analyze/cards.h"
#include "analyze/diagnosis.h"
#include "analyze/excerpts.h"
#include "analyze/rank_choice.h"
#include "analyze/rankings.h"
#include "analyze/steps.h"
#include "base/error.h"
#include "model/selection.h"

struct pl_given_limit {
    char device[32]; // Empty if the user named none.
    uint64_t bytes;
};

struct pl_question {
    uint32_t pid; // Only this process, at its own peak; 0 for the whole job.
    bool by_stack;
    int64_t at_ns, spike_bytes, jump_bytes; // PL_NONE unless the user chose one.
    struct pl_given_limit *limits;          // An stb_ds array.
    struct pl_selection selection;          // The caller applies it to the model.
    struct pl_rank_choice choice;           // And this to the runs.
    bool merges_ranks;                      // The runs of one job get one report.
};
#define PL_USUAL_QUESTION                                                                          \
    ((struct pl_question){.at_ns = PL_NONE, .spike_bytes = PL_NONE, .jump_bytes = PL_NONE})

struct pl_view {
    bool is_known;
    int64_t time_ns; // May be PL_NONE.
    struct pl_breakdown breakdown;
    struct pl_call *calls;     // Only if asked for.
    struct pl_site *operators; // Only for traces.
};

enum pl_severity { PL_MODERATE, PL_HIGH, PL_CRITICAL };
extern const char *const pl_severity_names[];
// For host memory without a limit.
#define PL_HIGH_BYTES (200 * PL_GIB)
#define PL_CRITICAL_BYTES (400 * PL_GIB)

struct pl_device_report {
    uint32_t row;
    const char *name;
    const char *limit_source;
    uint64_t limit_bytes, file_backed_bytes, profiler_bytes;
    enum pl_severity severity;
    const struct pl_point *timeline;
    bool has_holders; // If not, its views have only a total.
    struct pl_view peak, chosen, end;
    const struct pl_imported_device *imported;
    uint32_t peak_frame;                // The line that took it to its peak, or 0.
    int64_t reserved_peak_bytes;        // Or PL_NONE.
    int64_t growth_bytes_per_s;         // Or PL_NONE.
    int64_t utilization_percent;        // The mean, or PL_NONE.
    const struct pl_plan_row *peak_row; // May be NULL.
    bool is_exact;                      // A recorded GPU, or pinned memory.
    struct pl_card_report card;
};

struct pl_process_report {
    const struct pl_process *process;
    bool measured, detailed; // It has a peak; it still has its lines too.
    uint64_t peak_bytes;
    struct pl_breakdown at_end;
};

struct pl_refusal_report {
    struct pl_site site; // With the largest request, and how many there were.
    const char *device;
    const struct pl_refusal *latest;
    struct pl_view held; // At the latest.
    bool is_on_gpu;      // A recorded one, which alone has a shortage.
    struct pl_shortage shortage;
    uint32_t part; // Of a merged job.
};

// What is not known is PL_NONE, as most is for another tool's verdict.
struct pl_leak_report {
    struct pl_leak leak;
    const struct pl_device_report *device; // NULL for another tool's verdict.
    const struct pl_site *site;            // At the device's peak; may be NULL.
    int64_t growth_bytes, span_ns;
    int64_t bytes_per_step;
    uint32_t step;              // The name of that step or mark.
    int64_t until_limit_ns;     // From the end of the run.
    uint32_t part;              // Of a merged job.
    int64_t device_bytes_per_s; // What that time goes by.
    bool ended_with_loop;       // It grew until the job's main loop ended, well before the job.
    enum pl_activity activity;
};

struct pl_finding {
    enum pl_severity severity;
    char *title, *evidence, *advice;
};

// Lists are stb_ds arrays, largest first. They point into the model, which must outlive them.
struct pl_report {
    const struct pl_model *model;
    struct pl_question question;
    struct pl_run run;
    const struct pl_process *subject; // The root, or the process asked about; may be row 0.
    struct pl_device_report *devices;
    struct pl_process_report *processes;
    struct pl_refusal_report *refusals;
    struct pl_profile profile;
    struct pl_excerpt *excerpts;
    struct pl_leak_report *leaks;
    bool has_history; // It can say what its spikes were.
    struct pl_diagnosis diagnosis;
    struct pl_step_summary steps;
    struct pl_rankings rankings;
    enum pl_severity severity;
    struct pl_finding *findings;
    char **notices;
    const struct pl_job *job; // NULL unless it has ranks.
};

struct pl_error *pl_report_make(const struct pl_model *model, struct pl_question question,
                                struct pl_report *report);
void pl_report_deinit(struct pl_report *report);

// False for the other processes, where one was asked about.
static inline bool pl_report_covers(const struct pl_report *report, uint32_t process) {
    return !report->question.pid || report->subject == &report->model->processes[process];
}

// The level from which memory counts as near its limit.
static inline uint64_t pl_near_limit(uint64_t limit_bytes) {
    return limit_bytes - limit_bytes / 10;
}
