// System calls made directly: the library's wrappers would reach our own hooks, and some of them
// are cancellation points, which malloc must not become.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void *pl_kernel_map(size_t bytes, int flags, long fd) {
    long address = syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0L);
    return address == -1 ? NULL : (void *)address;
}

#define PL_PROBE_BYTES ((uintptr_t)4096)

// The kernel reads the new mask before it rejects the operation, so the error tells which it was.
static inline bool pl_kernel_can_read(uintptr_t page) {
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) && errno == EINVAL;
}

// Reads the start of a file as NUL-terminated text, and returns its length.
static inline size_t pl_kernel_read_file(const char *path, char *text, size_t room) {
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long got = fd < 0 ? 0 : syscall(SYS_read, fd, text, room - 1);
    if (fd >= 0) syscall(SYS_close, fd);
    size_t length = got > 0 ? (size_t)got : 0;
    text[length] = 0;
    return length;
}

// The thread's own path takes half as long again, but the process's has only zeros once its first
// thread has ended.
static inline void pl_kernel_read_statm(char *text, size_t room) {
    if (!pl_kernel_read_file("/proc/self/statm", text, room) || *text == '0')
        pl_kernel_read_file("/proc/thread-self/statm", text, room);
}

static inline void pl_kernel_read_link(const char *path, char *text, size_t room) {
    ssize_t length = readlink(path, text, room - 1);
    text[length > 0 ? length : 0] = 0;
}
