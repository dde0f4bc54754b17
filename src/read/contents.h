// The bytes of an input: mapped if it is a file, collected if it is a pipe.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct pl_contents {
    const char *path;
    uint8_t *bytes;
    size_t length;
    bool mapped;
};

// `path` may be "-" for standard input, and must outlive the contents. Deinit even after an error.
struct pl_error *pl_contents_load(const char *path, struct pl_contents *contents);
void pl_contents_deinit(struct pl_contents *contents);
