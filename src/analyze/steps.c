#include "analyze/steps.h"

#include "base/clock.h"

enum { FEWEST_FOR_OUTLIER = 5, OUTLIER_FACTOR = 2 };

static int rising(const void *a, const void *b) {
    return pl_compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

int64_t pl_percentile(const uint64_t *sorted, unsigned percent) {
    if (!sorted) return PL_NONE;
    size_t place = (arrlenu(sorted) - 1) * percent, below = place / 100;
    uint64_t gap = place % 100 ? sorted[below + 1] - sorted[below] : 0;
    return (int64_t)(sorted[below] + pl_scale(gap, place % 100, 100));
}

static uint64_t time_per_token(const struct pl_step *step) {
    return (uint64_t)(step->duration_ns / (step->size > 0 ? step->size : 1));
}

// Sizes within a factor of two share a class.
static unsigned size_class(const struct pl_step *step) {
    return step->size > 0 ? 64 - (unsigned)__builtin_clzll((uint64_t)step->size) : 0;
}

// The first step of a phase warms up. A larger step may take longer, so a step is compared with
// those of its size or, if they are too few, also by its time per token.
static void find_outlier(const struct pl_step *const *timed, int64_t median_ns,
                         struct pl_outlier *outlier) {
    enum { CLASSES = 64 };
    if (arrlen(timed) < FEWEST_FOR_OUTLIER) return;
    PL_AUTO_ARRAY uint64_t *rates = NULL;
    uint64_t *durations[CLASSES] = {0};
    PL_EACH (step, timed) {
        arrput(rates, time_per_token(*step));
        uint64_t **peers = &durations[size_class(*step)];
        arrput(*peers, (uint64_t)(*step)->duration_ns);
    }
    PL_SORT(rates, rising);
    for (size_t i = 0; i < CLASSES; i++) PL_SORT(durations[i], rising);
    uint64_t median_rate = (uint64_t)pl_percentile(rates, 50);
    for (size_t i = 1; i < arrlenu(timed); i++) {
        const uint64_t *peers = durations[size_class(timed[i])];
        bool has_peers = arrlen(peers) >= FEWEST_FOR_OUTLIER;
        int64_t usual_ns = has_peers ? pl_percentile(peers, 50) : median_ns,
                excess_ns = timed[i]->duration_ns - usual_ns;
        if (timed[i]->duration_ns <= OUTLIER_FACTOR * usual_ns || excess_ns < PL_MS ||
            (!has_peers && time_per_token(timed[i]) <= OUTLIER_FACTOR * median_rate))
            continue;
        outlier->count++;
        if (!outlier->step || excess_ns > outlier->step->duration_ns - outlier->median_ns)
            *outlier = (struct pl_outlier){timed[i], usual_ns, outlier->count};
    }
    for (size_t i = 0; i < CLASSES; i++) arrfree(durations[i]);
}

// Steps that were left out are counted only by phase. A process had as many of them as of the rest.
static struct pl_step_tally share_of(const struct pl_model *model, uint32_t process,
                                     enum pl_phase phase, struct pl_step_tally tally) {
    uint64_t own = 0, all = 0;
    PL_EACH (step, model->steps) {
        all += step->phase == phase;
        own += step->phase == phase && step->process == process;
    }
    int64_t *figures[] = {&tally.count, &tally.timed_count, &tally.total_ns, &tally.size,
                          &tally.sized_ns};
    for (size_t i = 0; i < PL_COUNT(figures); i++)
        *figures[i] = (int64_t)pl_scale((uint64_t)*figures[i], own, all);
    return tally;
}

static void add_phase(const struct pl_model *model, uint32_t only, enum pl_phase phase,
                      struct pl_step_summary *summary) {
    PL_AUTO_ARRAY const struct pl_step **timed = NULL;
    PL_AUTO_ARRAY uint64_t *durations = NULL;
    struct pl_step_tally tally = {0};
    if (phase < arrlenu(model->left_out_steps)) tally = model->left_out_steps[phase];
    bool is_whole = !tally.count;
    if (only) tally = share_of(model, only, phase, tally);
    PL_EACH (step, model->steps) {
        if (step->phase != phase || (only && step->process != only)) continue;
        pl_step_tally_add(&tally, step);
        if (step->duration_ns == PL_NONE) continue;
        arrput(timed, step);
        if (is_whole || !step->is_extra) arrput(durations, (uint64_t)step->duration_ns);
    }
    struct pl_phase_summary result = {phase,   tally.count, PL_NONE, PL_NONE,
                                      PL_NONE, PL_NONE,     PL_NONE, -1};
    if (durations && tally.timed_count > 0) {
        PL_SORT(durations, rising);
        result = (struct pl_phase_summary){
            phase,
            tally.count,
            tally.total_ns,
            tally.total_ns / tally.timed_count,
            pl_percentile(durations, 50),
            pl_percentile(durations, 90),
            pl_percentile(durations, 99),
            tally.sized_ns > 0 ? (double)tally.size / pl_seconds(tally.sized_ns) : -1};
        summary->total_ns += tally.total_ns;
        find_outlier(timed, result.p50_ns, &summary->outlier);
    }
    summary->count += tally.count;
    if (result.count) arrput(summary->phases, result);
}

struct pl_step_summary pl_step_summary_make(const struct pl_model *model, uint32_t only) {
    struct pl_step_summary summary = {.total_ns = arrlen(model->steps) ? 0 : PL_NONE};
    for (enum pl_phase phase = 0; phase < PL_PHASE_COUNT; phase++)
        add_phase(model, only, phase, &summary);
    return summary;
}
