// Whether an input shows the whole of its job.
#pragma once

#include "analyze/report.h"

// Why the job may have held or taken more than the input shows, as static text; else NULL.
const char *pl_report_doubt(const struct pl_report *report);
// Ray ends all its workers with status 1 when their job is done, which is no failure.
bool pl_process_was_dismissed(const struct pl_model *model, const struct pl_process *process);
