// Reads an input of any known format, recognised by content.
#pragma once

#include "capture/reader.h"
#include "read/contents.h"

// `until_ns` picks an earlier state; PL_LATEST is the whole input.
struct pl_error *pl_read_contents(const struct pl_contents *contents, int64_t until_ns,
                                  struct pl_model **out);
