// Which stage of a job, between its checkpoints or in its steps, built up a device's peak.
#pragma once

#include "model/model.h"

// Stages whose names differ only in their numbers, and that leave more behind each time.
struct pl_accumulation {
    uint32_t first_name, last_name; // 0 if there is none.
    uint64_t count;
    int64_t from_bytes, to_bytes; // After the first and the last.
    int64_t share_bytes;          // What they had added, and was still held, at the peak.
};

struct pl_stage_verdict {
    // The one stage that had added the most of what was held at the peak; 0 if there is none.
    uint32_t name;
    int64_t share_bytes, base_bytes;
    struct pl_accumulation accumulation;
};

// Growth under `least_bytes` is no accumulation.
struct pl_stage_verdict pl_stages_judge(const struct pl_model *model, uint32_t device,
                                        int64_t least_bytes);
