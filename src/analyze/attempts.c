// The surest evidence comes first: a folder's files before others', and in each case those of one
// clock before those of several.
#include "analyze/attempts.h"

#include <math.h>

#include "analyze/attempt_parts.h"
#include "base/sort.h"

enum { NEIGHBOURS = 32 }; // In the order of their starts. Further ones are reached through these.

static struct pl_cluster cluster_of(const struct pl_identity *files, uint32_t row) {
    const struct pl_identity *file = &files[row];
    struct pl_cluster cluster = {*file};
    cluster.own.ranks = NULL;
    PL_APPEND(cluster.own.ranks, file->ranks, arrlenu(file->ranks));
    PL_EACH (rank, file->ranks) pl_map_put(&cluster.rank_index, (uint64_t)*rank, 0);
    arrput(cluster.files, row);
    if (!file->host || file->period.first == PL_NONE) return cluster;
    cluster.clock = file->host;
    arrput(cluster.hosts, file->host);
    pl_map_put(&cluster.host_index, file->host, 0);
    return cluster;
}

static void cluster_deinit(struct pl_cluster *cluster) {
    pl_identity_deinit(&cluster->own);
    arrfree(cluster->files);
    arrfree(cluster->hosts);
    pl_map_deinit(&cluster->rank_index);
    pl_map_deinit(&cluster->host_index);
}

void pl_cluster_absorb(struct pl_cluster *cluster, struct pl_cluster *other) {
    struct pl_identity *own = &cluster->own;
    if (cluster->clock == other->clock) own->period = pl_range_hull(own->period, other->own.period);
    own->steps = pl_range_hull(own->steps, other->own.steps);
    PL_APPEND(cluster->files, other->files, arrlenu(other->files));
    PL_APPEND(own->ranks, other->own.ranks, arrlenu(other->own.ranks));
    PL_EACH (rank, other->own.ranks) pl_map_put(&cluster->rank_index, (uint64_t)*rank, 0);
    PL_EACH (host, other->hosts) {
        if (pl_map_get(&cluster->host_index, *host) == PL_ABSENT) arrput(cluster->hosts, *host);
        pl_map_put(&cluster->host_index, *host, 0);
    }
    cluster_deinit(other);
}

static int64_t first_rank(const struct pl_cluster *cluster) {
    return cluster->own.ranks ? *cluster->own.ranks : PL_NONE;
}

bool pl_cluster_starts_earlier(const void *left, const void *right) {
    const struct pl_cluster *a = *(struct pl_cluster *const *)left,
                            *b = *(struct pl_cluster *const *)right;
    if (a->own.period.first != b->own.period.first)
        return a->own.period.first < b->own.period.first;
    if (first_rank(a) != first_rank(b)) return first_rank(a) < first_rank(b);
    if (a->own.steps.first != b->own.steps.first) return a->own.steps.first < b->own.steps.first;
    return a->own.period.last < b->own.period.last;
}

static void drop_absorbed(struct pl_cluster **clusters) {
    size_t kept = 0;
    PL_EACH (cluster, clusters) {
        if ((*cluster)->files) clusters[kept++] = *cluster;
    }
    PL_TRUNCATE(clusters, kept);
}

static int64_t gap_of(const struct pl_cluster *a, const struct pl_cluster *b) {
    return pl_range_gap(a->own.period, b->own.period);
}

static double start_apart(const struct pl_cluster *a, const struct pl_cluster *b) {
    return fabs((double)a->own.period.first - (double)b->own.period.first);
}

struct tie {
    size_t earlier, later;
    double apart;
};

static bool is_closer(const void *a, const void *b) {
    return ((const struct tie *)a)->apart < ((const struct tie *)b)->apart;
}

