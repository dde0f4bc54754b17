// When memory grew abruptly: spikes between samples, and jumps between checkpoints.
#pragma once

#include "model/model.h"

struct pl_spike {
    const struct pl_rise *rise;
    uint32_t frame; // The line behind it, or 0.
};

// A line or, for spikes without one, a checkpoint.
struct pl_spike_place {
    uint32_t frame, checkpoint;
    uint64_t count, growth_bytes;
};

struct pl_jump {
    const struct pl_mark *from, *to;
    uint32_t device;
    int64_t growth_bytes;
};

// stb_ds arrays. The places have the most spikes first; the others follow time.
struct pl_diagnosis {
    struct pl_spike *spikes;
    struct pl_spike_place *places;
    const struct pl_mark **checkpoints;
    struct pl_jump *jumps;
    bool misses_spikes; // There were more than the model keeps.
};

// Either threshold may be PL_NONE, for the usual one. `sites` is from pl_sites_find.
struct pl_diagnosis pl_diagnosis_make(const struct pl_model *model, const uint32_t *sites,
                                      int64_t spike_bytes, int64_t jump_bytes);
void pl_diagnosis_deinit(struct pl_diagnosis *diagnosis);
