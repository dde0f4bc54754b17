// Captures the calling thread's stack: Python frames, merged with the native frames around them.
#pragma once

#include <stdint.h>

enum pl_stack_detail {
    PL_STACK_WHOLE,
    // Under Python, only the native frames inside the innermost Python one. For samples, which are
    // many: the outer native frames are most of the cost and tell the least.
    PL_STACK_INNERMOST_NATIVE,
};

// Returns the stack's key, having sent whatever part of it is new; 0 if that failed. The caller
// must have entered the agent, and recording must be on.
uint64_t pl_stack_capture(enum pl_stack_detail detail);
