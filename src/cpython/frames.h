// Reads the calling thread's interpreter frames. Needs no GIL: a thread that is running C code
// cannot change its own frames. Calls nothing in the interpreter and allocates nothing.
#pragma once

#include <stddef.h>

#include "cpython/layout.h"

struct pl_python_walk {
    const struct pl_python_layout *layout;
    const void *code_type;
    const char *frame;
    const char *eval_call; // On the C stack, in the native frame that runs `frame`.
};

struct pl_python_frame {
    const void *code;
    uint32_t instruction;
    uintptr_t stack_address; // Places the frame among the native ones.
};

struct pl_python_text {
    const void *data;
    uint32_t bytes;
    uint16_t unit; // Bytes per character.
};

struct pl_python_code {
    struct pl_python_text file, name, line_table;
    uint32_t first_line;
};

// Only reads the thread state itself, so the caller can check that it was still alive.
struct pl_python_walk pl_python_walk_start(const struct pl_python_layout *layout,
                                           const void *code_type, const void *thread_state);
// Innermost first. False at the end.
bool pl_python_walk_next(struct pl_python_walk *walk, struct pl_python_frame *frame);
struct pl_python_code pl_python_code_read(const struct pl_python_layout *layout, const void *code);
