#include "analyze/stages.h"

#include "base/decimal.h"

enum { FEWEST_REPEATS = 3 };

struct stage {
    uint32_t name;
    bool is_step;
    int64_t base_bytes, peak_bytes, end_bytes, share_bytes;
};

static int64_t higher(int64_t a, int64_t b) { return a > b ? a : b; }
static int64_t lower(int64_t a, int64_t b) { return a < b ? a : b; }

static struct stage *list_stages(const struct pl_model *model, uint32_t device) {
    struct stage *stages = NULL;
    const struct pl_point *points = model->devices[device].timeline.points;
    PL_EACH (mark, model->marks) {
        const struct pl_mark_level *level =
            &mark->levels[mark->levels[PL_GPU].device == device ? PL_GPU : PL_HOST];
        if (level->device != device || level->peak_bytes == PL_NONE) continue;
        if (mark->continues && stages) {
            arrlast(stages).peak_bytes = higher(arrlast(stages).peak_bytes, level->peak_bytes);
            continue;
        }
        int64_t base =
            level->before_bytes != PL_NONE ? level->before_bytes : higher(level->bytes, 0);
        if (stages) arrlast(stages).end_bytes = base;
        arrput(stages, ((struct stage){mark->name, mark->step != PL_ABSENT, base, level->peak_bytes,
                                       points ? (int64_t)arrlast(points).bytes : base}));
    }
    return stages;
}

// Going back from the peak, a stage answers for what it added that was never given up again.
static void share_out(struct stage *stages) {
    struct stage *top = stages;
    PL_EACH (stage, stages) {
        if (stage->peak_bytes > top->peak_bytes) top = stage;
    }
    int64_t floor = top->peak_bytes;
    for (size_t row = (size_t)(top - stages) + 1; row--;) {
        stages[row].share_bytes = higher(floor - stages[row].base_bytes, 0);
        floor = lower(floor, stages[row].base_bytes);
    }
}

static uint64_t family_of(const char *name) {
    uint64_t key = 0;
    for (; *name; name++)
        if (!pl_is_digit(*name)) key = pl_mix(key, (unsigned char)*name);
    return key;
}

// Warm-up and a cache that fills both level off, so the second half must still be growing.
static struct pl_accumulation judge_repeats(const struct stage *const *repeats, size_t count,
                                            int64_t least_bytes) {
    struct pl_accumulation none = {0};
    size_t warm_up = repeats[0]->is_step, rises = 0;
    if (count < FEWEST_REPEATS + warm_up) return none;
    const struct stage *first = repeats[warm_up], *last = repeats[count - 1];
    int64_t growth = last->end_bytes - first->end_bytes, share = 0;
    for (size_t i = 0; i < count; i++) {
        rises += i > warm_up && repeats[i]->end_bytes > repeats[i - 1]->end_bytes;
        share += repeats[i]->share_bytes;
    }
    int64_t late_growth = last->end_bytes - repeats[(warm_up + count - 1) / 2]->end_bytes;
    if (growth < least_bytes || late_growth < growth / 4 || 3 * rises < 2 * (count - warm_up - 1))
        return none;
    return (struct pl_accumulation){first->name,      last->name,      count - warm_up,
                                    first->end_bytes, last->end_bytes, share};
}

static struct pl_accumulation find_accumulation(const struct pl_model *model,
                                                const struct stage *stages, int64_t least_bytes) {
    PL_AUTO_ARRAY const struct stage ***families = NULL;
    PL_AUTO_MAP struct pl_map index = {0};
    PL_EACH (stage, stages) {
        if (!stage->name) continue;
        uint64_t key = family_of(pl_text(model, stage->name));
        uint32_t row = pl_map_get(&index, key);
        if (row >= arrlenu(families)) {
            pl_map_put(&index, key, row = (uint32_t)arrlen(families));
            arrput(families, NULL);
        }
        arrput(families[row], stage);
    }
    struct pl_accumulation worst = {0};
    PL_EACH (family, families) {
        struct pl_accumulation found = judge_repeats(*family, arrlenu(*family), least_bytes);
        if (found.count && (!worst.count || found.share_bytes > worst.share_bytes)) worst = found;
        arrfree(*family);
    }
    return worst;
}

struct pl_stage_verdict pl_stages_judge(const struct pl_model *model, uint32_t device,
                                        int64_t least_bytes) {
    struct pl_stage_verdict verdict = {0};
    PL_AUTO_ARRAY struct stage *stages = list_stages(model, device);
    if (!stages) return verdict;
    share_out(stages);
    PL_EACH (stage, stages) {
        if (stage->name && stage->share_bytes > verdict.share_bytes)
            verdict = (struct pl_stage_verdict){stage->name, stage->share_bytes, stage->base_bytes};
    }
    verdict.accumulation = find_accumulation(model, stages, least_bytes);
    return verdict;
}
