// What the files that find attempts share.
#pragma once

#include "analyze/identity.h"
#include "base/clock.h"

#define PL_MINUTE (60 * PL_SECOND)

// Files that are known to be of one attempt. One that has been absorbed has no files.
struct pl_cluster {
    struct pl_identity own; // Of them all. The period is on the first's clock.
    uint64_t clock;         // The same for clusters whose times can be compared.
    uint32_t *files;
    uint64_t *hosts;
    struct pl_map rank_index, host_index;
};

// attempts.c. `other` loses its files, and its ranks must not clash.
void pl_cluster_absorb(struct pl_cluster *cluster, struct pl_cluster *other);
bool pl_cluster_starts_earlier(const void *left, const void *right); // Of pointers to clusters.

static inline double pl_cluster_length(const struct pl_cluster *cluster) {
    return (double)cluster->own.period.last - (double)cluster->own.period.first;
}

// attempt_clocks.c: each stb_ds array has the clusters of one clock, in their order of time. No two
// of those are joined.
void pl_clusters_join_across(struct pl_cluster ***clocks);
