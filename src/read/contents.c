#include "read/contents.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static struct pl_error *collect(int fd, struct pl_contents *contents) {
    enum { STEP_BYTES = 1 << 16 };
    for (ssize_t got = 1; got; contents->length += (size_t)got) {
        if (contents->length > PL_GIB)
            return pl_error_create("%s: a piped input may be at most 1 GiB", contents->path);
        arrsetlen(contents->bytes, contents->length + STEP_BYTES);
        if ((got = read(fd, contents->bytes + contents->length, STEP_BYTES)) < 0)
            return pl_error_system(contents->path);
    }
    return NULL;
}

struct pl_error *pl_contents_load(const char *path, struct pl_contents *contents) {
    *contents = (struct pl_contents){.path = path};
    PL_AUTO_CLOSE int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    struct stat status;
    if (fd < 0 || fstat(fd, &status)) return pl_error_system(path);
    if (!S_ISREG(status.st_mode) || !status.st_size) return collect(fd, contents);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) return pl_error_system(path);
    *contents = (struct pl_contents){path, bytes, (size_t)status.st_size, true};
    return NULL;
}

void pl_contents_deinit(struct pl_contents *contents) {
    if (contents->mapped) munmap(contents->bytes, contents->length);
    else arrfree(contents->bytes);
}
