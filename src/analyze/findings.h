// What went wrong, with the numbers that show it and a next step. A healthy job has no findings.
#pragma once

#include "analyze/report.h"

// Reads the rest of the report. Gravest first.
struct pl_finding *pl_findings_make(const struct pl_report *report);
void pl_findings_free(struct pl_finding *findings);
