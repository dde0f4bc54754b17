#include "record/block.h"

#include "model/tracks.h"
#include "record/levels.h"

static uint64_t represented_count(const struct pl_block *block) {
    return block->sampled ? (block->weight_bytes + block->bytes / 2) / pl_max(block->bytes, 1) : 1;
}

static struct pl_tally contribution(const struct pl_block *block) {
    struct pl_tally tally = {0};
    if (!pl_block_holds_memory(block)) return tally;
    *(block->sampled ? &tally.sampled_resident : &tally.exact_resident) = block->resident_bytes;
    tally.copied = block->copied_bytes;
    if (block->sampled && (!block->inherited || block->resident_bytes))
        tally.variance_kib2 =
            block->weight_bytes / PL_KIB * (pl_excess(block->weight_bytes, block->bytes) / PL_KIB);
    tally.unmeasured[block->doubt] = pl_block_unmeasured_bytes(block);
    if (block->inherited) return tally;
    tally.bytes = block->weight_bytes;
    tally.count = represented_count(block);
    return tally;
}

// A mapping is often a mere reservation, so only its measured pages count. A block counts whole
// while it is new or filling. A sample of a passing object would pass for a peak of its whole
// weight.
static struct pl_held_change held_by(const struct pl_block *block) {
    struct pl_held_change held = {0};
    if (!pl_block_holds_memory(block) || block->is_young) return held;
    held.sure_bytes = (int64_t)block->resident_bytes;
    if (block->kind == PL_BLOCK_HEAP && !block->inherited && block->doubt != PL_DORMANT)
        *(block->bytes < 4 * PL_MIB ? &held.sure_bytes : &held.unproven_bytes) +=
            (int64_t)pl_block_unmeasured_bytes(block);
    return held;
}

// Of a block that goes unmeasured: no reading of the process has ruled that out.
static bool seems_filled(const struct pl_job *job, const struct pl_tracee *tracee,
                         const struct pl_block *block) {
    return block->serial > tracee->level_serial ||
           pl_levels_loose_bytes(job, tracee, pl_levels_private_bytes(job, tracee)) >=
               pl_block_unmeasured_bytes(block) / 2;
}

static void follow_held(struct pl_job *job, const struct pl_tracee *tracee, uint32_t holding,
                        const struct pl_block *block, const struct pl_block *next) {
    struct pl_held_change old = held_by(block), new = held_by(next);
    bool goes = next->kind == PL_BLOCK_NONE;
    struct pl_held_change change = {
        job->now_ns,
        new.sure_bytes - old.sure_bytes,
        new.unproven_bytes - old.unproven_bytes,
        .is_old =
            block->kind != PL_BLOCK_NONE && !block->is_young &&
            !(block->kind == PL_BLOCK_MAPPING && block->doubt == PL_FRESH && !block->inherited),
        .is_resizing = job->is_resizing,
        .proves_filling = goes &&old.unproven_bytes &&seems_filled(job, tracee, block)};
    if (change.sure_bytes || change.unproven_bytes) pl_tracks_change(job->model, holding, change);
}

static bool contributes(const struct pl_block *block) {
    return pl_block_holds_memory(block) && (!block->inherited || block->resident_bytes);
}

static uint32_t holding_of(struct pl_job *job, const struct pl_tracee *tracee,
                           struct pl_block *block) {
    if (block->holding == PL_ABSENT)
        block->holding = pl_ledger_holding(job->model, tracee->account, block->stack);
    return block->holding;
}

static void set_peaks_aside(const struct pl_job *job, const struct pl_tracee *tracee,
                            struct pl_block *block) {
    for (enum pl_moment moment = 0; moment < PL_COUNT(block->at_peak); moment++)
        if (block->changed < pl_ledger_mark(job->model, tracee->account, moment))
            block->at_peak[moment] = (struct pl_block_guess){
                block->resident_bytes, contributes(block) ? pl_block_unmeasured_bytes(block) : 0,
                block->doubt};
    block->changed = job->model->clock;
}

void pl_block_replace(struct pl_job *job, struct pl_tracee *tracee, struct pl_block *block,
                      const struct pl_block *next) {
    struct pl_block updated = *next;
    if (tracee->stage != PL_UNBORN) {
        bool is_new = block->kind == PL_BLOCK_NONE;
        if (contributes(block) || contributes(next)) {
            struct pl_tally before = contribution(block), after = contribution(next);
            updated.holding = holding_of(job, tracee, is_new ? &updated : block);
            pl_ledger_change(job->model, updated.holding, &before, &after);
            follow_held(job, tracee, updated.holding, block, next);
        }
        if (is_new) memset(block->at_peak, 0, sizeof block->at_peak);
        else set_peaks_aside(job, tracee, block);
        memcpy(updated.at_peak, block->at_peak, sizeof updated.at_peak);
        updated.changed = job->model->clock;
    }
    *block = updated;
}

void pl_block_count_allocation(struct pl_job *job, struct pl_tracee *tracee, struct pl_block *block,
                               bool undo) {
    if (!pl_block_holds_memory(block) || block->inherited) return;
    uint32_t row = holding_of(job, tracee, block);
    const struct pl_holding *holding = &job->model->holdings[row];
    uint64_t bytes = block->weight_bytes, count = represented_count(block);
    pl_ledger_count_allocation(job->model, row,
                               undo ? -pl_min(bytes, holding->allocated_bytes) : bytes,
                               undo ? -pl_min(count, holding->allocated_count) : count);
    if (!undo && block->is_young) pl_tracks_note_allocation(job->model, row, job->now_ns);
    int64_t *of_size = &pl_sizes_reach(&job->sizes, block->bytes)->count;
    *of_size = pl_higher(*of_size + (undo ? -(int64_t)count : (int64_t)count), 0);
}

void pl_block_bound_peaks(struct pl_job *job, const struct pl_tracee *tracee,
                          struct pl_block *block, uint64_t resident_bytes, uint64_t clock) {
    set_peaks_aside(job, tracee, block);
    for (enum pl_moment moment = 0; moment < PL_COUNT(block->at_peak); moment++) {
        struct pl_block_guess *guess = &block->at_peak[moment];
        uint64_t possible_bytes = pl_excess(resident_bytes, guess->resident_bytes);
        if (guess->unmeasured_bytes <= possible_bytes ||
            pl_ledger_mark(job->model, tracee->account, moment) > clock)
            continue;
        pl_ledger_rule_out(job->model, block->holding, moment, guess->doubt,
                           guess->unmeasured_bytes - possible_bytes);
        guess->unmeasured_bytes = possible_bytes;
    }
}
