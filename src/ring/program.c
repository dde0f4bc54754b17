#include "ring/program.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

#define LEAST_ROOM_BYTES (32 * PL_MIB) // Twice what the agent maps.

// Raw system calls throughout: the library's would reach the agent's hooks and cancel threads.
static size_t read_at(long fd, void *buffer, size_t bytes, uint64_t offset) {
    long got = syscall(SYS_pread64, fd, buffer, bytes, offset);
    return got > 0 ? (size_t)got : 0;
}

static enum pl_program_kind classify_elf(long fd, const Elf64_Ehdr *header) {
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OWN_MACHINE)
        return PL_PROGRAM_FOREIGN;
    Elf64_Phdr segments[16];
    size_t count = read_at(fd, segments, sizeof segments, header->e_phoff) / sizeof *segments;
    for (size_t i = 0; i < pl_min(count, header->e_phnum); i++) {
        if (segments[i].p_type != PT_INTERP) continue;
        char loader[256] = {0};
        read_at(fd, loader, sizeof loader - 1, segments[i].p_offset);
        return strstr(loader, "ld-musl") ? PL_PROGRAM_FOREIGN : PL_PROGRAM_DYNAMIC;
    }
    return PL_PROGRAM_STATIC;
}

static enum pl_program_kind classify_file(const char *path) {
    union {
        Elf64_Ehdr elf;
        char text[256];
    } head;
    enum pl_program_kind kind = PL_PROGRAM_DYNAMIC;
    for (int scripts = 0; path && scripts < 4; scripts++) {
        struct stat status;
        if (stat(path, &status) || !S_ISREG(status.st_mode)) break;
        if (status.st_mode & S_ISUID && status.st_uid != getuid()) return PL_PROGRAM_PRIVILEGED;
        long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        if (fd < 0) break;
        memset(&head, 0, sizeof head);
        read_at(fd, &head, sizeof head - 1, 0);
        if (!memcmp(head.text, ELFMAG, SELFMAG)) kind = classify_elf(fd, &head.elf);
        syscall(SYS_close, fd);
        char *rest;
        path = memcmp(head.text, "#!", 2) ? NULL : strtok_r(head.text + 2, " \t\n", &rest);
    }
    return kind;
}

const char *pl_program_find(const char *name, char path[PL_PROGRAM_PATH_BYTES]) {
    if (strchr(name, '/')) return name;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/bin:/usr/bin", *end;; at = end + 1) {
        end = strchrnul(at, ':');
        if ((size_t)(end - at) + strlen(name) + 2 <= PL_PROGRAM_PATH_BYTES) {
            stpcpy(stpcpy(mempcpy(path, at, (size_t)(end - at)), end == at ? "" : "/"), name);
            if (!access(path, X_OK)) return path;
        }
        if (!*end) return NULL;
    }
}

static bool is_cramped(int resource) {
    struct rlimit limit;
    return !getrlimit(resource, &limit) && limit.rlim_cur < LEAST_ROOM_BYTES;
}

enum pl_program_kind pl_program_classify(const char *name, bool search, const char *agent) {
    if (faccessat(AT_FDCWD, agent, R_OK, AT_EACCESS)) return PL_PROGRAM_OUT_OF_REACH;
    if (is_cramped(RLIMIT_AS) || is_cramped(RLIMIT_DATA)) return PL_PROGRAM_CRAMPED;
    char path[PL_PROGRAM_PATH_BYTES];
    return classify_file(search ? pl_program_find(name, path) : name);
}
