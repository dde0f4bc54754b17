// Children of the launcher that it can do without: one may be stopped, or be stuck on a dead file
// server or a full pipe, and the job's status must get through all the same. SIGCHLD is blocked.
#pragma once

#include <stdbool.h>

// Continues it if it is stopped. False if it has stood still for 10 s, or has not ended after 30 s.
bool pl_child_await(int pid, int *wait_status);

// Does the work in a child, or here if none can be had. False if it did not get to the end.
bool pl_child_try(void (*work)(void *context), void *context);
