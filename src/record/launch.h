// Runs a job with a recorder beside it. The launcher only waits, so whatever befalls the recorder,
// the job goes on and its status gets through.
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/selection.h"

struct pl_launch {
    char *const *own_arguments; // The launcher's argv, of which `command` is the tail.
    char *const *command;
    const char *cgroup; // May be NULL.
    struct pl_selection selection;
    bool skips_gpus;
    int capture_fd; // Emptied once the job has started. Stays open, for reading.
};

enum pl_launch_fate {
    PL_NOT_STARTED,
    PL_NO_ROOM_TO_RECORD,   // Nothing was started, and the signals are as they were.
    PL_RAN_WITHOUT_CAPTURE, // The file was never written, or its disk does not answer.
    PL_RAN,
};

struct pl_launch_result {
    enum pl_launch_fate fate;
    int wait_status;        // The shell's 126 or 127 if it did not start.
    struct pl_error *error; // Why it did not start, or what went wrong with the recording.
};

// Afterwards every signal is blocked, and only stderr and the capture are still open.
struct pl_launch_result pl_launch_run(const struct pl_launch *launch);
// Warns with `reason`, and becomes the job. Returns only if that cannot be started.
struct pl_launch_result pl_launch_in_place(char *const *command, struct pl_error *reason);

// For a process that attaches the agent itself. Forks a recorder, which prints its session and
// records until something comes on standard input. Returns in both, the caller first.
struct pl_error *pl_launch_attend(int pid, const char *name, int capture_fd);
