#include "analyze/identity.h"

#include "analyze/job.h"
#include "base/text.h"

static uint64_t hash_of(const char *text) { return *text ? pl_string_hash(text) : 0; }

struct pl_identity pl_identity_make(const struct pl_model *model) {
    const struct pl_run *run = model->runs;
    PL_AUTO_FREE char *folder = pl_path_folder(pl_text(model, model->inputs->path));
    struct pl_identity identity = {.host = hash_of(pl_text(model, run->host)),
                                   .folder = hash_of(folder),
                                   .is_named = run->job,
                                   .ranks = pl_ranks_list(model),
                                   .period.first = pl_model_start_ns(model),
                                   .steps = {PL_NONE, PL_NONE}};
    identity.kind =
        pl_mix(pl_mix(pl_mix(0, hash_of(model->inputs->format)), hash_of(pl_text(model, run->job))),
               pl_pair(run->world_size, identity.ranks != NULL));
    if (identity.period.first == PL_NONE ||
        __builtin_add_overflow(identity.period.first, pl_higher(run->duration_ns, 0),
                               &identity.period.last))
        identity.period = (struct pl_number_range){PL_NONE, PL_NONE};
    PL_EACH (step, model->steps)
        identity.steps =
            pl_range_hull(identity.steps, (struct pl_number_range){step->number, step->number});
    return identity;
}

void pl_identity_deinit(struct pl_identity *identity) { arrfree(identity->ranks); }

int64_t pl_range_gap(struct pl_number_range a, struct pl_number_range b) {
    if (a.first == PL_NONE || b.first == PL_NONE) return PL_NONE;
    int64_t first = pl_higher(a.first, b.first), last = pl_lower(a.last, b.last);
    return first <= last ? 0 : (int64_t)pl_min((uint64_t)first - (uint64_t)last, INT64_MAX);
}

struct pl_number_range pl_range_hull(struct pl_number_range a, struct pl_number_range b) {
    if (a.first == PL_NONE || b.first == PL_NONE) return a.first == PL_NONE ? b : a;
    return (struct pl_number_range){pl_lower(a.first, b.first), pl_higher(a.last, b.last)};
}

bool pl_ranks_clash(const int64_t *ranks, const struct pl_map *taken) {
    PL_EACH (rank, ranks) {
        if (pl_map_get(taken, (uint64_t)*rank) != PL_ABSENT) return true;
    }
    return false;
}
