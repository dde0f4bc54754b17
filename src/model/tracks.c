#include "model/tracks.h"

#include "base/clock.h"
#include "model/sites.h"

enum { TRACK_POINTS = 192 };
#define PROOF_BYTES (4 * PL_MIB)

static uint64_t key_of(const struct pl_model *model, uint32_t device, uint32_t frame,
                       enum pl_scope scope) {
    return pl_mix(pl_scope_key(&model->frames[frame], scope), pl_pair(device, scope));
}

const struct pl_track *pl_track_find(const struct pl_model *model, uint32_t device, uint32_t frame,
                                     enum pl_scope scope) {
    uint32_t row = pl_map_get(&model->track_index, key_of(model, device, frame, scope));
    return row == PL_ABSENT ? NULL : &model->tracks[row];
}

void pl_tracks_index(struct pl_model *model) {
    pl_map_deinit(&model->track_index);
    model->track_index = (struct pl_map){0};
    for (uint32_t row = (uint32_t)arrlen(model->tracks); row--;) {
        const struct pl_track *track = &model->tracks[row];
        pl_map_put(&model->track_index, key_of(model, track->device, track->frame, track->scope),
                   row);
    }
}

// The row plus one.
static uint32_t track_for(struct pl_model *model, const struct pl_holding *holding,
                          enum pl_scope scope) {
    struct pl_track track = {model->accounts[holding->account].device,
                             pl_site_of(model, holding->stack), scope};
    uint64_t key = key_of(model, track.device, track.frame, scope);
    uint32_t row = pl_map_get(&model->track_index, key);
    if (row == PL_ABSENT)
        pl_map_put(&model->track_index, key, row = PL_MODEL_ADD(model, PL_TRACKS, tracks, track));
    return row + 1;
}

// A block that is resized is freed and allocated, with a copy in between. That gives nothing back.
static void move(struct pl_model *model, uint32_t row, const struct pl_held_change *cause,
                 uint64_t change) {
    struct pl_track *track = PL_MODEL_EDIT(model, PL_TRACKS, tracks, row);
    bool is_mere_dip = track->is_resizing && cause->time_ns - track->latest.time_ns < PL_SECOND;
    if ((track->history.points || track->latest.bytes) && !is_mere_dip)
        pl_series_add(&track->history, track->latest, TRACK_POINTS);
    track->is_resizing = cause->is_resizing;
    track->latest = (struct pl_point){cause->time_ns, track->latest.bytes + change};
}

static void settle(struct pl_model *model, struct pl_holding *holding,
                   const struct pl_held_change *cause) {
    struct pl_held *held = &holding->held;
    uint64_t bytes = held->sure_bytes + (held->fills_blocks ? held->unproven_bytes : 0);
    uint64_t change = bytes - held->bytes;
    bool is_allocation = !cause->is_old && cause->sure_bytes + cause->unproven_bytes > 0;
    if (!change && !is_allocation) return;
    held->bytes = bytes;
    held->peak_bytes = pl_max(held->peak_bytes, bytes);
    held->timed_changes += (double)(int64_t)change * (double)cause->time_ns;
    for (enum pl_scope scope = 0; scope < PL_SCOPE_COUNT; scope++) {
        if (!held->tracks[scope]) held->tracks[scope] = track_for(model, holding, scope);
        uint32_t row = held->tracks[scope] - 1;
        if (change) move(model, row, cause, change);
        if (is_allocation) PL_MODEL_EDIT(model, PL_TRACKS, tracks, row)->grew_ns = cause->time_ns;
    }
}

void pl_tracks_change(struct pl_model *model, uint32_t row, struct pl_held_change change) {
    struct pl_holding *holding = PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, row);
    struct pl_held *held = &holding->held;
    if (change.proves_filling && !held->fills_blocks) {
        held->fills_blocks = true;
        settle(model, holding, &(struct pl_held_change){change.time_ns});
    }
    held->sure_bytes += (uint64_t)change.sure_bytes;
    held->unproven_bytes += (uint64_t)change.unproven_bytes;
    // Half of a block may be all that is ever touched, so one that is still filling proves nothing.
    held->fills_blocks |= held->sure_bytes >= PROOF_BYTES && !held->unproven_bytes;
    settle(model, holding, &change);
}

void pl_tracks_note_allocation(struct pl_model *model, uint32_t row, int64_t time_ns) {
    struct pl_holding *holding = &model->holdings[row];
    uint32_t *line = &holding->held.tracks[PL_SCOPE_LINE];
    if (!*line && model->frames[pl_site_of(model, holding->stack)].flags & PL_FRAME_USER)
        *line = track_for(model, holding, PL_SCOPE_LINE);
    if (*line && model->tracks[*line - 1].latest.bytes < PL_MIB &&
        time_ns - model->tracks[*line - 1].grew_ns > 20 * PL_MS)
        PL_MODEL_EDIT(model, PL_TRACKS, tracks, *line - 1)->grew_ns = time_ns;
}

void pl_tracks_reassign(struct pl_model *model, int64_t time_ns, bool has_new_lines) {
    if (has_new_lines) pl_site_finder_clear(&model->finder);
    else pl_sites_revise(model);
    pl_tracks_index(model);
    PL_EACH (holding, model->holdings) {
        uint32_t line = holding->held.tracks[PL_SCOPE_LINE];
        if (!line || (!has_new_lines && model->frames[model->tracks[line - 1].frame].line))
            continue;
        for (enum pl_scope scope = 0; scope < PL_SCOPE_COUNT; scope++) {
            uint32_t old = holding->held.tracks[scope], new = track_for(model, holding, scope);
            holding->held.tracks[scope] = new;
            if (new == old || !holding->held.bytes) continue;
            move(model, old - 1, &(struct pl_held_change){time_ns}, -holding->held.bytes);
            move(model, new - 1, &(struct pl_held_change){time_ns}, holding->held.bytes);
        }
    }
}

struct pl_point *pl_track_points(const struct pl_track *track) {
    struct pl_point *points = NULL, latest = track->latest;
    PL_APPEND(points, track->history.points, arrlenu(track->history.points));
    latest.time_ns = pl_higher(latest.time_ns, points ? arrlast(points).time_ns : 0);
    arrput(points, latest);
    return points;
}

double pl_held_average_bytes(const struct pl_held *held, int64_t duration_ns) {
    double bytes = (double)held->bytes - held->timed_changes / (double)pl_higher(duration_ns, 1);
    return bytes > 0 && bytes < 1e18 ? bytes : 0;
}

struct pl_line_tracks *pl_line_tracks_list(const struct pl_model *model) {
    struct pl_line_tracks *lists = NULL;
    PL_EXTEND(lists, arrlenu(model->devices));
    PL_EACH (track, model->tracks) {
        if (track->scope == PL_SCOPE_LINE && track->device < arrlenu(lists))
            arrput(lists[track->device].tracks, track);
    }
    return lists;
}

void pl_line_tracks_drop(struct pl_line_tracks **lists) {
    PL_EACH (list, *lists) arrfree(list->tracks);
    arrfree(*lists);
}
