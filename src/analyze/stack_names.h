// Copies one run's stacks into a stack profile, under names that any viewer can show.
#pragma once

#include "analyze/stack_profile.h"

// Set the first three and leave the rest zero.
struct pl_stack_namer {
    struct pl_stack_profile *profile;
    const struct pl_model *model;
    uint32_t root;             // The profile's stack under which the run's go.
    uint32_t *frames, *stacks; // The profile's row for each of the run's; 0 until it is needed.
    uint32_t *pending;         // Frames or stacks that wait for their callers' names.
};
void pl_stack_namer_deinit(struct pl_stack_namer *namer);

uint32_t pl_stack_name_text(struct pl_stack_profile *profile, const char *text);

// Each returns a stack of the profile that is not empty.
uint32_t pl_stack_name(struct pl_stack_namer *namer, uint32_t stack);
uint32_t pl_stack_name_frame(struct pl_stack_namer *namer, uint32_t frame);
uint32_t pl_stack_name_label(struct pl_stack_namer *namer, const char *label);
