// Whose a file is that cannot be read. Only its name, beside the others' names, can say.
#pragma once

#include "analyze/identity.h"

// One file of a job that could be read.
struct pl_sibling {
    const char *path, *host;
    const int64_t *ranks; // A rising stb_ds array.
};

// Returns the ranks that the ruins are known to have, as an stb_ds array, and sets the paths of
// those ruins to NULL. The lists are stb_ds arrays. The world size may be 0.
int64_t *pl_ruins_place(const char **ruins, const struct pl_sibling *siblings, int64_t world_size);
