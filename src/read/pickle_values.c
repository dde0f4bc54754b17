#include "read/pickle_values.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

// A container is a chain of batches, the latest first. A batch is a header cell, which pairs the
// place of the batch before it with the number of its items, and then those. Place 0 ends a chain.
static uint32_t last_batch(pl_value container) { return (uint32_t)pl_value_payload(container); }
static uint32_t batch_before(const uint64_t *batch) { return *batch >> 32; }
static uint32_t batch_length(const uint64_t *batch) { return (uint32_t)*batch; }

enum { KEY_BITS = (PL_VALUE_MOST_KEYS - 1) << PL_VALUE_KEY_SHIFT };
enum { FIRST_CELLS = 1 << 18 }; // Room is free until it is touched, and spares copying.

void pl_values_init(struct pl_values *values, struct pl_vocabulary vocabulary) {
    *values = (struct pl_values){.vocabulary = vocabulary};
    arrsetcap(values->cells, FIRST_CELLS);
    arrput(values->cells, 0);
    arrput(values->string_starts, 0);
    for (uint32_t word = 0; word < vocabulary.count; word++)
        pl_values_add_string(values, vocabulary.words[word], strlen(vocabulary.words[word]));
}

void pl_values_deinit(struct pl_values *values) {
    arrfree(values->cells);
    arrfree(values->characters);
    arrfree(values->string_starts);
    pl_map_deinit(&values->string_index);
    pl_map_deinit(&values->common_index);
}

pl_value pl_values_add_integer(struct pl_values *values, int64_t number) {
    pl_value value = pl_value_make(PL_INTEGER, (uint64_t)number);
    if (pl_value_payload(value) == number) return value;
    arrput(values->cells, (uint64_t)number);
    return pl_value_make(PL_WIDE_INTEGER, arrlenu(values->cells) - 1);
}

static size_t string_length(const struct pl_values *values, uint32_t string) {
    return values->string_starts[string + 1] - values->string_starts[string] - 1;
}

pl_value pl_values_add_string(struct pl_values *values, const char *bytes, size_t length) {
    uint64_t hash = XXH3_64bits(bytes, length);
    uint32_t string;
    for (; (string = pl_map_get(&values->string_index, hash)) != PL_ABSENT; hash++)
        if (string_length(values, string) == length &&
            !memcmp(values->characters + values->string_starts[string], bytes, length))
            return pl_value_make(PL_STRING, string);
    pl_map_put(&values->string_index, hash, string = (uint32_t)arrlen(values->string_starts) - 1);
    PL_APPEND(values->characters, bytes, length);
    arrput(values->characters, 0);
    arrput(values->string_starts, arrlenu(values->characters));
    return pl_value_make(PL_STRING, string);
}

// A batch is drafted just past the cells in use, and costs nothing unless it is kept.
struct draft {
    uint64_t *batch;
    uint32_t length;
    bool is_common;
};

static void draft_items(struct draft *draft, const pl_value *items, size_t count) {
    for (size_t i = 0; i < count; i++) draft->batch[1 + i] = items[i] & ~(pl_value)PL_VALUE_OPEN;
    draft->length = (uint32_t)count;
    draft->is_common = count && pl_value_kind(*items) != PL_DICT;
}

static void draft_pairs(struct draft *draft, const struct pl_vocabulary *vocabulary,
                        const pl_value *items, size_t count) {
    uint32_t highest_key = 0;
    for (size_t i = 0; i + 1 < count; i += 2) {
        uint32_t key = pl_value_word(items[i]);
        if (key >= vocabulary->key_count) continue;
        draft->batch[++draft->length] =
            (items[i + 1] & ~(pl_value)PL_VALUE_OPEN) | key << PL_VALUE_KEY_SHIFT;
        if (key > highest_key) highest_key = key;
    }
    draft->is_common = highest_key < vocabulary->common_count;
}

