// How long a run's steps took, in all and by phase.
#pragma once

#include "model/model.h"

// Of the steps whose duration is known. Without any, all but the count is PL_NONE.
struct pl_phase_summary {
    enum pl_phase phase;
    int64_t count; // Of all its steps.
    int64_t total_ns, mean_ns, p50_ns, p90_ns, p99_ns;
    double tokens_per_s; // Of the steps that have a size as well; negative if none has.
};

struct pl_outlier {
    const struct pl_step *step; // The worst; NULL if there is none.
    int64_t median_ns;          // Of the steps that it was compared with.
    uint64_t count;
};

struct pl_step_summary {
    int64_t total_ns;                // PL_NONE if there are no steps.
    int64_t count;                   // With those that a long job left out.
    struct pl_phase_summary *phases; // An stb_ds array.
    struct pl_outlier outlier;
};

// Of one process or, with 0, of all.
struct pl_step_summary pl_step_summary_make(const struct pl_model *model, uint32_t only);
// Of a rising stb_ds array: between the two nearest values, as NumPy does it. PL_NONE if it is
// NULL.
int64_t pl_percentile(const uint64_t *sorted, unsigned percent);
