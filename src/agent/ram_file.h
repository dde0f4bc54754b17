// Tells the files that live in RAM from the rest.
#pragma once

#include <linux/magic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static inline bool pl_ram_file_status(int fd, struct stat *status) {
    // tmpfs has no device of its own, so files on a disk need no second call.
    enum { MAJOR_MASK = 0xfff00 };
    struct statfs system;
    return !fstat(fd, status) && S_ISREG(status->st_mode) && !(status->st_dev & MAJOR_MASK) &&
           !fstatfs(fd, &system) && system.f_type == TMPFS_MAGIC;
}
