// Who held the memory at one moment, by call stack.
#pragma once

#include "analyze/balance.h"

struct pl_call {
    uint32_t frame, depth;
    uint32_t rank;                  // Among the calls of its caller; 0 is the largest.
    uint64_t bytes, resident_bytes; // Its callees' included.
};

// An stb_ds array in which each call is followed by its callees, largest first.
struct pl_call *pl_call_tree_make(const struct pl_model *model, const struct pl_share *shares);
