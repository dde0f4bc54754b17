#include "read/pickle_salvage.h"

static bool is_open_list(pl_value value) {
    return pl_value_is_list(value) && value & PL_VALUE_OPEN;
}
static bool is_open_dict(pl_value value) {
    return pl_value_is_dict(value) && value & PL_VALUE_OPEN;
}

static void close_cut(struct pl_values *values, pl_value *container, const pl_value *end) {
    size_t count = (size_t)(end - container - 1);
    *container = pl_values_extend(values, *container, container + 1, count) | PL_VALUE_CUT;
}

// A container's only item is written without a mark, so it looks like the container's neighbour.
// Returns the end of the values that do belong to `owner`, which lies just below them.
static pl_value *end_of_own(pl_value *owner, pl_value *end) {
    if (pl_value_is_list(*owner))
        return end - owner > 2 && is_open_list(end[-2]) && pl_value_is_dict(end[-1]) ? end - 1
                                                                                     : end;
    pl_value *key = owner + 1;
    while (end - key >= 2 && !pl_value_is_container(*key)) key += 2;
    return key < end && !pl_value_is_container(*key) ? end : key;
}

// Moves each value from `own_end` on into the container before it, or drops it.
static void close_unmarked(struct pl_values *values, const pl_value *own_end, pl_value *end) {
    while (end > own_end) {
        pl_value *container = end - 2;
        if (container >= own_end && is_open_dict(container[-1])) container--;
        if (is_open_list(*container) || is_open_dict(*container)) close_cut(values, container, end);
        end = container + 1;
    }
}

pl_value pl_pickle_salvage(struct pl_values *values, pl_value *stack, size_t count,
                           const uint32_t *marks, size_t mark_count) {
    if (!count) return PL_NO_VALUE;
    pl_value *end = stack + count;
    // A list may have been between two batches. A dict of a few keys is filled in one.
    if (is_open_list(end[-1]) || (is_open_dict(end[-1]) && !pl_value_depth(end[-1])))
        end[-1] |= PL_VALUE_CUT;
    while (mark_count--) {
        if (!marks[mark_count]) return PL_NO_VALUE;
        pl_value *owner = stack + marks[mark_count] - 1;
        if (is_open_list(*owner) || is_open_dict(*owner)) {
            pl_value *own_end = end_of_own(owner, end);
            if (own_end > owner + 1) close_unmarked(values, own_end, end);
            close_cut(values, owner, own_end);
        }
        end = owner + 1;
    }
    close_unmarked(values, stack + 1, end);
    return *stack;
}
