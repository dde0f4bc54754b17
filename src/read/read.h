// Reads files of any known format, recognised by content, into one model for each run.
#pragma once

#include "read/listing.h"
#include "read/reading.h"

// stb_ds arrays, in the order of the listing.
struct pl_runs {
    struct pl_model **models; // Each has a name that no other has.
    struct pl_unreadable *unreadable;
};

// The step traces in a folder are one run, and so are its RSS logs. Any other file is a run.
struct pl_runs pl_read_runs(const struct pl_listed_file *files, struct pl_read_options options);
void pl_runs_deinit(struct pl_runs *runs);
