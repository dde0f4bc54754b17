#include "agent/next.h"

#include "agent/exports.h"
#include "agent/redirect.h"

// A free can come before any malloc, and its fast path does not check for that.
static void resolve_then_free(void *block) {
    pl_next_resolve();
    pl_next.free(block);
}

struct pl_next pl_next = {.free = resolve_then_free};

void pl_next_resolve(void) {
    static bool resolved;
    if (resolved) return;
    bool preloaded = pl_exports_find_global("_exit", PL_ANYWHERE) == (void *)_exit;
    enum pl_search search = preloaded ? PL_AFTER_AGENT : PL_ANYWHERE;
#define RESOLVE(name) pl_next.name = pl_exports_find_global(#name, search);
    PL_FORWARDED(RESOLVE)
    resolved = true;
}

void pl_next_take_over(void) {
    // The agent is linked with -Bsymbolic-functions, so these addresses are its own.
#define HOOK(name) {#name, (void *)(name)},
    static const struct pl_redirect hooks[] = {PL_FORWARDED(HOOK) PL_DERIVED(HOOK)};
    pl_next_resolve();
    pl_redirect_all(hooks, PL_COUNT(hooks));
}
