// Enters what an inspection found into the books.
#pragma once

#include "record/job.h"

// Every record up to the end of the inspection must have been delivered. A free is reported before
// it happens, so a block that is still there was there all along, and its measurement holds.
void pl_results_apply(struct pl_job *job, const struct pl_inspection *inspection);
