// Tells a level that keeps growing from one that levels off, or rises and falls.
#pragma once

#include "model/model.h"

struct pl_growth {
    bool is_lasting;                   // If not, the rest is not filled in.
    int64_t start_ns, warm_ns, end_ns; // The rate is that of the time after the warm-up.
    int64_t bytes, bytes_per_s;
    int64_t
        likelihood_ppm; // A score: it rises with the number of steps up and with their steadiness.
};

// A quick test that most lines fail.
bool pl_growth_is_possible(const struct pl_point *points);

// `allocated_ns` is when a block was last added, and `horizon_ns` when the job began to shut down.
// `begun_ns` is when its start-up was over, or 0 if that is not known.
struct pl_growth pl_growth_judge(const struct pl_point *points, int64_t allocated_ns,
                                 int64_t begun_ns, int64_t horizon_ns);

// When the job as a whole began to shut down.
int64_t pl_growth_horizon(const struct pl_run *run);

// How fast the level that is never given back rose, once the first quarter of the run was over.
int64_t pl_growth_of_run(const struct pl_point *points, const struct pl_run *run);
