// Parses what /proc says about memory. Both sides take these readings; nothing here allocates.
#pragma once

#include <stdbool.h>

#include "ring/records.h"

// From statm. False for a process whose memory is gone.
bool pl_level_parse(const char *statm, struct pl_level *level);

struct pl_rollup {
    uint64_t anonymous_bytes;
    uint64_t fair_bytes;      // Each anonymous page divided among the processes that map it.
    uint64_t exclusive_bytes; // An estimate: the kernel does not split it by kind of page.
    uint64_t fair_file_bytes;
};

// From smaps_rollup, which may be NULL. False if the kernel is too old to give these figures.
bool pl_rollup_parse(const char *text, struct pl_rollup *rollup);

// The number after `key` at the start of a line; false if there is none.
bool pl_keyed_number(const char *text, const char *key, uint64_t *number);
