// What changed between two runs, or between two moments of one.
#pragma once

#include "analyze/instant.h"
#include "analyze/matching.h"
#include "analyze/shelf.h"

enum pl_unit { PL_IN_BYTES, PL_IN_NS, PL_IN_BYTES_PER_S };

enum pl_diff_table {
    PL_DIFF_DEVICES,
    PL_DIFF_TIMES,
    PL_DIFF_HELD,
    PL_DIFF_LINE_PEAKS,
    PL_DIFF_ALLOCATED,
    PL_DIFF_LEAKS,
    PL_DIFF_LINE_TIMES,
    PL_DIFF_LINE_GPU_TIMES,
    PL_DIFF_CHECKPOINTS,
    PL_DIFF_TAGS,
    PL_DIFF_PHASES,
    PL_DIFF_STEPS,
    PL_DIFF_WORK, // One for each kind of work.
    PL_DIFF_TABLE_COUNT = PL_DIFF_WORK + PL_WORK_KIND_COUNT
};

struct pl_diff_heading {
    const char *key, *title, *noun;
    enum pl_unit unit;
};
extern const struct pl_diff_heading pl_diff_headings[PL_DIFF_TABLE_COUNT];

// One figure, before and after.
struct pl_delta {
    char *name;                  // For a line, its short place in the later run that has it.
    const char *run, *device;    // NULL where there is but one run, or the figure has no device.
    const struct pl_match *line; // NULL unless it is a line's. Its frames are of these models.
    const struct pl_model *models[PL_VERSION_COUNT];
    const struct pl_report *after; // The later run, as its side has it.
    bool is_before_whole;
    int64_t values[PL_VERSION_COUNT]; // 0 in a run that does not have it.
    int64_t counts[PL_VERSION_COUNT]; // Of calls or steps, or PL_NONE.
    int64_t change, error;            // Sampling and jitter can explain a change up to the error.
    int64_t change_ppm;               // PL_NONE if it was 0 before.
    bool is_changed;
    bool is_moved, is_edited; // Of a line that both runs have.
    bool is_echo;             // What the line held changed by as much, so this says nothing new.
};

struct pl_diff_side {
    const char *name; // As the user gave it.
    const struct pl_report *runs;
    size_t count;
    struct pl_instant instant;
    struct pl_shelf shelf;
};

// It points into the sides' reports, which must outlive it.
struct pl_diff {
    struct pl_diff_side sides[PL_VERSION_COUNT];
    bool is_one_run; // Then only memory is compared.
    // stb_ds arrays. The rows that changed come first, the largest change first.
    struct pl_delta *tables[PL_DIFF_TABLE_COUNT];
    size_t changed[PL_DIFF_TABLE_COUNT];
    bool is_changed;
    char **notices;
    struct pl_matching *matchings;
    struct pl_model *places[PL_VERSION_COUNT]; // The frames and devices that the rows name.
};

// An error if the sides have nothing in common. Deinit in any case.
struct pl_error *pl_diff_make(struct pl_diff_side before, struct pl_diff_side after,
                              bool is_one_run, struct pl_diff *diff);
void pl_diff_deinit(struct pl_diff *diff);

// Takes over the text, and adds it to an stb_ds array unless it is there already.
void pl_notices_add(char ***notices, char *text);
