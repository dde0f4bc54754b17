// Reads files of any known format, recognised by content, into one model for each run.
#pragma once

#include "read/listing.h"
#include "read/reading.h"

// stb_ds arrays, in the order of the listing.
struct pl_runs {
    struct pl_model **models; // Each has a name that no other has.
    struct pl_unreadable *unreadable;
};

// Sees each run as soon as it is whole, and may shrink it. Zeroed, it does nothing.
struct pl_run_taker {
    void *context;
    void *(*prepare)(void *context, struct pl_model *model); // Several at a time.
    // One at a time. The file is NULL unless it holds this run and no other, and all of it.
    void (*take)(void *context, struct pl_model *model, void *prepared,
                 const struct pl_listed_file *file);
    _Atomic size_t *files; // Its count of them, which grows when one stands for several.
};

// The step traces in a folder are one run, and so are its RSS logs. Any other file is a run.
struct pl_runs pl_read_runs(const struct pl_listed_file *files, struct pl_read_options options,
                            struct pl_run_taker taker);
void pl_runs_deinit(struct pl_runs *runs);

// The N of a "rank_N" in a file's name or its folder's; PL_NONE if neither has one.
int64_t pl_path_rank(const char *path);
