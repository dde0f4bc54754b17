#include "model/sizes.h"

#include "base/memory.h"

enum { KEPT_BITS = 7, BINS = 64 << KEPT_BITS };

static size_t bin_of(uint64_t bytes) {
    size_t shift = pl_excess(63 - (size_t)__builtin_clzll(bytes | 1), KEPT_BITS);
    return (shift << KEPT_BITS) + (bytes >> shift);
}

static uint64_t middle_of(size_t bin) {
    size_t shift = pl_excess(bin >> KEPT_BITS, 1);
    return ((bin - (shift << KEPT_BITS)) << shift) + ((uint64_t)1 << shift) / 2;
}

static void add_up(struct pl_size_sums *sums, struct pl_size_count row) {
    size_t bucket = 0;
    while (bucket + 1 < PL_SIZE_BUCKETS && (uint64_t)row.bytes > pl_size_bucket_bounds[bucket])
        bucket++;
    sums->buckets[bucket] += row.count;
    sums->count += row.count;
    sums->bytes += (unsigned __int128)row.bytes * (uint64_t)row.count;
}

static size_t count_above(const struct pl_size_count *rows, int64_t count) {
    size_t above = 0;
    PL_EACH (row, rows) above += row->count > count;
    return above;
}

// Half of the rows or more give way, so that this is rare.
static void round_rarest(struct pl_sizes *sizes) {
    PL_EXTEND(sizes->rounded, BINS);
    int64_t most_dropped = 1;
    while (count_above(sizes->rows, most_dropped) > PL_MOST_SIZES / 2) most_dropped *= 2;
    pl_map_clear(&sizes->index);
    uint32_t kept = 0;
    PL_EACH (row, sizes->rows) {
        if (row->count > most_dropped) {
            pl_map_put(&sizes->index, (uint64_t)row->bytes, kept);
            sizes->rows[kept++] = *row;
            continue;
        }
        sizes->rounded[bin_of((uint64_t)row->bytes)] += row->count;
        add_up(&sizes->rounded_sums, *row);
    }
    PL_TRUNCATE(sizes->rows, kept);
}

struct pl_size_count *pl_sizes_reach(struct pl_sizes *sizes, uint64_t bytes) {
    bytes = pl_min(bytes, INT64_MAX);
    struct pl_size_count *row = pl_sizes_find(sizes, bytes);
    if (row) return row;
    if (arrlen(sizes->rows) >= PL_MOST_SIZES) round_rarest(sizes);
    arrput(sizes->rows, (struct pl_size_count){(int64_t)bytes});
    pl_map_put(&sizes->index, bytes, (uint32_t)arrlen(sizes->rows) - 1);
    return &arrlast(sizes->rows);
}

// The size at that place in rising order, found a byte at a time, which is quicker than sorting.
static uint64_t size_at(const struct pl_size_count *rows, int64_t place) {
    uint64_t size = 0, all = 0;
    PL_EACH (row, rows) all |= (uint64_t)row->bytes;
    for (int shift = all ? (63 - __builtin_clzll(all)) / 8 * 8 : 0; shift >= 0; shift -= 8) {
        int64_t counts[UINT8_MAX + 1] = {0};
        PL_EACH (row, rows) {
            uint64_t leading = (uint64_t)row->bytes >> shift;
            if (leading >> 8 == size) counts[leading & UINT8_MAX] += row->count;
        }
        unsigned byte = 0;
        for (; byte < UINT8_MAX && place >= counts[byte]; byte++) place -= counts[byte];
        size = size << 8 | byte;
    }
    return size;
}

// Of sizes that are equally common, the smaller comes first.
static void rank(struct pl_patterns *patterns, struct pl_size_count row) {
    struct pl_size_count *common = patterns->common;
    for (size_t place = 0; place < PL_COMMON_SIZES && row.count; place++) {
        struct pl_size_count other = common[place];
        if (row.count < other.count || (row.count == other.count && row.bytes > other.bytes))
            continue;
        common[place] = row;
        row = other;
    }
}

struct pl_patterns pl_sizes_patterns(const struct pl_sizes *sizes) {
    struct pl_patterns patterns = {
        .mean_bytes = PL_NONE, .median_bytes = PL_NONE, .frees = PL_NONE};
    struct pl_size_sums sums = sizes->rounded_sums;
    PL_EACH (row, sizes->rows) {
        add_up(&sums, *row);
        rank(&patterns, *row);
    }
    memcpy(patterns.buckets, sums.buckets, sizeof sums.buckets);
    if ((patterns.allocations = sums.count) <= 0) return patterns;
    patterns.mean_bytes = (int64_t)(sums.bytes / (uint64_t)sums.count);
    PL_AUTO_ARRAY struct pl_size_count *all = NULL;
    PL_APPEND(all, sizes->rows, arrlenu(sizes->rows));
    PL_EACH (count, sizes->rounded) {
        int64_t bytes = (int64_t)middle_of((size_t)(count - sizes->rounded));
        if (*count) arrput(all, ((struct pl_size_count){bytes, *count}));
    }
    patterns.median_bytes =
        (int64_t)((size_at(all, (sums.count - 1) / 2) + size_at(all, sums.count / 2)) / 2);
    return patterns;
}

void pl_sizes_enter(const struct pl_sizes *sizes, struct pl_model *model) {
    PL_EXTEND(model->patterns, 1);
    *PL_MODEL_EDIT(model, PL_PATTERNS, patterns, 0) = pl_sizes_patterns(sizes);
}

void pl_sizes_deinit(struct pl_sizes *sizes) {
    arrfree(sizes->rows);
    arrfree(sizes->rounded);
    pl_map_deinit(&sizes->index);
}
