#include "read/pickle_repeats.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct pl_repeat {
    size_t start, length;
    pl_value list;
};

pl_value pl_repeats_find(const struct pl_repeats *repeats, const uint8_t *bytes, size_t length) {
    uint32_t row = pl_map_get(&repeats->index, XXH3_64bits(bytes, length));
    if (row == PL_ABSENT) return PL_NO_VALUE;
    const struct pl_repeat *repeat = &repeats->repeats[row];
    bool is_same =
        repeat->length == length && !memcmp(repeats->bytes + repeat->start, bytes, length);
    return is_same ? repeat->list : PL_NO_VALUE;
}

void pl_repeats_add(struct pl_repeats *repeats, const uint8_t *bytes, size_t length,
                    pl_value list) {
    pl_map_put(&repeats->index, XXH3_64bits(bytes, length), (uint32_t)arrlen(repeats->repeats));
    arrput(repeats->repeats, ((struct pl_repeat){arrlenu(repeats->bytes), length, list}));
    PL_APPEND(repeats->bytes, bytes, length);
}

void pl_repeats_deinit(struct pl_repeats *repeats) {
    arrfree(repeats->repeats);
    arrfree(repeats->bytes);
    pl_map_deinit(&repeats->index);
}
