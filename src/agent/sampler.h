// Chooses the blocks to record. Large ones always are. For the rest, the stream of allocated bytes
// is cut into gaps with one random point in each, and a block weighs one gap per point that it
// covers. That is unbiased like Poisson sampling, and far steadier on runs of allocations.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

#define PL_SAMPLE_GAP_BYTES (64 * PL_KIB)

// Zeroed means new: the first allocation takes the slow path.
struct pl_sampler {
    size_t countdown; // Bytes that may pass unseen. Below `exact_bytes`, so no large block does.
    uint64_t beyond_countdown, after_point, point_weight_bytes;
    uint64_t gap_bytes, exact_bytes, random;
    uint32_t high_water_blocks;
    // Since the last review of the budget:
    uint32_t samples, exact_blocks, exact_frees;
    int64_t cost_ns, reviewed_ns, reviewed_cpu_ns, credit_ns;
};

// The fast path: true if the block is of no interest.
PL_INLINE bool pl_sampler_passes(struct pl_sampler *sampler, size_t bytes) {
    return PL_LIKELY(!__builtin_sub_overflow(sampler->countdown, bytes, &sampler->countdown));
}

struct pl_choice {
    bool record;
    uint64_t weight_bytes; // 0 for a block that is tracked exactly.
};

// Must follow each pl_sampler_passes that returned false, with the same size.
struct pl_choice pl_sampler_choose(struct pl_sampler *sampler, size_t bytes);
// Accounts for one recorded block, and widens or narrows the gap to stay within the budget.
void pl_sampler_charge(struct pl_sampler *sampler, struct pl_choice choice, int64_t cost_ns);
// For a sampler that keeps its budget in another way. The gap is a power of two.
void pl_sampler_set_gap(struct pl_sampler *sampler, uint64_t gap_bytes);
// After fork, so that parent and child do not draw the same points.
void pl_sampler_reseed(struct pl_sampler *sampler);
