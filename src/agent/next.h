// The functions that the agent stands in for, and the definitions that it passes the calls on to.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"

// clang-format off
#define PL_FORWARDED(X)                                                                            \
    X(malloc) X(calloc) X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(memalign)          \
    X(valloc) X(pvalloc) X(mmap) X(munmap) X(mremap) X(madvise) X(shmat) X(shmdt)                  \
    X(shm_open) X(memfd_create) X(open) X(open64) X(openat) X(openat64) X(fopen) X(fopen64)        \
    X(mkostemps) X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp)        \
    X(wait4) X(waitid) X(_exit) X(dlclose) X(prlimit) X(renameat2)
// These are written in terms of the ones above.
#define PL_DERIVED(X)                                                                              \
    X(mmap64) X(creat) X(creat64) X(mkstemp) X(mkstemp64) X(mkostemp) X(mkostemp64) X(mkstemps)    \
    X(execv) X(execvp) X(execl) X(execlp) X(execle) X(wait) X(waitpid) X(wait3) X(_Exit)     \
    X(prlimit64) X(setrlimit) X(setrlimit64) X(rename) X(renameat)
// clang-format on

struct pl_next {
#define PL_MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    PL_FORWARDED(PL_MEMBER)
#undef PL_MEMBER
};

extern struct pl_next pl_next __attribute__((visibility("hidden")));

// Fills pl_next without allocating, so there is no bootstrap heap. It must come before any call
// into the C library, and is safe to repeat.
void pl_next_resolve(void);

// Hooks can run before any constructor.
#define PL_NEXT(name) ((PL_UNLIKELY(!pl_next.name) ? pl_next_resolve() : (void)0), pl_next.name)

// Points every caller, loaded or yet to be, at our hooks. For an agent that was not preloaded.
void pl_next_take_over(void);
