// Tells a line that stopped growing because the job's work was done from one that was full.
#pragma once

#include "analyze/repeats.h"
#include "analyze/report.h"

// The user's lines, by when they last allocated: an stb_ds array. The report's profile must be in
// place.
struct pl_line_end *pl_line_ends_list(const struct pl_report *report);

struct pl_main_loop {
    const struct pl_line_end *lines;
    const struct pl_family *families; // Of the stages of one device.
    int64_t begun_ns;
};

// When the first of the job's usual steps began; 0 if it marks too few.
int64_t pl_main_loop_start(const struct pl_family *families);

// Whether a line that gained `kept_bytes` from `start_ns` on stopped when the job's main loop did.
bool pl_main_loop_ends_with(struct pl_main_loop loop, const struct pl_track *track,
                            int64_t start_ns, int64_t kept_bytes);
