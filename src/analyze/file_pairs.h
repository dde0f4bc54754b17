// Which source file of one run is which of another, in a different checkout or under a new name.
#pragma once

#include "analyze/alignment.h"

struct pl_code_file {
    uint32_t name;
    const char *path, *short_path;
    const struct pl_source_line *lines; // The model's; NULL if its text is not stored.
    struct pl_code code;
    const struct pl_code_file *partner; // May be NULL.
};

struct pl_code_file pl_code_file_open(const struct pl_model *model, uint32_t name);
void pl_code_file_close(struct pl_code_file *file);
// Fills in the partners in two stb_ds arrays.
void pl_code_files_pair(struct pl_code_file *before, struct pl_code_file *after);
