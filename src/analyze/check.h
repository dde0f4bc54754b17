// Holds runs to their budgets.
#pragma once

#include "analyze/diff.h"

enum pl_bound_kind {
    PL_MAX_PEAK,
    PL_MAX_ADDED,
    PL_MAX_LEAK,
    PL_MAX_STEP_TIME,
    PL_MAX_GROWTH,
    PL_MAX_SLOWDOWN
};

enum { PL_MEAN = -1 };

// One budget.
struct pl_bound {
    enum pl_bound_kind kind;
    const char *option, *text; // As the user gave it.
    char subject[64];          // A device or a kind of step; empty if they named none.
    double amount;             // Bytes, bytes a second or a step, nanoseconds, or a fraction.
    bool is_relative, is_per_step;
    int percentile; // Of the steps, or PL_MEAN.
};

enum pl_ruling { PL_PASSED, PL_FAILED, PL_UNANSWERED }; // Each outweighs the ones before it.

// A line, an operator or a kernel that a failure is put down to.
struct pl_culprit {
    char *name, *source;          // The source may be NULL.
    const struct pl_model *model; // NULL unless it is a line.
    uint32_t frame;
    enum pl_unit unit;
    int64_t amount;
};

struct pl_verdict {
    const struct pl_bound *bound;
    enum pl_ruling ruling;
    const char *run; // NULL if there is but one.
    char *subject;   // The device or the steps; NULL if there is none.
    enum pl_unit unit;
    int64_t measured, allowed; // PL_NONE where they are not known.
    int64_t baseline;          // If this is known, the other two are increases over it.
    const char *reason;        // Why it is unanswered; static text.
    struct pl_culprit *culprits;
};

// Lists are stb_ds arrays.
struct pl_check {
    enum pl_ruling ruling;
    struct pl_verdict *verdicts; // At least one for each budget.
    char **notices;
    struct pl_model *places; // The culprits' frames.
};

struct pl_case {
    const struct pl_bound *bounds; // An stb_ds array.
    const struct pl_report *runs;
    size_t count;
    const struct pl_diff *diff; // From the baseline to the runs; NULL if no budget needs one.
    const char *gap; // What the input or the baseline lacks as a whole, as static text; or NULL.
    size_t most_culprits;
    struct pl_shelf shelf;
};

// An error if a run could not be read again. Deinit in any case.
struct pl_error *pl_check_make(struct pl_case question, struct pl_check *check);
void pl_check_deinit(struct pl_check *check);
