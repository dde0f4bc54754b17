// The bytes of a file or of standard input, as a stream.
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "base/stream.h"

// "-" is standard input. `progress` may be NULL.
struct pl_error *pl_source_open(const char *path, struct pl_progress *progress,
                                struct pl_stream **stream);
// Standard input, or anything else that cannot be read twice.
bool pl_source_is_pipe(const char *path);
