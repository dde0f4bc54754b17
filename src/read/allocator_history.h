// Joins what a caching allocator held at a dump with the history that led there, which may start
// late or have lost its end, and replays the whole into the model.
#pragma once

#include "read/reading.h"

// One device. Its rows in the reading's changes are `first` up to `end`: one adjustment left free,
// one for each block that is live at the dump, and from `first_event` on the history. Their times
// never fall, and are PL_NONE until one is known.
struct pl_allocator_history {
    uint32_t device;
    size_t first, first_event, end;
    int64_t start_ns, end_ns; // PL_NONE if it has no times.
    bool has_whole_dump, has_whole_history;
    int64_t reserved_bytes, largest_free_bytes; // At the dump.
    // Counted from the start of the history, as the reserved bytes in its refusals are.
    int64_t reserved_change, lowest_reserved_change, highest_reserved_change;
};

void pl_allocator_histories_replay(struct pl_reading *reading,
                                   const struct pl_allocator_history *histories);
