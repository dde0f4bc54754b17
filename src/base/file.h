// Reading and writing files.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

void pl_fd_drop(const int *fd);
#define PL_AUTO_CLOSE PL_CLEANUP(pl_fd_drop)

// The whole file as a NUL-terminated string to free; NULL if it cannot be read or exceeds
// `most_bytes`. Works on /proc. `length` may be NULL.
char *pl_file_read(const char *path, size_t most_bytes, size_t *length);
bool pl_file_write_at(int fd, const void *bytes, size_t length, uint64_t offset);
bool pl_file_same(const char *path, const char *other);
// A key that is the same for all of a file's names.
uint64_t pl_file_identity(const struct stat *status);

bool pl_file_is_regular(const char *path);
// It is one, or ends in a slash. The path may be NULL.
bool pl_path_means_folder(const char *path);
// With any parents that are missing.
struct pl_error *pl_folder_make(const char *path);

// A result file that appears whole or not at all; standard output if the path is NULL or "-".
struct pl_output {
    FILE *stream;
    char *path, *draft, *buffer;
};
struct pl_error *pl_output_open(const char *path, struct pl_output *output);
// Ends the writing and gives up the descriptor. It is then still to be finished or abandoned.
struct pl_error *pl_output_seal(struct pl_output *output);
struct pl_error *pl_output_finish(struct pl_output *output);
// Instead of finishing: leaves no file. Does nothing to an output that is zeroed or failed to open.
void pl_output_abandon(struct pl_output *output);
