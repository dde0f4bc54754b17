#include "read/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

struct source {
    int fd;
    struct pl_progress *progress;
};

// Not mmap: a file that shrinks meanwhile would end the program, and copying into a warm buffer
// costs less than mapping each page once.
static size_t pull(struct pl_stream *stream, char *into, size_t room) {
    const struct source *source = stream->state;
    ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, into, room));
    if (got < 0) {
        stream->trouble = strerrordesc_np(errno);
        return 0;
    }
    pl_progress_advance(source->progress, (uint64_t)got);
    return (size_t)got;
}

static void release(void *state) {
    close(((struct source *)state)->fd);
    free(state);
}

struct pl_error *pl_source_open(const char *path, struct pl_progress *progress,
                                struct pl_stream **stream) {
    int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (fd < 0) return pl_error_create("%s", strerror(errno));
    // If it is a pipe, its writer then waits less often.
    if (!strcmp(path, "-")) fcntl(fd, F_SETPIPE_SZ, (int)PL_MIB);
    struct source *source = pl_realloc(NULL, sizeof *source);
    *source = (struct source){fd, progress};
    *stream = pl_stream_create(pull, release, source);
    return NULL;
}

bool pl_source_is_pipe(const char *path) {
    struct stat status;
    return !strcmp(path, "-") ||
           (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}
