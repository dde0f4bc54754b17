// Catches peaks that are too short for the recorder's polling. A peak ends in a release or a death,
// so the agent reads its own resident size just before any that could matter. All keep errno.
#pragma once

#include <stdbool.h>

#include "ring/records.h"

bool pl_level_read(struct pl_level *level);
void pl_level_send(enum pl_level_occasion occasion);
// Before an exit or an exec.
void pl_level_send_last(void);

void pl_level_note_growth(uint64_t bytes);
// Returns whether pl_level_send(PL_LEVEL_AFTER_RELEASE) is owed once the memory is gone.
bool pl_level_before_release(uint64_t bytes);
// The same for a sample, which is a small block however much it stands for.
void pl_level_before_sampled_release(uint64_t weight_bytes);
