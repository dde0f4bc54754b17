// What tells one job's files from another's, and one attempt at a job from the next.
#pragma once

#include "analyze/rank_choice.h"
#include "model/model.h"

// It is small, and outlives the model. Texts are hashes, which are 0 for none.
struct pl_identity {
    uint64_t kind; // The format, the job's name and the world size, and whether it has ranks.
    uint64_t host, folder;
    bool is_named;                 // A launcher gave the job a name.
    int64_t *ranks;                // A rising stb_ds array.
    struct pl_number_range period; // On its own clock. Starts with PL_NONE if it has none.
    struct pl_number_range steps;  // The same without steps.
};

struct pl_identity pl_identity_make(const struct pl_model *model);
void pl_identity_deinit(struct pl_identity *identity);

// 0 if they overlap; PL_NONE if either is not known.
int64_t pl_range_gap(struct pl_number_range a, struct pl_number_range b);
// The least range that holds both, of those that are known.
struct pl_number_range pl_range_hull(struct pl_number_range a, struct pl_number_range b);
// Whether any of an stb_ds array of ranks is a key of the map.
bool pl_ranks_clash(const int64_t *ranks, const struct pl_map *taken);
