// Everything that some runs measured by call stack, in one set of stacks: what a flame graph shows.
#pragma once

#include "analyze/report.h"

enum pl_measure_kind {
    PL_MEASURE_RESIDENT,
    PL_MEASURE_REQUESTED,
    PL_MEASURE_AT_END,
    PL_MEASURE_LINE_PEAK,
    PL_MEASURE_ALLOCATED,
    PL_MEASURE_ALLOCATIONS,
    PL_MEASURE_COPIED,
    PL_MEASURE_CPU,
    PL_MEASURE_PYTHON,
    PL_MEASURE_NATIVE,
    PL_MEASURE_SYSTEM,
    PL_MEASURE_WAIT,
    PL_MEASURE_HOST,
    PL_MEASURE_GPU,
    PL_MEASURE_KIND_COUNT
};

enum pl_unit { PL_UNIT_BYTES, PL_UNIT_NANOSECONDS, PL_UNIT_COUNT };

struct pl_sample_weight {
    uint32_t sample;
    int64_t value;
};

// The memory of two devices is never added up, so each has measures of its own.
struct pl_measure {
    char *name; // "resident" on the host, "resident:cuda:0" elsewhere.
    enum pl_measure_kind kind;
    enum pl_unit unit;
    int64_t total;
    // In the order of the samples that have any. All are positive, and their sum does not overflow.
    struct pl_sample_weight *weights;
};

struct pl_stack_sample {
    uint32_t stack, pid; // The pid is 0 if it is unknown or was not asked for.
};

struct pl_stack_profile {
    // Only its texts, frames and stacks are used. The texts are valid UTF-8 without control
    // characters, and no frame is inlined. With several runs, each stack starts with its run.
    struct pl_model *names;
    uint32_t *labels;        // For each frame, a text that says its line too.
    uint32_t *first_callees; // By stack, for analyze/stack_names.h.
    uint32_t title;
    int64_t started_unix_ns, duration_ns; // Of a single run; 0 if not known.
    struct pl_stack_sample *samples;
    struct pl_measure *measures; // Those that are not all zero.
    size_t usual;                // The measure to show first.
};

struct pl_stack_profile pl_stack_profile_make(const struct pl_report *reports, size_t count,
                                              bool by_process);
void pl_stack_profile_deinit(struct pl_stack_profile *profile);

// Drops all other measures; false if there is none of that name. A name without a device that the
// host does not have means the device with the most.
bool pl_stack_profile_keep(struct pl_stack_profile *profile, const char *name);
