// The text of the source files that a model stores.
#pragma once

#include "model/model.h"

#define PL_LARGEST_SOURCE_BYTES (4 * PL_MIB)

// Stores the file at `path` as the text of `file`, if it is a regular one of at most `most_bytes`.
// Returns the bytes stored.
size_t pl_source_store(struct pl_model *model, uint32_t file, const char *path, size_t most_bytes);

// A time that is still to come is another machine's clock, and says nothing.
bool pl_source_changed_since(const char *path, int64_t unix_ns);

// NULL if it is not stored.
const char *pl_source_text(const struct pl_model *model, uint32_t file);

struct pl_source_line {
    const char *start; // Points into the model, and is not terminated.
    int length;        // Without the line's end.
};
// An stb_ds array of the model's, in which line 1 comes first.
const struct pl_source_line *pl_source_lines(const struct pl_model *model, uint32_t file);

struct pl_source_index {
    struct pl_map row_by_file;
    struct pl_source_line *
        *lines; // For each source that has been seen; NULL until they are needed.
};
// Needed after sources or texts were altered, rather than added.
void pl_sources_forget(struct pl_model *model);

// The text of a frame's line without its indentation, to be freed; NULL if there is none.
char *pl_frame_source(const struct pl_model *model, const struct pl_frame *frame);
