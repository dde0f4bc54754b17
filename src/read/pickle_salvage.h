// Closes the containers that a pickle was in when it broke off.
#pragma once

#include "read/pickle_values.h"

// `stack` holds `count` values, and `marks` the count at each open mark. Returns the outermost
// value, or PL_NO_VALUE.
pl_value pl_pickle_salvage(struct pl_values *values, pl_value *stack, size_t count,
                           const uint32_t *marks, size_t mark_count);
