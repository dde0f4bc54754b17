// How a stage's peak was built up: by one large stage, or by what repeated ones kept.
#pragma once

#include "analyze/stages.h"

struct pl_build_up {
    int64_t bytes; // The peak.
    // The stage that added the most, apart from what it kept as one repeat of several. May be NULL.
    const struct pl_stage *largest;
    int64_t largest_bytes;
    // The first and last repeat of the family that kept the most; NULL if none accumulates.
    const struct pl_stage *first, *last;
    int64_t repeats, family_bytes;
    int64_t accumulated_bytes; // By all families.
    bool is_still_growing;     // As the run ends.
};

// `top` is one of the stages.
struct pl_build_up pl_build_up_find(const struct pl_stage *stages, const struct pl_stage *top,
                                    int64_t duration_ns);
