// Which files are of one attempt at one job. Launchers reuse names, files go missing and clocks are
// wrong, so this is decided from all the files at once.
#pragma once

#include "analyze/identity.h"

// For each of an stb_ds array of files, the row of the first file of its attempt; to be freed.
// Their order matters only between files that nothing else tells apart.
uint32_t *pl_attempts_find(const struct pl_identity *files);
