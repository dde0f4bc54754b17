// A device's history, cut at its checkpoints or steps.
#pragma once

#include "model/model.h"

struct pl_stage {
    uint32_t name;   // 0 before the first mark, and after a call has ended.
    uint32_t family; // The same for the repeats of a stage, and never above its own index.
    bool is_warm_up; // The first step of its family.
    bool is_step;
    int64_t start_ns;
    int64_t base_bytes, peak_bytes, end_bytes;
    int64_t repeats;  // More than one if those that followed it were left out.
    uint32_t process; // That took the step; 0 if that is not known.
};

// An stb_ds array, empty if the run has no marks.
struct pl_stage *pl_stages_list(const struct pl_model *model, uint32_t device);