// A rank that hangs can last into the next attempt, so those that start nearest are joined first.
static void join_overlapping(struct pl_cluster **clusters) {
    PL_AUTO_ARRAY struct tie *ties = NULL;
    PL_AUTO_ARRAY size_t *owners = NULL;
    for (size_t later = 0; later < arrlenu(clusters); later++) {
        arrput(owners, later);
        for (size_t earlier = pl_excess(later, NEIGHBOURS); earlier < later; earlier++)
            if (!gap_of(clusters[earlier], clusters[later]))
                arrput(ties, ((struct tie){earlier, later,
                                           start_apart(clusters[earlier], clusters[later])}));
    }
    PL_SORT_STABLY(ties, is_closer);
    PL_EACH (tie, ties) {
        size_t a = tie->earlier, b = tie->later;
        while (owners[a] != a) a = owners[a] = owners[owners[a]];
        while (owners[b] != b) b = owners[b] = owners[owners[b]];
        size_t kept = pl_min(a, b), other = pl_max(a, b);
        if (a == b || pl_ranks_clash(clusters[other]->own.ranks, &clusters[kept]->rank_index))
            continue;
        pl_cluster_absorb(clusters[kept], clusters[other]);
        owners[other] = kept;
    }
    drop_absorbed(clusters);
}

// A rank that fails at once may be gone before the others have started.
static bool may_follow(const struct pl_cluster *earlier, const struct pl_cluster *later,
                       int64_t patience_ns) {
    if (arrlen(earlier->files) > 1 && arrlen(later->files) > 1)
        patience_ns = pl_lower(patience_ns, PL_SECOND);
    int64_t gap_ns = gap_of(earlier, later);
    return gap_ns <= patience_ns ||
           (gap_ns <= PL_MINUTE && 4 * start_apart(earlier, later) <= pl_cluster_length(later));
}

// The best way to cut the clusters up to some row into attempts.
struct division {
    size_t attempts, last_start;
    double pauses;
};

// Ranks that ran one after another are cut into the fewest attempts, at the longest pauses.
static void join_successive(struct pl_cluster **clusters, int64_t patience_ns) {
    size_t count = arrlenu(clusters), earliest = 0;
    PL_AUTO_FREE struct division *best = pl_zalloc(count + 1, sizeof *best);
    PL_AUTO_FREE double *pauses = pl_zalloc(count, sizeof *pauses);
    PL_AUTO_MAP struct pl_map latest_with = {0};
    for (size_t row = 0; row < count; row++) {
        if (row && !may_follow(clusters[row - 1], clusters[row], patience_ns)) earliest = row;
        // Ranks that take turns mostly do so in rising order.
        if (row)
            pauses[row] = (1 + (double)pl_higher(gap_of(clusters[row - 1], clusters[row]), 0)) *
                          (first_rank(clusters[row]) < first_rank(clusters[row - 1]) ? 4 : 1);
        PL_EACH (rank, clusters[row]->own.ranks) {
            uint32_t clash = pl_map_get(&latest_with, (uint64_t)*rank);
            if (clash != PL_ABSENT) earliest = pl_max(earliest, clash + 1);
            pl_map_put(&latest_with, (uint64_t)*rank, (uint32_t)row);
        }
        for (size_t start = earliest;
             start <= row && best[start].attempts == best[earliest].attempts; start++) {
            struct division cut = {best[start].attempts + 1, start,
                                   best[start].pauses + pauses[start]};
            if (start == earliest || cut.pauses > best[row + 1].pauses) best[row + 1] = cut;
        }
    }
    for (size_t end = count; end; end = best[end].last_start)
        for (size_t row = best[end].last_start + 1; row < end; row++)
            pl_cluster_absorb(clusters[best[end].last_start], clusters[row]);
    drop_absorbed(clusters);
}

// The clusters that have not been absorbed, in lists that keep their order.
static struct pl_cluster ***split(struct pl_cluster **clusters,
                                  uint64_t (*key_of)(const struct pl_cluster *)) {
    struct pl_cluster ***lists = NULL;
    PL_AUTO_MAP struct pl_map index = {0};
    PL_EACH (cluster, clusters) {
        if (!(*cluster)->files) continue;
        uint32_t row = pl_map_get(&index, key_of(*cluster));
        if (row >= arrlenu(lists)) {
            pl_map_put(&index, key_of(*cluster), row = (uint32_t)arrlen(lists));
            arrput(lists, NULL);
        }
        arrput(lists[row], *cluster);
    }
    return lists;
}

