// Operator new and delete of jemalloc, tcmalloc and their like. These hooks are not exported: with
// the usual allocator they would only override the operators that a library brought with it.
#include "agent/blocks.h"
#include "agent/exports.h"
#include "agent/hooks.h"
#include "agent/next.h"
#include "agent/redirect.h"

// clang-format off
#define NEW_FORMS(X)                                                                               \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t)                                \
    X(_ZnwmSt11align_val_t) X(_ZnamSt11align_val_t)                                                \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETE_FORMS(X)                                                                            \
    X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t)      \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t)                                              \
    X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t)                                            \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
// clang-format on

// Every form takes at most two more arguments, each a word in a register, so one shape serves all.
#define NEW_HOOK(form)                                                                             \
    static void *(*next##form)(size_t, uintptr_t, uintptr_t);                                      \
    static void *hook##form(size_t bytes, uintptr_t second, uintptr_t third) {                     \
        size_t countdown = pl_outer_begin();                                                       \
        return pl_outer_end(next##form(bytes, second, third), bytes, countdown);                   \
    }
#define DELETE_HOOK(form)                                                                          \
    static void (*next##form)(void *, uintptr_t, uintptr_t);                                       \
    static void hook##form(void *block, uintptr_t second, uintptr_t third) {                       \
        PL_RELEASING(release, block);                                                              \
        next##form(block, second, third);                                                          \
    }
NEW_FORMS(NEW_HOOK)
DELETE_FORMS(DELETE_HOOK)

void pl_hook_new_start(void) {
#define FORM(form) {#form, (void *)hook##form, (void **)&next##form},
    static const struct {
        const char *name;
        void *hook, **next;
    } forms[] = {NEW_FORMS(FORM) DELETE_FORMS(FORM)};
    const struct link_map *allocator = pl_exports_module_at((void *)PL_NEXT(malloc));
    if (!allocator || !pl_exports_symbol(allocator, forms[0].name)) return;
    struct pl_redirect redirects[PL_COUNT(forms)];
    size_t count = 0;
    for (size_t i = 0; i < PL_COUNT(forms); i++) {
        *forms[i].next = pl_exports_find_global(forms[i].name, PL_ANYWHERE);
        if (*forms[i].next) redirects[count++] = (struct pl_redirect){forms[i].name, forms[i].hook};
    }
    pl_redirect_all(redirects, count);
}
