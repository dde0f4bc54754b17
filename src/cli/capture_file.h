// The file that a recording goes to.
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "record/membership.h"

struct pl_capture_file {
    char *path;
    int fd;
    bool created;
    bool is_one_of_many; // Its name was made up, beside those of other recorders.
};

// `wish` is a file, a folder, a name with placeholders, or NULL. All but the first get a new file.
struct pl_error *pl_capture_file_choose(const char *wish, char *const *command,
                                        const struct pl_membership *member,
                                        struct pl_capture_file *file);
// Whether that failed for the state of the machine, rather than for what was asked.
bool pl_capture_file_is_denied_by_machine(const struct pl_error *error);
// An existing file keeps its contents until the job has started.
struct pl_error *pl_capture_file_open(const char *path, char *const *command,
                                      struct pl_capture_file *file);
// Jobs often clear their output folder as they start, and the capture with it. It is then saved
// again: under its own name if that is free, or else under a default one.
struct pl_error *pl_capture_file_restore(char *const *command, struct pl_capture_file *file);
// Leaves the descriptor open.
void pl_capture_file_deinit(const struct pl_capture_file *file);
