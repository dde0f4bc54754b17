// Matches what each host ran with the attempts that other hosts show. A wrong clock is off by the
// same amount in every attempt, so all that a host ran is shifted together, to where it fits best.
#include <math.h>

#include "analyze/attempt_parts.h"
#include "base/sort.h"

// No clock that is merely wrong, or in the wrong zone, is further off.
#define DAY (PL_MINUTE * 60 * 24)
enum { MOST_SHIFTS = 64, SHIFTED_CLUSTERS = 4 };
enum { MOST_CHOICES = 64 }; // For one cluster: the attempts around its time.

static bool may_join(const struct pl_cluster *attempt, const struct pl_cluster *cluster) {
    const struct pl_identity *a = &attempt->own, *b = &cluster->own;
    if (pl_ranks_clash(b->ranks, &attempt->rank_index)) return false;
    int64_t gap_ns = pl_range_gap(a->period, b->period),
            step_gap = pl_range_gap(a->steps, b->steps);
    PL_EACH (host, cluster->hosts) {
        if (gap_ns > 0 && pl_map_get(&attempt->host_index, *host) != PL_ABSENT) return false;
    }
    if (step_gap > 0 && gap_ns > 0 && !a->is_named) return false;
    return gap_ns <= DAY || (!step_gap && (a->is_named || a->folder == b->folder));
}

// From 0 to 1. Ranks start together, but one may die long before the others.
static double likeness(const struct pl_cluster *attempt, const struct pl_cluster *cluster,
                       double shift_ns) {
    const struct pl_identity *a = &attempt->own, *b = &cluster->own;
    int64_t step_gap = pl_range_gap(a->steps, b->steps);
    double in_steps = step_gap == PL_NONE || a->steps.first == b->steps.first ? 1
                      : step_gap                                              ? 0.25
                                                                              : 0.5;
    if (pl_range_gap(a->period, b->period) == PL_NONE) return in_steps;
    double scale = fmax(fmax(pl_cluster_length(attempt), pl_cluster_length(cluster)), PL_SECOND),
           starts = fabs((double)a->period.first - (double)b->period.first - shift_ns) / scale,
           ends = fabs((double)a->period.last - (double)b->period.last - shift_ns) / scale;
    double in_time = (2 * fmax(1 - starts, 0) + fmax(1 - ends, 0)) / 3;
    return in_time < 0.25 ? 0 : in_steps * in_time;
}

// A cluster with its attempt, and the best sum of likenesses up to these.
struct pair {
    size_t cluster, attempt;
    double likeness, sum;
    uint32_t before; // A row of the pairs, or PL_ABSENT.
};

struct fit {
    struct pair *pairs;
    uint32_t last; // The best chain ends there; PL_ABSENT if nothing fits.
    double sum, closest;
};

static void fit_deinit(struct fit *fit) { arrfree(fit->pairs); }

static size_t first_choice(struct pl_cluster **attempts, const struct pl_cluster *cluster,
                           size_t position, double shift_ns) {
    if (cluster->own.period.first != PL_NONE)
        for (position = 0; position < arrlenu(attempts); position++)
            if ((double)attempts[position]->own.period.first >=
                (double)cluster->own.period.first + shift_ns)
                break;
    return pl_excess(position, MOST_CHOICES / 2);
}

// Pairs that keep the order of both lists, and are most alike in sum.
static struct fit fit_at(struct pl_cluster **attempts, struct pl_cluster **clusters,
                         double shift_ns) {
    struct fit fit = {.last = PL_ABSENT};
    // For each attempt, the row plus one of the best chain among those before it.
    PL_AUTO_FREE uint32_t *best = pl_zalloc(arrlenu(attempts) + 1, sizeof *best);
    for (size_t i = 0; i < arrlenu(clusters); i++) {
        size_t first = first_choice(attempts, clusters[i], i, shift_ns);
        for (size_t j = pl_min(first + MOST_CHOICES, arrlenu(attempts)); j-- > first;) {
            struct pair pair = {i, j, likeness(attempts[j], clusters[i], shift_ns),
                                .before = best[j] - 1};
            if (pair.likeness <= 0 || !may_join(attempts[j], clusters[i])) continue;
            pair.sum = pair.likeness + (best[j] ? fit.pairs[pair.before].sum : 0);
            arrput(fit.pairs, pair);
            // Of equals, the earlier cluster and the earlier attempt are kept.
            for (size_t k = j + 1; k <= arrlenu(attempts); k++) {
                const struct pair *rival = best[k] ? &fit.pairs[best[k] - 1] : NULL;
                if (rival && (rival->cluster == i ? rival->sum > pair.sum : rival->sum >= pair.sum))
                    break;
                best[k] = (uint32_t)arrlen(fit.pairs);
            }
        }
    }
    fit.last = best[arrlen(attempts)] - 1;
    for (uint32_t row = fit.last; row < arrlenu(fit.pairs); row = fit.pairs[row].before) {
        fit.sum += fit.pairs[row].likeness;
        fit.closest = fmax(fit.closest, fit.pairs[row].likeness);
    }
    return fit;
}

