// Tells a line that stopped growing because the job's work was done from one that was full.
#pragma once

#include "analyze/report.h"
#include "analyze/stages.h"

// Whether a line that gained `kept_bytes` from `start_ns` on stopped when the job's main loop did.
// `stages` are those of its device. The report's profile must be in place.
bool pl_main_loop_ends_with(const struct pl_report *report, const struct pl_stage *stages,
                            const struct pl_track *track, int64_t start_ns, int64_t kept_bytes);
