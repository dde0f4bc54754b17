// gzip and zstd, recognised by their first bytes.
#pragma once

#include "base/stream.h"

// If the stream is compressed, replaces it by one of its plain bytes, which owns the first.
bool pl_stream_decompress(struct pl_stream **stream);
