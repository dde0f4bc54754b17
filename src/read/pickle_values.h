// The values of a pickle, kept small: one word each, strings stored once, and dicts without the
// keys that nobody asked for. A stored value never changes, so none can contain itself.
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "base/memory.h"

// From the lowest bit: the kind, two flags, the key that a dict holds it under, and a payload.
typedef uint64_t pl_value;

enum pl_value_kind {
    PL_NO_VALUE,
    PL_OPAQUE, // None, a boolean, or a number that 64 bits cannot hold.
    PL_INTEGER,
    PL_WIDE_INTEGER,
    PL_STRING,
    PL_LIST, // Or a tuple or a set.
    PL_DICT,
    PL_COMMON_DICT,
};

enum {
    PL_VALUE_OPEN = 8, // A list or dict that the pickle may still add to.
    PL_VALUE_CUT = 16, // A list or dict that the file broke off in.
    PL_VALUE_KEY_SHIFT = 5,
    PL_VALUE_MOST_KEYS = 32,
    PL_VALUE_PAYLOAD_SHIFT = 10,
};

// The strings that a reader knows. The first `key_count` are the keys that dicts keep. A dict with
// none but the first `common_count` is expected to recur: equal ones become one value, and so do
// equal lists of them.
struct pl_vocabulary {
    const char *const *words;
    uint32_t count, key_count, common_count;
};

struct pl_values {
    struct pl_vocabulary vocabulary;
    uint64_t *cells;
    char *characters;
    size_t *string_starts; // And the end of the last.
    struct pl_map string_index, common_index;
    // What reading the values back may still cost: an item of a list, or 64 bytes of a string, is
    // one. Once it is negative, every list and string reads as empty.
    int64_t allowance;
};

void pl_values_init(struct pl_values *values, struct pl_vocabulary vocabulary);
void pl_values_deinit(struct pl_values *values);

static inline enum pl_value_kind pl_value_kind(pl_value value) { return value & 7; }
static inline bool pl_value_is_list(pl_value value) { return pl_value_kind(value) == PL_LIST; }
static inline bool pl_value_is_dict(pl_value value) { return pl_value_kind(value) >= PL_DICT; }
static inline bool pl_value_is_container(pl_value value) { return pl_value_kind(value) >= PL_LIST; }
static inline bool pl_value_is_cut(pl_value value) { return value & PL_VALUE_CUT; }

// With a payload of 0, a list or dict is empty.
static inline pl_value pl_value_make(enum pl_value_kind kind, uint64_t payload) {
    return payload << PL_VALUE_PAYLOAD_SHIFT | kind;
}
static inline int64_t pl_value_payload(pl_value value) {
    return (int64_t)value >> PL_VALUE_PAYLOAD_SHIFT;
}
// The levels of nesting in a container; 0 for an empty one.
static inline uint32_t pl_value_depth(pl_value value) { return pl_value_payload(value) >> 32; }
// A string's place in the vocabulary; past its end for any other string or value.
static inline uint32_t pl_value_word(pl_value value) {
    return pl_value_kind(value) == PL_STRING ? (uint32_t)pl_value_payload(value) : PL_ABSENT;
}

pl_value pl_values_add_integer(struct pl_values *values, int64_t number);
pl_value pl_values_add_string(struct pl_values *values, const char *bytes, size_t length);
// Returns the container with these items after its own. A dict's are keys and values in turn.
pl_value pl_values_extend(struct pl_values *values, pl_value container, const pl_value *items,
                          size_t count);

// PL_NONE if it is not a number.
static inline int64_t pl_values_integer(const struct pl_values *values, pl_value value) {
    if (pl_value_kind(value) == PL_INTEGER) return pl_value_payload(value);
    if (pl_value_kind(value) != PL_WIDE_INTEGER) return PL_NONE;
    return (int64_t)values->cells[pl_value_payload(value)];
}
const char *pl_values_string(struct pl_values *values, pl_value value); // NULL if it is not one.
// A new stb_ds array, which is empty if the value is not a list.
pl_value *pl_values_items(struct pl_values *values, pl_value list);
// Sets one field for each key of the vocabulary, to PL_NO_VALUE if the value is no dict with it.
void pl_values_fields(struct pl_values *values, pl_value dict, pl_value *fields);
