// What a stack was doing when it allocated, as far as its names tell.
#pragma once

#include "model/model.h"

enum pl_activity {
    PL_ANY_ACTIVITY,
    PL_IMPORTING,
    PL_READING_DATA,
    PL_RUNNING_A_MODEL, // PyTorch's operators and modules, whose results may carry a graph.
    PL_SENDING_TENSORS, // From one of PyTorch's processes to another, as DataLoader workers do.
};

// Only the calls from `site` inward count, if that is the user's line.
enum pl_activity pl_activity_of(const struct pl_model *model, uint32_t stack, uint32_t site);

// A forked worker's stack begins with the line that started it. If the worker has run none of the
// user's code since, this is its innermost Python frame; otherwise 0.
uint32_t pl_activity_of_worker(const struct pl_model *model, uint32_t stack);
