// Which step or checkpoint recurs most often in a period. Each leak asks that of another period.
#pragma once

#include "analyze/stages.h"

struct pl_repeat {
    const struct pl_stage *stage;
    int64_t before, steps_before; // The family's repeats until then, those left out included.
};

// Consecutive repeats of one family.
struct pl_repeats {
    const struct pl_repeat *first;
    size_t count;
    // How many processes take the family's steps side by side, as the ranks under one launcher do.
    // That many repeats are one step of the job. At least 1.
    int64_t abreast;
};

// An stb_ds array that points into the stages.
struct pl_family *pl_families_list(const struct pl_stage *stages);
void pl_families_drop(struct pl_family **families);
#define PL_AUTO_FAMILIES PL_CLEANUP(pl_families_drop)

// Of the step that begins most often in a period or, with under three of any, of the step or
// checkpoint that does. None if nothing comes three times in the whole run.
struct pl_repeats pl_repeats_commonest(const struct pl_family *families, int64_t from_ns,
                                       int64_t to_ns);
// How many of them start at that time or before.
size_t pl_repeats_until(struct pl_repeats repeats, int64_t time_ns);

// With those that were left out.
static inline int64_t pl_repeats_total(struct pl_repeats repeats) {
    return repeats.first ? repeats.first[repeats.count].before - repeats.first->before : 0;
}
