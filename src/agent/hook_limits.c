// glibc refuses a small request only under a limit on address space, or under strict overcommit.
#include "agent/exports.h"
#include "agent/hooks.h"
#include "agent/kernel.h"
#include "agent/next.h"

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur != RLIM_INFINITY;
}

void pl_hook_limits_start(void) {
    char overcommit[4];
    pl_kernel_read_file("/proc/sys/vm/overcommit_memory", overcommit, sizeof overcommit);
    bool is_glibc = pl_exports_module_at((void *)PL_NEXT(malloc)) ==
                    pl_exports_module_at((void *)PL_NEXT(_exit));
    pl_hook_malloc_watch_small(!is_glibc || *overcommit == '2' || is_limited(RLIMIT_AS) ||
                               is_limited(RLIMIT_DATA));
}

PL_EXPORT int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit,
                      struct rlimit *old) {
    if (limit && (resource == RLIMIT_AS || resource == RLIMIT_DATA))
        pl_hook_malloc_watch_small(true);
    return PL_NEXT(prlimit)(pid, resource, limit, old);
}

PL_EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) {
    return prlimit(0, resource, limit, NULL);
}

PL_EXPORT __typeof__(prlimit64) prlimit64 __attribute__((alias("prlimit")));
PL_EXPORT __typeof__(setrlimit64) setrlimit64 __attribute__((alias("setrlimit")));
