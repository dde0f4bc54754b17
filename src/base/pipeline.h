// Spreads a sequence of jobs over threads, and takes their results in the sequence's order; so the
// outcome is the same for any number of threads.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pl_pipeline {
    void *context;
    // A slot starts out zeroed, and is used again once it has been committed.
    size_t slot_bytes;
    bool (*produce)(void *context, void *slot); // One at a time; false if there is no more.
    void (*work)(void *context, void *slot);    // Several at a time.
    void (*commit)(void *context, void *slot);  // One at a time and in order, beside the others.
    void (*release)(void *slot);                // May be NULL.
};

// The caller is one of the threads. The others start only once there is a second job.
void pl_pipeline_run(const struct pl_pipeline *pipeline, size_t threads);
// The cores that this process may use, up to the number that still helps.
size_t pl_pipeline_cores(void);
