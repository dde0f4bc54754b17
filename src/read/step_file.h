// What the name of a step's trace, and the size file beside it, say about the step.
#pragma once

#include "read/listing.h"

// The size file beside a step's trace, for the caller to free; NULL if there is none.
char *pl_step_file_find_size(const struct pl_listed_file *file);
// The name is left for the trace's reader to fill in.
struct pl_step pl_step_file_describe(const struct pl_listed_file *file);
