#include "agent/ram_file.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "agent/hash.h"

enum { IN_RAM = 1, ELSEWHERE };

// Asking a network file system what it is takes a round trip, so each is asked once.
static struct pl_cache_entry places[64];

bool pl_ram_file_status(int fd, struct stat *status) {
    if (fstat(fd, status) || major(status->st_dev) ||
        !(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)))
        return false;
    struct pl_cache_entry *entry = PL_CACHE_ENTRY(places, status->st_dev);
    uint64_t place = pl_cache_get(entry, status->st_dev);
    struct statfs system;
    if (!place && !fstatfs(fd, &system))
        pl_cache_put(entry, status->st_dev,
                     place = system.f_type == TMPFS_MAGIC ? IN_RAM : ELSEWHERE);
    return place == IN_RAM;
}
