#include "cli/capture_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

void pl_capture_file_deinit(const struct pl_capture_file *file) { free(file->path); }

static void make_harmless(char *name) {
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("-.", *at))) *at = '_';
}

// "train" for `python -u train.py`; otherwise the program's own name.
static char *name_stem(char *const *command) {
    const char *name = pl_path_name(*command);
    for (char *const *argument = command; *argument; argument++) {
        if (!pl_argument_is_script(*argument)) continue;
        name = pl_path_name(*argument);
        break;
    }
    char *stem = pl_format(
        "%.*s", (int)pl_min(strlen(name) - (pl_text_ends(name, ".py") ? 3 : 0), 64), name);
    make_harmless(stem);
    if (*stem) return stem;
    free(stem);
    return pl_format("job");
}

// Clear of the standard descriptors, which the caller may have closed for the job.
static int open_capture(const char *path, int flags) {
    PL_AUTO_CLOSE int fd = open(path, flags | O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    return fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

// O_EXCL is atomic between hosts on every shared file system, which locks are not.
static struct pl_error *create_numbered(const char *path, struct pl_capture_file *file) {
    const char *ending = pl_text_ends(path, ".peak") ? ".peak" : "";
    int stem_length = (int)(strlen(path) - strlen(ending));
    for (unsigned number = 1;; number++) {
        file->path = number == 1 ? pl_format("%s", path)
                                 : pl_format("%.*s-%u%s", stem_length, path, number, ending);
        file->created = (file->fd = open_capture(file->path, O_CREAT | O_EXCL)) >= 0;
        if (file->created) return NULL;
        if (errno != EEXIST) return pl_error_system(file->path);
        free(file->path);
    }
}

static struct pl_error *create_default(char *const *command, struct pl_capture_file *file) {
    PL_AUTO_FREE char *stem = name_stem(command);
    PL_AUTO_FREE char *path = pl_format("%s.peak", stem);
    struct pl_error *error = create_numbered(path, file);
    return error ? pl_error_hint(error, "choose another place with -o FILE") : NULL;
}

static struct pl_error *make_parents(const char *path) {
    PL_AUTO_FREE char *folder = pl_path_folder(path);
    return pl_folder_make(folder);
}

// To be freed. Any other % stands for itself.
static char *fill_in(const char *pattern, const struct pl_membership *member, bool *is_personal) {
    PL_AUTO_ARRAY char *path = NULL;
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("hrp%", at[1])) {
            arrput(path, *at);
            continue;
        }
        char value[PL_VALUE_BYTES] = "%";
        if (*++at == 'r') snprintf(value, sizeof value, "%u", member->rank);
        else if (*at == 'p') snprintf(value, sizeof value, "%d", getpid());
        else if (*at == 'h') {
            memcpy(value, member->host, sizeof value);
            if (!*value) gethostname(value, sizeof value - 1);
            make_harmless(value);
        }
        *is_personal |= *at != '%';
        PL_APPEND(path, value, strlen(value));
    }
    arrput(path, 0);
    return pl_format("%s", path);
}

struct pl_error *pl_capture_file_choose(const char *wish, char *const *command,
                                        const struct pl_membership *member,
                                        struct pl_capture_file *file) {
    if (!wish) return create_default(command, file);
    PL_AUTO_FREE char *path = fill_in(wish, member, &file->is_one_of_many);
    if (pl_path_means_folder(path)) {
        PL_AUTO_FREE char *stem = name_stem(command);
        PL_AUTO_FREE char *tail = fill_in("%h-%p.peak", member, &file->is_one_of_many);
        PL_AUTO_FREE char *folder = path;
        path = pl_format("%s%s%s-%s", folder, pl_text_ends(folder, "/") ? "" : "/", stem, tail);
    }
    if (!file->is_one_of_many) return pl_capture_file_open(path, command, file);
    struct pl_error *error = make_parents(path);
    return error ? error : create_numbered(path, file);
}

bool pl_capture_file_is_denied_by_machine(const struct pl_error *error) {
    static const int numbers[] = {ENOSPC, EDQUOT, EROFS, EIO, ESTALE, EMFILE, ENFILE, ENOMEM};
    for (size_t i = 0; i < PL_COUNT(numbers); i++)
        if (error->number == numbers[i]) return true;
    return false;
}

static bool is_standard_stream(const char *path) {
    return pl_file_same(path, "/proc/self/fd/0") || pl_file_same(path, "/proc/self/fd/1") ||
           pl_file_same(path, "/proc/self/fd/2");
}

struct pl_error *pl_capture_file_open(const char *path, char *const *command,
                                      struct pl_capture_file *file) {
    file->path = pl_format("%s", path);
    if (!strcmp(path, "-")) return pl_error_create("-: a capture needs a regular file");
    file->created = (file->fd = open_capture(path, O_CREAT | O_EXCL)) >= 0;
    if (!file->created && errno == EEXIST) file->fd = open_capture(path, O_CREAT);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status)) return pl_error_system(path);
    if (pl_file_same(path, "/dev/null")) return NULL;
    if (!S_ISREG(status.st_mode))
        return pl_error_create("%s: a capture needs a regular file", path);
    if (is_standard_stream(path))
        return pl_error_create("%s: the job's own input or output goes through this file", path);
    for (char *const *argument = command; *argument && status.st_size; argument++)
        if (pl_file_same(path, *argument))
            return pl_error_create("%s: the command itself names this file", path);
    if (flock(file->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return pl_error_hint(pl_error_create("%s: another peakline is recording to it", path),
                             "-o DIR/ gives each recording a file of its own");
    fchmod(file->fd, 0600);
    return NULL;
}

static struct pl_error *copy_capture(int fd, const struct pl_capture_file *copy) {
    off_t offset = 0;
    ssize_t sent;
    while ((sent = sendfile(copy->fd, fd, &offset, PL_GIB)) > 0) {
    }
    return sent ? pl_error_system(copy->path) : NULL;
}

struct pl_error *pl_capture_file_restore(char *const *command, struct pl_capture_file *file) {
    PL_AUTO_FREE char *open_path = pl_format("/proc/self/fd/%d", file->fd);
    if (access(open_path, F_OK) || pl_file_same(file->path, open_path)) return NULL;
    if (file->is_one_of_many) pl_error_destroy(make_parents(file->path));
    struct pl_capture_file copy = {.fd = open_capture(file->path, O_CREAT | O_EXCL)};
    struct pl_error *error = NULL;
    if (copy.fd >= 0) copy.path = pl_format("%s", file->path);
    else error = create_default(command, &copy);
    if (!error) error = copy_capture(file->fd, &copy);
    if (error) pl_error_prefix(error, "the capture was removed, and could not be saved again");
    else if (strcmp(copy.path, file->path) != 0)
        error = pl_error_create("%s was removed, so the capture is in %s", file->path, copy.path);
    pl_fd_drop(&copy.fd);
    free(file->path);
    file->path = copy.path;
    return error;
}
