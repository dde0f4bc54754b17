#include "agent/sampler.h"

#include "agent/tracked.h"
#include "base/clock.h"

#define WIDEST_GAP_BYTES (64 * PL_MIB)
#define ALWAYS_EXACT_BYTES PL_MIB // Unless such blocks alone cost several times the budget.
#define CREDIT_NS (4 * PL_MS)
#define UNSEEN_COST_NS 300           // The free, and the recorder's share.
#define LONGEST_COST_NS (20 * PL_US) // More than that was preemption.

enum {
    CPU_PER_BUDGET = 160,
    CHURN_THRIFT = 4, // Samples that die at once say nothing of a peak or a leak, and get less.
    CHURN_SWING_BLOCKS = 8,
    RECORDS_PER_REVIEW = 64,
    ALWAYS_ALLOWED_PER_SECOND = 2000,
    BLOCKS_PER_DOUBLING = PL_TRACKED_CAPACITY / 8,
};

void pl_sampler_reseed(struct pl_sampler *sampler) {
    sampler->reviewed_ns = pl_now_ns();
    sampler->reviewed_cpu_ns = 0;
    sampler->random = pl_mix((uintptr_t)sampler, (uint64_t)sampler->reviewed_ns);
}

// Returns the bytes that lie before the next point.
static uint64_t draw_point(struct pl_sampler *sampler) {
    sampler->random += 0x9e3779b97f4a7c15u;
    uint64_t offset = pl_mix(sampler->random, sampler->random >> 29) & (sampler->gap_bytes - 1);
    uint64_t distance = sampler->after_point + offset;
    sampler->after_point = sampler->gap_bytes - 1 - offset;
    sampler->point_weight_bytes = sampler->gap_bytes;
    return distance;
}

static void widen(struct pl_sampler *sampler, int64_t allowance_ns, bool is_churn) {
    if (sampler->samples >= sampler->exact_blocks) {
        sampler->gap_bytes *= sampler->cost_ns > 2 * allowance_ns && is_churn ? 4 : 2;
        return;
    }
    // Large blocks that stay are bounded by memory, so only those that churn are worth sampling.
    bool churning = sampler->exact_frees * 2 >= sampler->exact_blocks;
    if (churning &&
        (sampler->exact_bytes < ALWAYS_EXACT_BYTES || sampler->cost_ns > 5 * allowance_ns))
        sampler->exact_bytes *= 2;
}

static void narrow(struct pl_sampler *sampler) {
    if (sampler->gap_bytes == sampler->exact_bytes || sampler->exact_bytes > ALWAYS_EXACT_BYTES)
        sampler->exact_bytes /= 2;
    sampler->gap_bytes /= 2;
}

// Even a slow leak amid churn keeps making new highs. The mark follows a real fall down.
static bool passes_high_water(struct pl_sampler *sampler, uint32_t live_blocks) {
    uint32_t mark = sampler->high_water_blocks;
    sampler->high_water_blocks =
        (uint32_t)pl_min(pl_max(mark, live_blocks), live_blocks + CHURN_SWING_BLOCKS);
    return live_blocks > mark;
}

static void review(struct pl_sampler *sampler) {
    int64_t now_ns = pl_now_ns(), cpu_ns = pl_thread_cpu_ns();
    int64_t allowance_ns = (cpu_ns - sampler->reviewed_cpu_ns) / CPU_PER_BUDGET;
    int64_t records = sampler->samples + sampler->exact_blocks;
    int64_t free_records =
        (now_ns - sampler->reviewed_ns) / (PL_SECOND / ALWAYS_ALLOWED_PER_SECOND);
    int64_t credit_ns = sampler->credit_ns + allowance_ns - sampler->cost_ns;
    uint32_t live_blocks = pl_tracked_count();
    bool is_growing = passes_high_water(sampler, live_blocks);
    bool is_churn = !is_growing && sampler->samples >= sampler->exact_blocks;
    int64_t thrift = is_churn ? CHURN_THRIFT : 1;
    int64_t cost_ns = sampler->cost_ns * thrift;
    if ((is_churn || credit_ns < 0) && cost_ns > allowance_ns && records * thrift > free_records)
        widen(sampler, allowance_ns, is_churn);
    else if (cost_ns * 3 < allowance_ns || records * thrift * 3 < free_records ||
             (is_growing && credit_ns > CREDIT_NS / 2))
        narrow(sampler);

    // The gap also grows with the heap, so that the table of live blocks never fills.
    uint64_t floor_bytes = PL_SAMPLE_GAP_BYTES << live_blocks / BLOCKS_PER_DOUBLING;
    sampler->exact_bytes = pl_min(pl_max(sampler->exact_bytes, floor_bytes), WIDEST_GAP_BYTES);
    sampler->gap_bytes = pl_min(pl_max(sampler->gap_bytes, sampler->exact_bytes), WIDEST_GAP_BYTES);
    sampler->credit_ns = credit_ns < 0 ? 0 : (int64_t)pl_min((uint64_t)credit_ns, CREDIT_NS);
    sampler->samples = sampler->exact_blocks = sampler->exact_frees = 0;
    sampler->cost_ns = 0;
    sampler->reviewed_ns = now_ns;
    sampler->reviewed_cpu_ns = cpu_ns;
}

static void set_distance(struct pl_sampler *sampler, uint64_t distance) {
    sampler->countdown = pl_min(distance, sampler->exact_bytes - 1);
    sampler->beyond_countdown = distance - sampler->countdown;
}

struct pl_choice pl_sampler_choose(struct pl_sampler *sampler, size_t bytes) {
    uint64_t distance = sampler->countdown + bytes + sampler->beyond_countdown;
    if (!sampler->gap_bytes) {
        *sampler = (struct pl_sampler){.gap_bytes = PL_SAMPLE_GAP_BYTES,
                                       .exact_bytes = PL_SAMPLE_GAP_BYTES,
                                       .credit_ns = CREDIT_NS};
        pl_sampler_reseed(sampler);
        distance = draw_point(sampler);
    }
    struct pl_choice choice = {.record = bytes >= sampler->exact_bytes};
    if (!choice.record) {
        for (; bytes > distance; distance = draw_point(sampler)) {
            bytes -= distance + 1;
            choice = (struct pl_choice){true, choice.weight_bytes + sampler->point_weight_bytes};
        }
        distance -= bytes;
    }
    set_distance(sampler, distance);
    return choice;
}

void pl_sampler_set_gap(struct pl_sampler *sampler, uint64_t gap_bytes) {
    sampler->gap_bytes = sampler->exact_bytes = gap_bytes;
    set_distance(sampler, sampler->countdown + sampler->beyond_countdown);
}

void pl_sampler_charge(struct pl_sampler *sampler, struct pl_choice choice, int64_t cost_ns) {
    sampler->cost_ns += UNSEEN_COST_NS + (cost_ns < LONGEST_COST_NS ? cost_ns : LONGEST_COST_NS);
    if (choice.weight_bytes) sampler->samples++;
    else sampler->exact_blocks++;
    bool widened = sampler->gap_bytes > PL_SAMPLE_GAP_BYTES;
    if (sampler->samples + sampler->exact_blocks >= RECORDS_PER_REVIEW ||
        (widened && pl_now_ns() - sampler->reviewed_ns > 50 * PL_MS)) {
        review(sampler);
        set_distance(sampler, sampler->countdown + sampler->beyond_countdown);
    }
}
