// What /proc says about a process. Any of it can fail, since the process may be gone.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ring/readings.h"
#include "ring/session.h"

int pl_proc_open(int pid, const char *name);
char *pl_proc_read(int pid, const char *name); // To be freed; NULL on failure.
// The numeric entries of a folder such as "task" or "fd", as an stb_ds array.
int *pl_proc_list(int pid, const char *folder);
int *pl_proc_children(int pid);

// On failure errno is ESRCH if the process, or its main thread, has no memory any more.
bool pl_proc_level(int statm_fd, struct pl_level *level);
void pl_proc_command(int pid, char command[PL_COMMAND_BYTES]);

struct pl_proc_status {
    bool zombie;
    bool forked_only; // It has not called exec since it was forked.
    int wait_status;
    uint64_t page_faults, threads;
};
bool pl_proc_status(int pid, struct pl_proc_status *status);

// A "kB" figure of /proc/meminfo in bytes, or 0.
uint64_t pl_meminfo_bytes(const char *key);

// How a process ended, even after its parent has reaped it (Linux 6.15).
bool pl_pidfd_wait_status(int pidfd, int *wait_status);
