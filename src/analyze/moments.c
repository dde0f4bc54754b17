#include "analyze/moments.h"

#include "capture/reader.h"
#include "model/replay.h"

// Each state of a capture costs a pass over its holdings.
enum { HOLDINGS_TO_VISIT = 20000000, FEWEST_STATES = 40 };

void pl_moments_insert(struct pl_subject *subject, int64_t time_ns,
                       const struct pl_breakdown *breakdown) {
    struct pl_state state = {.level = {time_ns, breakdown->bytes}};
    memcpy(state.remainders, breakdown->remainders, sizeof state.remainders);
    PL_EACH (site, breakdown->sites) {
        if (site->resident_bytes)
            arrput(state.parts,
                   ((struct pl_part){site->frame, site->estimated, site->resident_bytes}));
    }
    size_t place = arrlenu(subject->states);
    arrput(subject->states, state);
    for (; place && subject->states[place - 1].level.time_ns > time_ns; place--)
        subject->states[place] = subject->states[place - 1];
    subject->states[place] = state;
}

void pl_moments_free(struct pl_state *states) {
    PL_EACH (state, states) arrfree(state->parts);
    arrfree(states);
}

static void take_state(const struct pl_model *saved, const struct pl_books *last,
                       struct pl_subject *subjects) {
    PL_CLEANUP(pl_books_close) struct pl_books books = pl_books_open(saved, last->sites);
    PL_EACH (subject, subjects) {
        // Until then its row may have been another process's.
        if (saved->runs->duration_ns < last->model->processes[subject->process].started_ns)
            continue;
        PL_AUTO_ARRAY uint32_t *accounts =
            pl_books_accounts(&books, subject->device, subject->process);
        PL_CLEANUP(pl_breakdown_deinit)
        struct pl_breakdown held = pl_breakdown_make(&books, accounts, PL_NOW, 0);
        if (accounts) pl_moments_insert(subject, saved->runs->duration_ns, &held);
    }
}

static void walk_capture(const struct pl_books *books, struct pl_subject *subjects, size_t most) {
    const struct pl_model *model = books->model;
    size_t affordable = HOLDINGS_TO_VISIT / (arrlenu(model->holdings) + 1);
    size_t count = pl_min(most, pl_max(affordable, FEWEST_STATES));
    PL_CLEANUP(pl_capture_reader_deinit)
    struct pl_capture_reader reader = {{model->capture, arrlenu(model->capture), -1}};
    PL_AUTO_MODEL struct pl_model *saved = pl_model_create();
    struct pl_input input = {0};
    int64_t latest_ns = PL_NONE;
    for (size_t i = 1; i <= count; i++) {
        int64_t until_ns = (int64_t)pl_scale((uint64_t)model->runs->duration_ns, i, count);
        // The model came from the same bytes, so they cannot be refused now.
        (void)pl_capture_advance(&reader, i < count ? until_ns : PL_LATEST, saved, &input);
        if (!arrlen(saved->runs) || saved->runs->duration_ns <= latest_ns) continue;
        latest_ns = saved->runs->duration_ns;
        take_state(saved, books, subjects);
    }
    arrfree(input.damage);
}

static bool sets_level(const struct pl_change *change, uint32_t device) {
    return change->device == device && change->kind <= PL_ADJUSTMENT && change->level != PL_NONE;
}

// The device's level after each sample, with the index of the sample's last change for a time.
static struct pl_point *list_samples(const struct pl_change *history, uint32_t device) {
    struct pl_point *samples = NULL;
    int64_t level = PL_NONE;
    PL_EACH (change, history) {
        if (sets_level(change, device)) level = change->level;
        if (level == PL_NONE || (change != &arrlast(history) && change[1].with_previous)) continue;
        arrput(samples, ((struct pl_point){change - history, (uint64_t)level}));
        level = PL_NONE;
    }
    return samples;
}

// Marks the highest and the last sample of each stretch of time: the spikes, and the level that
// lasts until the next stretch.
static bool *choose_samples(const struct pl_change *history, const struct pl_point *samples,
                            size_t most) {
    size_t count = arrlenu(samples);
    bool *chosen = pl_zalloc(count + 1, sizeof *chosen);
    memset(chosen, true, count <= most ? count : 1);
    if (count <= most) return chosen;
    int64_t span_ns = history[arrlast(samples).time_ns].time_ns - history[samples->time_ns].time_ns;
    uint64_t stretch_ns = (uint64_t)span_ns / (most / 2) + 1;
    for (size_t start = 0, end; start < count; start = end) {
        int64_t start_ns = history[samples[start].time_ns].time_ns;
        size_t high = start;
        for (end = start; end < count &&
                          (uint64_t)(history[samples[end].time_ns].time_ns - start_ns) < stretch_ns;
             end++)
            if (samples[end].bytes > samples[high].bytes) high = end;
        chosen[high] = chosen[end - 1] = true;
    }
    return chosen;
}

struct line_level {
    uint32_t frame;
    bool by_size; // Some of its blocks have no address, so their frees were matched by size.
    int64_t bytes;
};

static struct pl_state state_of(const struct line_level *lines, struct pl_point level) {
    struct pl_state state = {.level = level, .remainders[PL_UNKNOWN] = level.bytes};
    uint64_t claimed = 0;
    PL_EACH (line, lines) claimed += (uint64_t)pl_higher(line->bytes, 0);
    PL_EACH (line, lines) {
        if (line->bytes <= 0) continue;
        uint64_t bytes = pl_scale((uint64_t)line->bytes, pl_min(claimed, level.bytes), claimed);
        arrput(state.parts,
               ((struct pl_part){line->frame, line->by_size || claimed > level.bytes, bytes}));
        state.remainders[PL_UNKNOWN] = pl_excess(state.remainders[PL_UNKNOWN], bytes);
    }
    return state;
}

static void replay_history(const struct pl_books *books, struct pl_subject *subject, size_t most) {
    const struct pl_change *history = books->model->history, *change = history;
    PL_AUTO_ARRAY struct pl_point *samples = list_samples(history, subject->device);
    PL_AUTO_FREE bool *chosen = choose_samples(history, samples, most);
    PL_AUTO_ARRAY struct line_level *lines = NULL;
    PL_AUTO_MAP struct pl_map index = {0};
    PL_EACH (sample, samples) {
        if (!chosen[sample - samples]) continue;
        for (; change <= history + sample->time_ns; change++) {
            if (change->kind == PL_RESTART) {
                PL_EACH (line, lines) line->bytes = 0;
            }
            if (!sets_level(change, subject->device) || !change->stack) continue;
            uint32_t frame = books->sites[change->stack], row = pl_map_get(&index, frame);
            if (row >= arrlenu(lines)) {
                pl_map_put(&index, frame, row = (uint32_t)arrlen(lines));
                arrput(lines, (struct line_level){frame});
            }
            lines[row].bytes += change->bytes;
            lines[row].by_size |= change->kind == PL_BLOCK && !change->address;
        }
        struct pl_point level = {history[sample->time_ns].time_ns, sample->bytes};
        arrput(subject->states, state_of(lines, level));
    }
}

void pl_moments_find(const struct pl_books *books, struct pl_subject *subjects, size_t most) {
    const struct pl_model *model = books->model;
    if (model->history) {
        PL_EACH (subject, subjects) replay_history(books, subject, most);
    } else if (model->capture && subjects && arrlen(model->runs))
        walk_capture(books, subjects, most);
}
