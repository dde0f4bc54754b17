// Counts the pages that forked processes share once. Each member's resident size is discounted by
// what a relative is charged for. Between measurements the discount errs on the high side, so that
// an estimate never makes a peak that was not there.
#pragma once

#include "record/inspection.h"
#include "record/job.h"

void pl_family_join(struct pl_job *job, struct pl_tracee *parent, struct pl_tracee *child);
// Once the child's level is known: all that it holds at birth is its parent's.
void pl_family_note_birth(struct pl_job *job, struct pl_tracee *child);
void pl_family_leave(struct pl_job *job, struct pl_tracee *tracee);

// A freed block leaves RAM only if the allocator unmaps it, so its pages change hands only when the
// giver's level is seen to fall.
void pl_family_hand_over(const struct pl_tracee *giver, struct pl_tracee *heir, uint64_t bytes);
void pl_family_note_fall(struct pl_tracee *tracee, uint64_t bytes);

bool pl_family_is_eldest(const struct pl_tracee *tracee);

// `members` has the tracee of each subject, or NULL where it is gone.
void pl_family_apply(struct pl_job *job, const struct pl_inspection *inspection,
                     struct pl_tracee *const *members);