static bool is_smaller(const void *a, const void *b) {
    return fabs(*(const double *)a) < fabs(*(const double *)b);
}

// Most clocks are right, so a shift must explain a whole attempt more than none does. Among shifts
// that explain as much, the smallest is the likeliest.
static struct fit fit_best(struct pl_cluster **attempts, struct pl_cluster **clusters,
                           bool *is_shifted) {
    struct fit best = fit_at(attempts, clusters, 0);
    double highest = best.sum + 1.1 * best.closest;
    PL_AUTO_ARRAY double *shifts = NULL;
    for (size_t i = 0; i < pl_min(arrlenu(clusters), SHIFTED_CLUSTERS); i++)
        PL_EACH (attempt, attempts) {
            const struct pl_number_range *a = &(*attempt)->own.period,
                                         *b = &clusters[i]->own.period;
            if (pl_range_gap(*a, *b) != PL_NONE && may_join(*attempt, clusters[i]))
                arrput(shifts, (double)a->first - (double)b->first);
        }
    PL_SORT_STABLY(shifts, is_smaller);
    *is_shifted = false;
    for (size_t i = 0; i < pl_min(arrlenu(shifts), MOST_SHIFTS); i++) {
        double doubt = log2(2 + fabs(shifts[i]) / PL_SECOND) / 200;
        if ((double)arrlen(clusters) - doubt <= highest) break;
        struct fit fit = fit_at(attempts, clusters, shifts[i]);
        if (fit.sum - doubt <= highest) {
            fit_deinit(&fit);
            continue;
        }
        fit_deinit(&best);
        best = fit;
        highest = fit.sum - doubt;
        *is_shifted = true;
    }
    return best;
}

// What fits no attempt is a new one. Returns false, and does nothing, if the fit is too loose.
static bool place(struct pl_cluster ***attempts, struct pl_cluster **clusters, double least) {
    bool is_shifted;
    PL_CLEANUP(fit_deinit) struct fit fit = fit_best(*attempts, clusters, &is_shifted);
    if (fit.pairs && (is_shifted ? 0 : fit.closest) < least) return false;
    for (uint32_t row = fit.last; *attempts && row < arrlenu(fit.pairs);
         row = fit.pairs[row].before)
        pl_cluster_absorb((*attempts)[fit.pairs[row].attempt], clusters[fit.pairs[row].cluster]);
    PL_EACH (cluster, clusters) {
        if ((*cluster)->files) arrput(*attempts, *cluster);
    }
    PL_SORT_STABLY(*attempts, pl_cluster_starts_earlier);
    return true;
}

static bool shows_more(const void *left, const void *right) {
    struct pl_cluster **a = *(struct pl_cluster * *const *)left,
                      **b = *(struct pl_cluster * *const *)right;
    return arrlen(a) > arrlen(b);
}

// A host that fits only loosely waits, since a closer fit may want the same ranks' place.
void pl_clusters_join_across(struct pl_cluster ***clocks) {
    static const double demands[] = {0.9, 0.5, 0.01, 0};
    PL_AUTO_ARRAY struct pl_cluster **attempts = NULL;
    PL_SORT_STABLY(clocks, shows_more);
    for (size_t round = 0; round < PL_COUNT(demands); round++)
        PL_EACH (clock, clocks) {
            if (arrlen(*clock) && place(&attempts, *clock, demands[round])) PL_CLEAR(*clock);
        }
}
