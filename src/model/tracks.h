// What each line, function and file holds over time. The peaks of stacks do not add up to a line's,
// so these are kept as the changes happen.
#pragma once

#include "model/model.h"

// A large block that has not been measured is unproven: it may never be touched. Such blocks count
// once their stack is known to fill what it allocates, or is too quick to be measured.
struct pl_held_change {
    int64_t time_ns;
    int64_t sure_bytes, unproven_bytes;
    bool is_old;         // No block is new: pages were measured, or copied after a fork.
    bool is_resizing;    // What goes now is about to come back.
    bool proves_filling; // The unproven bytes go with a block that seems to have been filled.
};

void pl_tracks_change(struct pl_model *model, uint32_t holding, struct pl_held_change change);
// For a block that may go before it is followed: a line of the user's that holds next to nothing
// then still shows when it last worked.
void pl_tracks_note_allocation(struct pl_model *model, uint32_t holding, int64_t time_ns);
// Frames have got their names, so stacks may now belong to other lines. That takes far
// less if they got only functions.
void pl_tracks_reassign(struct pl_model *model, int64_t time_ns, bool has_new_lines);
// Needed for pl_track_find after the tracks were loaded or their frames altered.
void pl_tracks_index(struct pl_model *model);

// NULL if there is none.
const struct pl_track *pl_track_find(const struct pl_model *model, uint32_t device, uint32_t frame,
                                     enum pl_scope scope);
// The tracks of one device's lines, as an stb_ds array.
struct pl_line_tracks {
    const struct pl_track **tracks;
};
// An stb_ds array by device.
struct pl_line_tracks *pl_line_tracks_list(const struct pl_model *model);
void pl_line_tracks_drop(struct pl_line_tracks **lists);

// An stb_ds array. Each level lasts until the next point.
struct pl_point *pl_track_points(const struct pl_track *track);

// Over a run of this length.
double pl_held_average_bytes(const struct pl_held *held, int64_t duration_ns);