static void lists_drop(struct pl_cluster ****lists) {
    PL_EACH (list, *lists) arrfree(*list);
    arrfree(*lists);
}
#define AUTO_LISTS PL_CLEANUP(lists_drop)

static uint64_t kind_of(const struct pl_cluster *cluster) { return cluster->own.kind; }
static uint64_t folder_of(const struct pl_cluster *cluster) { return cluster->own.folder; }
// Where no host is named, a rank is taken to keep its clock.
static uint64_t clock_of(const struct pl_cluster *cluster) {
    return cluster->clock ? cluster->clock : (uint64_t)first_rank(cluster);
}

static void join(struct pl_cluster **clusters, int64_t patience_ns) {
    AUTO_LISTS struct pl_cluster ***clocks = split(clusters, clock_of);
    PL_EACH (clock, clocks) {
        if (!(**clock)->clock) continue;
        join_overlapping(*clock);
        join_successive(*clock, patience_ns);
    }
    pl_clusters_join_across(clocks);
}

// How long a pause on one host may be within an attempt. Once a job is known to have been run
// again, and its ranks to run at the same time, any pause is between attempts.
static int64_t find_patience(struct pl_cluster **clusters) {
    PL_AUTO_MAP struct pl_map ranks = {0};
    bool is_rerun = false, has_overlap = false, has_hosts = false;
    PL_EACH (cluster, clusters) {
        is_rerun |= pl_ranks_clash((*cluster)->own.ranks, &ranks);
        PL_EACH (rank, (*cluster)->own.ranks) pl_map_put(&ranks, (uint64_t)*rank, 0);
        has_hosts |= (*cluster)->clock != (*clusters)->clock;
        has_overlap |= cluster != clusters && !gap_of(cluster[-1], *cluster);
    }
    return !is_rerun ? PL_MINUTE : has_overlap ? 0 : has_hosts ? PL_SECOND : PL_MINUTE;
}

static void join_ranks(struct pl_cluster **clusters) {
    int64_t patience_ns = find_patience(clusters);
    AUTO_LISTS struct pl_cluster ***folders = split(clusters, folder_of);
    PL_EACH (folder, folders) join(*folder, patience_ns);
    if (arrlen(folders) > 1) join(clusters, patience_ns);
}

// Workers without ranks come and go, on any host.
static void join_workers(struct pl_cluster **clusters) {
    struct pl_cluster *job = *clusters;
    for (size_t row = 1; row < arrlenu(clusters); row++) {
        struct pl_cluster *worker = clusters[row];
        worker->clock = job->clock;
        if (gap_of(job, worker) > 10 * PL_MINUTE) job = worker;
        else pl_cluster_absorb(job, worker);
    }
}

uint32_t *pl_attempts_find(const struct pl_identity *files) {
    PL_AUTO_ARRAY struct pl_cluster *clusters = NULL;
    PL_AUTO_ARRAY struct pl_cluster **by_time = NULL;
    for (uint32_t row = 0; row < arrlenu(files); row++) arrput(clusters, cluster_of(files, row));
    PL_EACH (cluster, clusters) arrput(by_time, cluster);
    PL_SORT_STABLY(by_time, pl_cluster_starts_earlier);
    AUTO_LISTS struct pl_cluster ***kinds = split(by_time, kind_of);
    PL_EACH (kind, kinds) ((**kind)->own.ranks ? join_ranks : join_workers)(*kind);
    uint32_t *firsts = pl_zalloc(arrlenu(files), sizeof *firsts);
    PL_EACH (cluster, clusters) {
        uint32_t first = PL_ABSENT;
        PL_EACH (row, cluster->files) first = (uint32_t)pl_min(first, *row);
        PL_EACH (row, cluster->files) firsts[*row] = first;
        cluster_deinit(cluster);
    }
    return firsts;
}
