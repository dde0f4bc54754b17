// What the name of a step's trace, and the size file beside it, say about the step.
#pragma once

#include "read/listing.h"

// The name is left for the trace's reader to fill in.
struct pl_step pl_step_file_describe(const struct pl_listed_file *file);
