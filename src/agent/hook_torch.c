// c10's CPU allocator. On aarch64 and in some builds it has its own mimalloc behind it.
#include "agent/blocks.h"
#include "agent/exports.h"
#include "agent/hooks.h"

#define ALLOC_CPU "_ZN3c109alloc_cpuEm"
#define FREE_CPU "_ZN3c108free_cpuEPv"

static void *(*_Atomic next_alloc)(size_t);
static void (*_Atomic next_free)(void *);

// libc10 comes in through dlopen, out of RTLD_NEXT's sight. The callback holds the list steady.
static int resolve(struct dl_phdr_info *info, size_t info_bytes, void *unused) {
    (void)info, (void)info_bytes, (void)unused;
    next_free = pl_exports_find_global(FREE_CPU, PL_AFTER_AGENT);
    next_alloc = pl_exports_find_global(ALLOC_CPU, PL_AFTER_AGENT);
    return 1;
}

void pl_hook_torch_forget(void) {
    if (next_alloc) dl_iterate_phdr(resolve, NULL);
}

PL_EXPORT void *pl_torch_alloc(size_t bytes) __asm__(ALLOC_CPU);
PL_EXPORT void pl_torch_free(void *block) __asm__(FREE_CPU);

void *pl_torch_alloc(size_t bytes) {
    if (PL_UNLIKELY(!next_alloc)) dl_iterate_phdr(resolve, NULL);
    size_t countdown = pl_outer_begin();
    return pl_outer_end(next_alloc(bytes), bytes, countdown);
}

void pl_torch_free(void *block) {
    if (PL_UNLIKELY(!next_free)) dl_iterate_phdr(resolve, NULL);
    PL_RELEASING(release, block);
    next_free(block);
}
