// The stack machine that a pickle is a program for, with only the opcodes that make data.
#pragma once

#include "base/stream.h"
#include "read/pickle_values.h"

enum {
    PL_PICKLE_MOST_DEPTH = 1000,
    PL_PICKLE_MOST_STRING_BYTES = 64 << 20,
    PL_PICKLE_MOST_WAITING = 64 << 20, // Values that are not yet in their container.
    PL_PICKLE_MOST_STORED = 1 << 30,
};

enum pl_halt {
    PL_RUNNING,
    PL_STOPPED,
    PL_HUNGRY, // The bytes ran out.
    PL_INVALID,
    PL_RUNS_CODE,
    PL_TOO_DEEP,
    PL_TOO_LONG,
    PL_TOO_MANY,
    PL_CYCLIC,
};

bool pl_pickle_starts(const char *at); // Looks at two bytes.
// Runs one pickle, and leaves the stream after it or on the opcode that halted it. `root` is set if
// it stopped, and to what can be salvaged if it was hungry or invalid.
enum pl_halt pl_pickle_run(struct pl_stream *stream, struct pl_values *values, pl_value *root);
// NULL unless the opcode imports or calls something.
const char *pl_code_opcode_name(uint8_t opcode);
