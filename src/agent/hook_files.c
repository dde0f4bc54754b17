// The calls that create or move a file in RAM, which holds memory whether or not anyone maps it.
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "agent/channel.h"
#include "agent/kernel.h"
#include "agent/next.h"
#include "agent/ram_file.h"
#include "agent/stack.h"
#include "agent/thread.h"

static void read_fd_path(int fd, char *path, size_t room) {
    char link[40] = "/proc/thread-self/fd/", digits[12], *first = digits + sizeof digits;
    *--first = 0;
    do *--first = (char)('0' + fd % 10);
    while (fd /= 10);
    stpcpy(link + strlen(link), first);
    pl_kernel_read_link(link, path, room);
}

static PL_NOINLINE void announce(int fd, const struct stat *status) {
    char path[PATH_MAX / 4] = "";
    if (status->st_nlink) read_fd_path(fd, path, sizeof path);
    uint64_t stack = pl_stack_capture(PL_STACK_WHOLE);
    struct pl_shared_file_record *record =
        pl_channel_reserve(PL_RECORD_SHARED_FILE, sizeof *record + strlen(path) + 1);
    if (!record) return;
    record->file = (struct pl_shared_identity){status->st_dev, status->st_ino};
    record->stack = stack;
    record->fd = fd;
    stpcpy(record->path, path);
    pl_ring_commit(record);
}

// An empty file is the job's to fill, whether it was created or truncated just now.
static int note_created(int fd) {
    PL_VISIT(visit);
    struct stat status;
    if (fd >= 0 && visit.entered && pl_channel_process() && pl_ram_file_status(fd, &status) &&
        !status.st_size)
        announce(fd, &status);
    return fd;
}

static bool takes_mode(int flags) { return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE; }
static int note_opened(int fd, int flags) { return takes_mode(flags) ? note_created(fd) : fd; }

#define READ_MODE(mode, flags)                                                                     \
    va_list arguments;                                                                             \
    va_start(arguments, flags);                                                                    \
    const mode_t mode = takes_mode(flags) ? va_arg(arguments, mode_t) : 0;                         \
    va_end(arguments)

#define OPEN_HOOKS(open, openat, creat, fopen)                                                     \
    PL_EXPORT int open(const char *path, int flags, ...) {                                         \
        READ_MODE(mode, flags);                                                                    \
        return note_opened(PL_NEXT(open)(path, flags, mode), flags);                               \
    }                                                                                              \
    PL_EXPORT int openat(int folder, const char *path, int flags, ...) {                           \
        READ_MODE(mode, flags);                                                                    \
        return note_opened(PL_NEXT(openat)(folder, path, flags, mode), flags);                     \
    }                                                                                              \
    PL_EXPORT int creat(const char *path, mode_t mode) {                                           \
        return open(path, O_CREAT | O_WRONLY | O_TRUNC, mode);                                     \
    }                                                                                              \
    PL_EXPORT FILE *fopen(const char *path, const char *mode) {                                    \
        FILE *stream = PL_NEXT(fopen)(path, mode);                                                 \
        if (stream && *mode != 'r') note_created(fileno(stream));                                  \
        return stream;                                                                             \
    }
OPEN_HOOKS(open, openat, creat, fopen)
OPEN_HOOKS(open64, openat64, creat64, fopen64)

PL_EXPORT int shm_open(const char *name, int flags, mode_t mode) {
    return note_opened(PL_NEXT(shm_open)(name, flags, mode), flags);
}

PL_EXPORT int memfd_create(const char *name, unsigned flags) {
    return note_created(PL_NEXT(memfd_create)(name, flags));
}

PL_EXPORT int mkostemps(char *pattern, int suffix_bytes, int flags) {
    return note_created(PL_NEXT(mkostemps)(pattern, suffix_bytes, flags));
}
PL_EXPORT int mkstemps(char *pattern, int suffix_bytes) {
    return mkostemps(pattern, suffix_bytes, 0);
}
PL_EXPORT int mkostemp(char *pattern, int flags) { return mkostemps(pattern, 0, flags); }
PL_EXPORT int mkostemp64(char *pattern, int flags) { return mkostemps(pattern, 0, flags); }
PL_EXPORT int mkstemp(char *pattern) { return mkostemps(pattern, 0, 0); }
PL_EXPORT int mkstemp64(char *pattern) { return mkostemps(pattern, 0, 0); }

struct move {
    int old_folder, new_folder;
    const char *old, *new;
    unsigned flags;
};

static int make_move(const struct move *move) {
    return PL_NEXT(renameat2)(move->old_folder, move->old, move->new_folder, move->new,
                              move->flags);
}

// Checkpoints are written under one name and then moved, often with their whole folder.
static PL_NOINLINE int rename_in_ram(int fd, const struct stat *status, const struct move *move) {
    char paths[PATH_MAX / 2];
    read_fd_path(fd, paths, sizeof paths / 2);
    size_t old_length = strlen(paths);
    if (make_move(move)) return -1;
    read_fd_path(fd, paths + old_length, sizeof paths / 2);
    struct pl_rename_record *record =
        pl_channel_reserve(PL_RECORD_RENAME, sizeof *record + strlen(paths) + 1);
    if (!record) return 0;
    record->file = (struct pl_shared_identity){status->st_dev, status->st_ino};
    record->is_folder = S_ISDIR(status->st_mode);
    record->old_length = old_length;
    stpcpy(record->paths, paths);
    pl_ring_commit(record);
    return 0;
}

PL_EXPORT int renameat2(int old_folder, const char *old, int new_folder, const char *new,
                        unsigned flags) {
    const struct move move = {old_folder, new_folder, old, new, flags};
    int job_errno = errno;
    int fd = pl_channel_process()
                 ? (int)syscall(SYS_openat, old_folder, old, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    struct stat status;
    bool in_ram = fd >= 0 && pl_ram_file_status(fd, &status);
    if (fd >= 0 && !in_ram) syscall(SYS_close, fd);
    errno = job_errno;
    if (!in_ram) return make_move(&move);
    int result = rename_in_ram(fd, &status, &move);
    syscall(SYS_close, fd);
    return result;
}
PL_EXPORT int renameat(int old_folder, const char *old, int new_folder, const char *new) {
    return renameat2(old_folder, old, new_folder, new, 0);
}
PL_EXPORT int rename(const char *old, const char *new) {
    return renameat2(AT_FDCWD, old, AT_FDCWD, new, 0);
}
