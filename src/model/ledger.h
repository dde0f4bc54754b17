// Who holds what, now and at the peaks. Taking the figures for a peak costs nothing: it only notes
// the clock, and a row sets its old value aside the first time that it changes afterwards.
#pragma once

#include "model/model.h"

uint32_t pl_ledger_add_device(struct pl_model *model, const char *name);
// One that is observed at every change, and is empty at this time.
uint32_t pl_ledger_add_exact_device(struct pl_model *model, const char *name, int64_t time_ns);
uint32_t pl_ledger_add_account(struct pl_model *model, uint32_t process, uint32_t device);
// Makes a folded account new again.
void pl_ledger_reopen_account(struct pl_model *model, uint32_t account, uint32_t process);
uint32_t pl_ledger_add_still(struct pl_model *model, uint32_t device, int64_t bytes);
// Makes a still the picture of an account as it is now, whatever it showed before.
void pl_ledger_take_still(struct pl_model *model, uint32_t still, uint32_t account);
uint32_t pl_ledger_holding(struct pl_model *model, uint32_t account, uint32_t stack);

// Replaces `before` by `after` within the holding's tally.
void pl_ledger_change(struct pl_model *model, uint32_t holding, const struct pl_tally *before,
                      const struct pl_tally *after);
void pl_ledger_count_allocation(struct pl_model *model, uint32_t holding, uint64_t bytes,
                                uint64_t count);
void pl_ledger_use(struct pl_model *model, uint32_t holding, enum pl_usage usage, uint64_t amount);
// A later measurement showed that these unmeasured bytes were not resident at that moment.
void pl_ledger_rule_out(struct pl_model *model, uint32_t holding, enum pl_moment moment,
                        enum pl_doubt doubt, uint64_t bytes);
void pl_ledger_set_footprint(struct pl_model *model, uint32_t account,
                             struct pl_footprint footprint);

// Each adds the present level to a timeline, and takes it as the peak if it is one. The second
// returns whether it did.
void pl_ledger_observe_account(struct pl_model *model, uint32_t account, int64_t time_ns);
bool pl_ledger_observe_device(struct pl_model *model, uint32_t device, int64_t time_ns);
void pl_ledger_mark_end(struct pl_model *model, uint32_t account);
// Gives up an empty account's holdings, moving their totals to the account `into`.
void pl_ledger_fold(struct pl_model *model, uint32_t account, uint32_t into);

// The clock at a moment; 0 for one that has not come, which reads as now.
uint64_t pl_ledger_mark(const struct pl_model *model, uint32_t account, enum pl_moment moment);
const struct pl_tally *pl_ledger_tally(const struct pl_model *model,
                                       const struct pl_holding *holding, enum pl_moment moment);
const struct pl_footprint *pl_ledger_footprint(const struct pl_model *model, uint32_t account,
                                               enum pl_moment moment);

void pl_tally_add(struct pl_tally *sum, const struct pl_tally *part);

static inline uint64_t pl_footprint_bytes(const struct pl_footprint *footprint) {
    return footprint->private_bytes + footprint->shared_bytes;
}

// Whether a level is clearly above the one at which the peak's figures were taken.
static inline bool pl_peak_is_outgrown(const struct pl_high_water *peak, uint64_t bytes) {
    return bytes > peak->marked_bytes + peak->marked_bytes / 100;
}
