// A stable sort for arrays that are mostly in order, as the events of a trace are. It is inlined
// with its comparison, and takes time and room only where runs overlap.
#pragma once

#include <stdbool.h>

#include "base/memory.h"

typedef bool pl_precedes(const void *a, const void *b);

PL_INLINE void pl_sort_merge(char *left, char *right, const char *end, size_t item_bytes,
                             pl_precedes *precedes, char *spare) {
    for (size_t count = (size_t)(right - left) / item_bytes; count;) {
        char *middle = left + count / 2 * item_bytes;
        bool stays = !precedes(right, middle);
        if (stays) left = middle + item_bytes;
        count = stays ? count - count / 2 - 1 : count / 2;
    }
    size_t moved_bytes = (size_t)(right - left);
    const char *next = memcpy(spare, left, moved_bytes);
    for (; left < right && right < end; left += item_bytes) {
        bool from_right = precedes(right, next);
        memcpy(left, from_right ? right : next, item_bytes);
        if (from_right) right += item_bytes;
        else next += item_bytes;
    }
    if (left < right) memcpy(left, next, (size_t)(right - left));
}

PL_INLINE void pl_sort_runs(void *items, size_t count, size_t item_bytes, pl_precedes *precedes) {
    if (count < 2) return;
    char *first = items, *end = first + count * item_bytes;
    PL_AUTO_ARRAY char **bounds = NULL;

    for (char *item = first; item < end; item += item_bytes)
        if (item == first || precedes(item, item - item_bytes)) arrput(bounds, item);
    size_t runs = arrlenu(bounds);
    if (runs < 2) return;
    arrput(bounds, end);
    PL_AUTO_FREE char *spare =
        pl_realloc(NULL, count * item_bytes); // Little of it is ever touched.
    for (size_t width = 1; width < runs; width *= 2)
        for (size_t run = 0; run + width < runs; run += 2 * width)
            pl_sort_merge(bounds[run], bounds[run + width], bounds[pl_min(run + 2 * width, runs)],
                          item_bytes, precedes, spare);
}

#define PL_SORT_STABLY(array, precedes)                                                            \
    pl_sort_runs(array, arrlenu(array), sizeof *(array), precedes)
