#include "analyze/repeats.h"

#include <math.h>

enum { FEWEST_REPEATS = 3 };

struct pl_family {
    struct pl_repeat *repeats; // One more at the end has only the totals.
    int64_t abreast;
};

static int64_t count_abreast(const struct pl_repeat *repeats, size_t count) {
    PL_AUTO_MAP struct pl_map latest = {0}; // By process.
    double busy_ns = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct pl_stage *stage = repeats[i].stage;
        uint32_t last = pl_map_get(&latest, stage->process);
        if (last < i) busy_ns += (double)(stage->start_ns - repeats[last].stage->start_ns);
        pl_map_put(&latest, stage->process, i);
    }
    int64_t first_ns = repeats->stage->start_ns, last_ns = repeats[count - 1].stage->start_ns;
    return last_ns <= first_ns ? 1 : pl_higher(llround(busy_ns / (double)(last_ns - first_ns)), 1);
}

struct pl_family *pl_families_list(const struct pl_stage *stages) {
    struct pl_family *families = NULL;
    PL_EACH (stage, stages) {
        if (!stage->name) continue;
        PL_EXTEND(families, (size_t)stage->family + 1);
        struct pl_repeat **repeats = &families[stage->family].repeats;
        PL_EXTEND(*repeats, 1);
        struct pl_repeat *own = &arrlast(*repeats);
        own->stage = stage;
        struct pl_repeat next = {NULL, own->before + stage->repeats,
                                 own->steps_before + stage->is_step};
        arrput(*repeats, next);
    }
    size_t kept = 0;
    PL_EACH (family, families) {
        struct pl_repeat *repeats = family->repeats;
        if (!repeats || arrlast(repeats).before < FEWEST_REPEATS) arrfree(repeats);
        else
            families[kept++] =
                (struct pl_family){repeats, count_abreast(repeats, arrlenu(repeats) - 1)};
    }
    PL_TRUNCATE(families, kept);
    return families;
}

void pl_families_drop(struct pl_family **families) {
    PL_EACH (family, *families) arrfree(family->repeats);
    arrfree(*families);
}

size_t pl_repeats_until(struct pl_repeats repeats, int64_t time_ns) {
    size_t low = 0, high = repeats.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (repeats.first[middle].stage->start_ns <= time_ns) low = middle + 1;
        else high = middle;
    }
    return low;
}

static bool are_steps(struct pl_repeats repeats) {
    return pl_repeats_total(repeats) >= FEWEST_REPEATS &&
           repeats.first[repeats.count].steps_before > repeats.first->steps_before;
}

// Of two that are as common, the one that goes on for longer.
static bool is_commoner(struct pl_repeats a, struct pl_repeats b) {
    if (are_steps(a) != are_steps(b)) return are_steps(a);
    if (!a.first || !b.first || pl_repeats_total(a) != pl_repeats_total(b))
        return pl_repeats_total(a) > pl_repeats_total(b);
    return a.first[a.count - 1].stage > b.first[b.count - 1].stage;
}

struct pl_repeats pl_repeats_commonest(const struct pl_family *families, int64_t from_ns,
                                       int64_t to_ns) {
    struct pl_repeats best = {0};
    PL_EACH (family, families) {
        struct pl_repeats own = {family->repeats, arrlenu(family->repeats) - 1, family->abreast};
        own.count = pl_repeats_until(own, to_ns);
        size_t early = pl_repeats_until(own, from_ns - 1);
        own.first += early;
        own.count -= early;
        if (own.count && is_commoner(own, best)) best = own;
    }
    return best;
}
