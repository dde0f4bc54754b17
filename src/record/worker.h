// A thread that does one slow task at a time, so that the recorder keeps draining and polling.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pl_worker;

struct pl_worker *pl_worker_create(void (*run)(void *task));
void pl_worker_destroy(struct pl_worker *worker); // It must be idle.

bool pl_worker_idle(const struct pl_worker *worker);
// The task is the worker's until it is collected.
void pl_worker_submit(struct pl_worker *worker, void *task);
// The finished task and the CPU time that it took; NULL if there is none, or none yet.
void *pl_worker_collect(struct pl_worker *worker, bool wait, int64_t *cost_ns);
