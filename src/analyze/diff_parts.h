// What the files that fill a diff's tables share.
#pragma once

#include "analyze/diff.h"

// A report's devices, for finding the other run's partners among them.
struct pl_device_index {
    struct pl_map by_name;
    size_t of_kind[PL_SIDE_COUNT];
    const struct pl_device_report *last_of_kind[PL_SIDE_COUNT];
};
struct pl_device_index pl_device_index_make(const struct pl_report *report);

// One run of each side, and the table being filled from them.
struct pl_comparison {
    struct pl_diff *diff;
    const struct pl_report *reports[PL_VERSION_COUNT];
    const struct pl_matching *matching;
    const char *run;
    struct pl_map rows; // Of all tables, by key.
    struct pl_device_index devices[PL_VERSION_COUNT];
};

// What one run says about a row. Its entries with the same device and line, or name, add up.
struct pl_entry {
    enum pl_diff_table table;
    enum pl_version version;
    const char *device;
    const char *name; // NULL for a line.
    uint32_t frame;
    int64_t value;
    int64_t count; // 0 if there is none.
    double error;  // Three standard deviations. Those of the two runs add up in quadrature.
};

// The row lasts until the table next grows.
struct pl_delta *pl_comparison_enter(struct pl_comparison *comparison, struct pl_entry entry);

void pl_compare_levels(struct pl_comparison *comparison); // Devices, and who held them.
void pl_compare_memory(struct pl_comparison *comparison); // The rest, over the whole run.
void pl_compare_times(struct pl_comparison *comparison);
void pl_compare_steps(struct pl_comparison *comparison);

#define PL_EACH_VERSION(version)                                                                   \
    for (enum pl_version version = 0; (version) < PL_VERSION_COUNT; (version)++)
