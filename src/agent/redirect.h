// Installs hooks in a running process. Calls that are bound already have their GOT slots
// rewritten. Each definition's symbol entry is rewritten too, so libraries that load later bind to
// the hook by themselves and dlopen needs no wrapper.
#pragma once

#include <stddef.h>

struct pl_redirect {
    const char *name;
    void *hook;
};

// Look the old definitions up first: afterwards every look-up finds the hook.
void pl_redirect_all(const struct pl_redirect *redirects, size_t count);
