#include "record/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

struct path {
    char text[96];
};

static struct path proc_path(int pid, const char *name) {
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

int pl_proc_open(int pid, const char *name) {
    return open(proc_path(pid, name).text, O_RDONLY | O_CLOEXEC);
}

char *pl_proc_read(int pid, const char *name) {
    return pl_file_read(proc_path(pid, name).text, PL_GIB, NULL);
}

int *pl_proc_list(int pid, const char *folder) {
    DIR *entries = opendir(proc_path(pid, folder).text);
    if (!entries) return NULL;
    int *numbers = NULL;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (*entry->d_name != '.') arrput(numbers, (int)strtol(entry->d_name, NULL, 10));
    closedir(entries);
    return numbers;
}

int *pl_proc_children(int pid) {
    PL_AUTO_ARRAY int *threads = pl_proc_list(pid, "task");
    int *children = NULL;
    PL_EACH (thread, threads) {
        PL_AUTO_FREE char *name = pl_format("task/%d/children", *thread);
        PL_AUTO_FREE char *text = pl_proc_read(pid, name);
        char *at = text;
        for (long child; at && (child = strtol(at, &at, 10));) arrput(children, (int)child);
    }
    return children;
}

bool pl_proc_level(int statm_fd, struct pl_level *level) {
    char text[160];
    ssize_t length = pread(statm_fd, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = 0;
    if (length >= 0) errno = ESRCH;
    return pl_level_parse(text, level);
}

void pl_proc_command(int pid, char command[PL_COMMAND_BYTES]) {
    PL_AUTO_CLOSE int fd = pl_proc_open(pid, "cmdline");
    char text[PL_COMMAND_BYTES];
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    pl_command_from_cmdline(text, length > 0 ? (size_t)length : 0, command);
}

bool pl_proc_status(int pid, struct pl_proc_status *status) {
    enum { FLAGS = 9, MINOR_FAULTS = 10, THREADS = 20, EXIT_CODE = 52, FORKED_NO_EXEC = 0x40 };
    PL_AUTO_FREE char *text = pl_proc_read(pid, "stat");
    char *at = text ? strrchr(text, ')') : NULL; // The name before it may hold anything.
    if (!at || strlen(at) < 4) return false;
    bool zombie = at[2] == 'Z';
    at += 3;
    uint64_t fields[EXIT_CODE + 1] = {0};
    for (size_t i = 4; i <= EXIT_CODE; i++) fields[i] = strtoull(at, &at, 10);
    *status =
        (struct pl_proc_status){zombie, fields[FLAGS] & FORKED_NO_EXEC, (int)fields[EXIT_CODE],
                                fields[MINOR_FAULTS], fields[THREADS]};
    return true;
}

uint64_t pl_meminfo_bytes(const char *key) {
    PL_AUTO_FREE char *text = pl_file_read("/proc/meminfo", PL_MIB, NULL);
    uint64_t kib = 0;
    pl_keyed_number(text, key, &kib);
    return kib * PL_KIB;
}

bool pl_pidfd_wait_status(int pidfd, int *wait_status) {
    // struct pidfd_info and PIDFD_GET_INFO, which older kernel headers lack.
    enum { INFO_EXIT = 1 << 3 };
    struct exit_info {
        uint64_t mask, cgroup;
        uint32_t identities[11];
        int32_t wait_status;
    } info = {.mask = INFO_EXIT};
    if (ioctl(pidfd, _IOWR(0xff, 11, struct exit_info), &info) || !(info.mask & INFO_EXIT))
        return false;
    *wait_status = info.wait_status;
    return true;
}
