// Everything that the renderers show, worked out once.
#pragma once

#include "analyze/breakdown.h"
#include "analyze/call_tree.h"
#include "base/error.h"

struct pl_question {
    uint32_t pid;                   // Only this process, at its own peak; 0 for the whole job.
    const struct pl_model *earlier; // A state of the same model to explain too, or NULL.
    bool by_stack;
};

struct pl_view {
    int64_t time_ns;
    struct pl_breakdown breakdown;
    struct pl_call *calls; // Only if asked for.
};

struct pl_device_report {
    const char *name;
    const char *limit_source;
    uint64_t limit_bytes, file_backed_bytes, profiler_bytes;
    const struct pl_point *timeline;
    struct pl_view peak;
    struct pl_view chosen; // If the question has an earlier state.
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
    int64_t time_ns;
};

enum pl_severity { PL_MODERATE, PL_HIGH, PL_CRITICAL };

struct pl_finding {
    enum pl_severity severity;
    char *title, *evidence;
    const char *advice;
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
    struct pl_site *lines; // With all that each allocated over the run as its bytes.
    struct pl_finding *findings;
    char **notices;
};

struct pl_error *pl_report_make(const struct pl_model *model, struct pl_question question,
                                struct pl_report *report);
void pl_report_deinit(struct pl_report *report);
