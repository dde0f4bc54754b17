// Can the agent be loaded into a program? Asked before each exec; allocates nothing.
#pragma once

#include <stdbool.h>

enum pl_program_kind {
    PL_PROGRAM_DYNAMIC, // Or anything not known to be one of the others.
    PL_PROGRAM_STATIC,  // Ignores the preload, but hands it on to its children.
    PL_PROGRAM_PRIVILEGED,
    PL_PROGRAM_FOREIGN,      // Another machine type or C library: the preload would break it.
    PL_PROGRAM_OUT_OF_REACH, // The agent's file is not visible to it, as after chroot.
    PL_PROGRAM_CRAMPED, // With the agent's tables, its own libraries might not fit under its limit.
};

enum { PL_PROGRAM_PATH_BYTES = 1024 };

// `name` itself if it has a slash; else its first match in PATH, written to `path`; else NULL.
const char *pl_program_find(const char *name, char path[PL_PROGRAM_PATH_BYTES]);

// With `search`, a name without a slash is looked up in PATH. Scripts count as their interpreter.
enum pl_program_kind pl_program_classify(const char *name, bool search, const char *agent);

static inline bool pl_program_tolerates_agent(enum pl_program_kind kind) {
    return kind != PL_PROGRAM_FOREIGN && kind != PL_PROGRAM_OUT_OF_REACH &&
           kind != PL_PROGRAM_CRAMPED;
}
