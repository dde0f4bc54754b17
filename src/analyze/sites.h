// Which line answers for a stack: the innermost of the user's own, or else the innermost known.
#pragma once

#include "model/model.h"

// The frame that stands for each stack, as an stb_ds array. Stacks on one line share one frame.
uint32_t *pl_sites_find(const struct pl_model *model);

// A stack's frames, innermost first and with inlined calls spelt out, as an stb_ds array.
uint32_t *pl_stack_frames(const struct pl_model *model, uint32_t stack);

// The same for frames that read the same: they differ at most in their address.
uint64_t pl_frame_identity(const struct pl_frame *frame);

// The stored text of a frame's line without its indentation, to be freed; NULL if there is none.
char *pl_frame_source(const struct pl_model *model, const struct pl_frame *frame);
