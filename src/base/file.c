#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

enum { OUTPUT_BUFFER_BYTES = 64 * PL_KIB };

void pl_fd_drop(const int *fd) {
    if (*fd >= 0) close(*fd);
}

char *pl_file_read(const char *path, size_t most_bytes, size_t *length) {
    PL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return NULL;
    size_t used = 0, capacity = 8192;
    char *text = pl_realloc(NULL, capacity);
    for (ssize_t got; (got = read(fd, text + used, capacity - used - 1));) {
        if (got < 0 || (used += (size_t)got) > most_bytes) {
            free(text);
            return NULL;
        }
        if (capacity - used < 4096) text = pl_realloc(text, capacity *= 2);
    }
    text[used] = 0;
    if (length) *length = used;
    return text;
}

bool pl_file_write_at(int fd, const void *bytes, size_t length, uint64_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t wrote =
            pwrite(fd, (const char *)bytes + done, length - done, (off_t)(offset + done));
        if (wrote < 0 && errno != EINTR) return false;
        if (wrote > 0) done += (size_t)wrote;
    }
    return true;
}

bool pl_file_same(const char *path, const char *other) {
    struct stat a, b;
    return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

uint64_t pl_file_identity(const struct stat *status) {
    return pl_mix(pl_mix(0, status->st_dev), status->st_ino);
}

bool pl_file_is_regular(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

bool pl_path_means_folder(const char *path) {
    struct stat status;
    return path && (pl_text_ends(path, "/") || (!stat(path, &status) && S_ISDIR(status.st_mode)));
}

struct pl_error *pl_folder_make(const char *path) {
    PL_AUTO_FREE char *part = pl_format("%s/", path);
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (mkdir(part, 0777) && errno != EEXIST) return pl_error_system(part);
    }
    return NULL;
}

// Not mkstemp: widening its mode takes the umask, which cannot be read without changing it.
static int open_draft(struct pl_output *output, const struct stat *existing) {
    uint64_t unique = pl_mix((uint64_t)gettid(), (uint64_t)pl_now_ns());
    output->draft = pl_format("%s.%08" PRIx32, output->path, (uint32_t)unique);
    int fd = open(output->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, existing ? 0600 : 0666);
    if (fd >= 0 && existing) fchmod(fd, existing->st_mode & 0777);
    return fd;
}

struct pl_error *pl_output_open(const char *path, struct pl_output *output) {
    *output = (struct pl_output){.stream = stdout};
    if (!path || !strcmp(path, "-")) {
        static char buffer[OUTPUT_BUFFER_BYTES];
        setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
        return NULL;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    PL_AUTO_FREE char *target = realpath(path, NULL);
    output->path = pl_format("%s", target ? target : path);
    // A device or a pipe cannot be replaced by renaming.
    int fd = exists && !S_ISREG(status.st_mode) ? open(path, O_WRONLY | O_CLOEXEC)
                                                : open_draft(output, exists ? &status : NULL);
    if (fd >= 0 && (output->stream = fdopen(fd, "w"))) {
        output->buffer = malloc(OUTPUT_BUFFER_BYTES); // Without it, the stream has a small one.
        setvbuf(output->stream, output->buffer, _IOFBF, OUTPUT_BUFFER_BYTES);
        return NULL;
    }
    struct pl_error *error = pl_error_system(path);
    free(output->path);
    free(output->draft);
    *output = (struct pl_output){0};
    return error;
}

void pl_output_abandon(struct pl_output *output) {
    if (output->path && output->stream) fclose(output->stream);
    if (output->draft) unlink(output->draft);
    free(output->buffer);
    free(output->path);
    free(output->draft);
}

struct pl_error *pl_output_seal(struct pl_output *output) {
    if (!output->stream) return NULL;
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (output->path && fclose(output->stream)) written = false;
    struct pl_error *error =
        written ? NULL : pl_error_system(output->path ? output->path : "standard output");
    free(output->buffer);
    *output = (struct pl_output){.path = output->path, .draft = output->draft};
    return error;
}

struct pl_error *pl_output_finish(struct pl_output *output) {
    struct pl_error *error = pl_output_seal(output);
    if (!error && output->draft && rename(output->draft, output->path))
        error = pl_error_system(output->path);
    if (error && output->draft) unlink(output->draft);
    free(output->path);
    free(output->draft);
    return error;
}
