// Lists of memo references, known by their bytes. The stacks in a snapshot are such lists and most
// of the file, and few differ: finding one here costs a fraction of running its opcodes.
#pragma once

#include "read/pickle_values.h"

struct pl_repeats {
    struct pl_repeat *repeats;
    uint8_t *bytes;
    struct pl_map index;
};

// PL_NO_VALUE unless these bytes were added before.
pl_value pl_repeats_find(const struct pl_repeats *repeats, const uint8_t *bytes, size_t length);
void pl_repeats_add(struct pl_repeats *repeats, const uint8_t *bytes, size_t length, pl_value list);
// Leaves it empty and fit for use.
void pl_repeats_deinit(struct pl_repeats *repeats);
