// A line on the terminal that says how far a long read has come.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct pl_progress {
    uint64_t total_bytes; // 0 if it is not known.
    _Atomic uint64_t done_bytes;
    _Atomic int64_t due_ns; // 0 unless standard error is a terminal.
    atomic_bool shown;
};

void pl_progress_start(struct pl_progress *progress, uint64_t total_bytes);
// From any thread. `progress` may be NULL.
void pl_progress_advance(struct pl_progress *progress, uint64_t bytes);
void pl_progress_finish(struct pl_progress *progress);