// Stores the draft, and after a common one its depth, so that finding it again is all it takes.
static uint64_t keep(struct pl_values *values, const struct draft *draft, uint32_t depth) {
    for (const pl_value *item = draft->batch + 1; item <= draft->batch + draft->length; item++)
        if (pl_value_is_container(*item) && pl_value_depth(*item) >= depth)
            depth = pl_value_depth(*item) + 1;
    draft->batch[1 + draft->length] = depth;
    stbds_header(values->cells)->length += 1 + draft->length + draft->is_common;
    return pl_pair(depth, (uint32_t)(draft->batch - values->cells));
}

static uint64_t find_or_keep(struct pl_values *values, const struct draft *draft, uint32_t depth) {
    size_t bytes = (1 + (size_t)draft->length) * sizeof *draft->batch;
    uint64_t hash = XXH3_64bits(draft->batch, bytes);
    for (uint32_t place; (place = pl_map_get(&values->common_index, hash)) != PL_ABSENT; hash++) {
        const uint64_t *batch = values->cells + place;
        if (*batch == *draft->batch && !memcmp(batch, draft->batch, bytes))
            return pl_pair((uint32_t)batch[1 + draft->length], place);
    }
    pl_map_put(&values->common_index, hash, (uint32_t)arrlen(values->cells));
    return keep(values, draft, depth);
}

pl_value pl_values_extend(struct pl_values *values, pl_value container, const pl_value *items,
                          size_t count) {
    struct draft draft = {arraddnptr(values->cells, count + 2)};
    stbds_header(values->cells)->length -= count + 2;
    bool is_list = pl_value_is_list(container);
    if (is_list) draft_items(&draft, items, count);
    else draft_pairs(&draft, &values->vocabulary, items, count);
    if (!draft.length) return container;
    *draft.batch = pl_pair(last_batch(container), draft.length);
    uint32_t depth = (uint32_t)pl_max(pl_value_depth(container), 1);
    enum pl_value_kind kind = is_list ? PL_LIST : draft.is_common ? PL_COMMON_DICT : PL_DICT;
    return (container & PL_VALUE_OPEN) |
           pl_value_make(kind, draft.is_common ? find_or_keep(values, &draft, depth)
                                               : keep(values, &draft, depth));
}

static bool afford(struct pl_values *values, size_t cost) {
    return (values->allowance -= (int64_t)cost) >= 0;
}

const char *pl_values_string(struct pl_values *values, pl_value value) {
    uint32_t string = pl_value_word(value);
    if (string == PL_ABSENT) return NULL;
    if (!afford(values, string_length(values, string) / 64)) return "";
    return values->characters + values->string_starts[string];
}

static pl_value *join_batches(struct pl_values *values, pl_value container) {
    const uint64_t *cells = values->cells, *last = cells + last_batch(container);
    size_t count = 0;
    for (const uint64_t *batch = last; batch > cells; batch = cells + batch_before(batch)) {
        if (!afford(values, batch_length(batch))) return NULL;
        count += batch_length(batch);
    }
    if (!count) return NULL;
    pl_value *items = NULL;
    arrsetlen(items, count);
    for (const uint64_t *batch = last; batch > cells; batch = cells + batch_before(batch))
        memcpy(items + (count -= batch_length(batch)), batch + 1,
               batch_length(batch) * sizeof *items);
    return items;
}

pl_value *pl_values_items(struct pl_values *values, pl_value list) {
    return pl_value_is_list(list) ? join_batches(values, list) : NULL;
}

static void spread(const pl_value *items, size_t count, pl_value *fields) {
    for (size_t i = 0; i < count; i++)
        fields[(items[i] & KEY_BITS) >> PL_VALUE_KEY_SHIFT] = items[i] & ~(pl_value)KEY_BITS;
}

void pl_values_fields(struct pl_values *values, pl_value dict, pl_value *fields) {
    memset(fields, 0, values->vocabulary.key_count * sizeof *fields);
    if (!pl_value_is_dict(dict)) return;
    const uint64_t *batch = values->cells + last_batch(dict);
    if (!batch_before(batch) && batch_length(batch) <= PL_VALUE_MOST_KEYS) {
        spread(batch + 1, batch_length(batch), fields);
        return;
    }
    PL_AUTO_ARRAY pl_value *items = join_batches(values, dict);
    spread(items, arrlenu(items), fields);
}
