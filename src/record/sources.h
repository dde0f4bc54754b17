// The source files that frames name. The user's own are copied into the model when first seen.
#pragma once

#include "model/selection.h"

struct pl_sources {
    struct pl_selection selection; // The launcher's.
    struct pl_map is_user_by_text;
    uint64_t stored_bytes, notice_count;
};

// The process that runs a file. A relative name is taken from its folder.
struct pl_source_user {
    int pid;
    int64_t started_unix_ns; // 0 if it is not known.
    bool is_interpreter;     // It has read the file, so that was on this machine.
};

// Returns PL_FRAME_USER or 0.
uint32_t pl_sources_admit(struct pl_sources *sources, struct pl_model *model, uint32_t file,
                          struct pl_source_user user);
// Says what became of one of the job's files; but only of the first few.
void pl_sources_notice(struct pl_sources *sources, struct pl_model *model, const char *path,
                       const char *trouble);
