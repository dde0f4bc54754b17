// Turns readings of resident size into footprints, timelines and peaks.
#pragma once

#include "record/job.h"

// Brings the process's footprint in the ledger up to date.
void pl_levels_settle(struct pl_job *job, struct pl_tracee *tracee);
// Takes a new reading, without looking at the job's total yet.
void pl_levels_update(struct pl_job *job, struct pl_tracee *tracee, struct pl_level level);
// Adds the job's total to its timeline, and takes it as the peak if it is one.
void pl_levels_observe(struct pl_job *job);
void pl_levels_take_record(struct pl_job *job, struct pl_tracee *tracee,
                           const struct pl_level_record *record);

// The part of the process that is in no block, no static data and no stack.
uint64_t pl_levels_loose_bytes(const struct pl_job *job, const struct pl_tracee *tracee,
                               uint64_t private_bytes);
uint64_t pl_levels_private_bytes(const struct pl_job *job, const struct pl_tracee *tracee);
