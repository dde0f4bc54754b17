#include "analyze/diagnosis.h"

#include "base/clock.h"
#include "base/sort.h"
#include "model/rises.h"
#include "model/sites.h"
#include "model/tracks.h"

enum { MOST_PLACES = 3 };

static int by_time(const void *left, const void *right) {
    const struct pl_rise *a = ((const struct pl_spike *)left)->rise,
                         *b = ((const struct pl_spike *)right)->rise;
    int order = pl_compare((uint64_t)a->time_ns, (uint64_t)b->time_ns);
    if (!order) order = pl_compare(a->device, b->device);
    return order ? order : pl_compare(a->bytes, b->bytes);
}

// Of the frames that are on a line, a spike gets the one that stands for it in reports.
static void settle_frames(const struct pl_model *model, const uint32_t *sites,
                          struct pl_spike *spikes) {
    PL_AUTO_MAP struct pl_map by_line = {0};
    PL_EACH (spike, spikes) {
        if (spike->rise->stack || !spike->frame) continue;
        for (size_t i = by_line.count ? 0 : arrlenu(sites); i--;)
            pl_map_put(&by_line, pl_scope_key(&model->frames[sites[i]], PL_SCOPE_LINE), sites[i]);
        uint32_t site =
            pl_map_get(&by_line, pl_scope_key(&model->frames[spike->frame], PL_SCOPE_LINE));
        spike->frame = site == PL_ABSENT ? 0 : site;
    }
}

// A block may be asked for in one rise and filled in the next, which then has no stack. It goes to
// the line that gained the most in its last second, if that is a quarter of it.
static void name_by_tracks(const struct pl_model *model, const uint32_t *sites,
                           struct pl_spike *spikes) {
    PL_AUTO_FREE uint64_t *most = pl_zalloc(arrlenu(spikes) + 1, sizeof *most);
    PL_EACH (track, model->tracks) {
        if (track->scope != PL_SCOPE_LINE || track->is_rough) continue;
        PL_AUTO_ARRAY struct pl_point *points = pl_track_points(track);
        uint64_t highest = 0;
        PL_EACH (point, points) highest = pl_max(highest, point->bytes);
        for (size_t i = 0; i < arrlenu(spikes); i++) {
            const struct pl_rise *rise = spikes[i].rise;
            uint64_t least = pl_max(most[i], rise->growth_bytes / 4), low = 0;
            if (rise->stack || rise->device != track->device || highest <= least) continue;
            PL_EACH (point, points) {
                int64_t lead_ns = rise->time_ns - point->time_ns;
                if (lead_ns < 0) break;
                if (lead_ns > PL_SECOND || point->bytes < low) low = point->bytes;
                if (point < &arrlast(points) && point[1].time_ns < rise->time_ns - 20 * PL_MS)
                    continue;
                if (point->bytes - low <= least) continue;
                least = most[i] = point->bytes - low;
                spikes[i].frame = track->frame;
            }
        }
    }
    settle_frames(model, sites, spikes);
}

static bool has_more_spikes(const void *left, const void *right) {
    const struct pl_spike_place *a = left, *b = right;
    return a->count != b->count ? a->count > b->count : a->growth_bytes > b->growth_bytes;
}

static struct pl_spike_place *find_places(const struct pl_spike *spikes) {
    struct pl_spike_place *places = NULL;
    PL_AUTO_MAP struct pl_map index = {0};
    PL_EACH (spike, spikes) {
        struct pl_spike_place place = {spike->frame, spike->frame ? 0 : spike->rise->checkpoint};
        uint64_t key = pl_pair(place.frame, place.checkpoint);
        if (!key) continue;
        uint32_t row = pl_map_get(&index, key);
        if (row >= arrlenu(places)) {
            pl_map_put(&index, key, row = (uint32_t)arrlen(places));
            arrput(places, place);
        }
        places[row].count++;
        places[row].growth_bytes += spike->rise->growth_bytes;
    }
    PL_SORT_STABLY(places, has_more_spikes);
    if (arrlen(places) > MOST_PLACES) arrsetlen(places, MOST_PLACES);
    return places;
}

// Of the host's memory, unless the input has only a GPU's.
static void find_jumps(const struct pl_model *model, int64_t jump_bytes,
                       struct pl_diagnosis *diagnosis) {
    const struct pl_mark *from = NULL;
    PL_EACH (mark, model->marks) {
        if (mark->step != PL_ABSENT || !mark->name) continue;
        arrput(diagnosis->checkpoints, mark);
        enum pl_side side = mark->levels[PL_HOST].device == PL_ABSENT ? PL_GPU : PL_HOST;
        const struct pl_mark_level *level = &mark->levels[side];
        if (level->bytes == PL_NONE) continue;
        int64_t growth = from && !from->left_out ? level->bytes - from->levels[side].bytes : 0;
        if (growth > pl_threshold(model, level->device, jump_bytes, PL_USUAL_JUMP_BYTES))
            arrput(diagnosis->jumps, ((struct pl_jump){from, mark, level->device, growth}));
        from = mark;
    }
}

struct pl_diagnosis pl_diagnosis_make(const struct pl_model *model, const uint32_t *sites,
                                      int64_t spike_bytes, int64_t jump_bytes) {
    struct pl_diagnosis diagnosis = {0};
    PL_EACH (rise, model->rises) {
        uint64_t least =
            (uint64_t)pl_threshold(model, rise->device, spike_bytes, PL_USUAL_SPIKE_BYTES);
        if (rise->growth_bytes > least)
            arrput(diagnosis.spikes, ((struct pl_spike){rise, sites[rise->stack]}));
        diagnosis.misses_spikes |= model->largest_dropped_rise > least;
    }
    PL_SORT(diagnosis.spikes, by_time);
    if (diagnosis.spikes) name_by_tracks(model, sites, diagnosis.spikes);
    diagnosis.places = find_places(diagnosis.spikes);
    find_jumps(model, jump_bytes, &diagnosis);
    return diagnosis;
}

void pl_diagnosis_deinit(struct pl_diagnosis *diagnosis) {
    arrfree(diagnosis->spikes);
    arrfree(diagnosis->places);
    arrfree(diagnosis->checkpoints);
    arrfree(diagnosis->jumps);
}
