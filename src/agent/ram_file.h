// Tells the files that live in RAM from the rest.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

// True for a regular file or a folder on tmpfs, memfd included.
bool pl_ram_file_status(int fd, struct stat *status);
