// Checkpoints and steps, for the recording and for a profiler.
#include "model/marks.h"

#include "agent/kernel.h"
#include "model/ledger.h"
#include "ring/readings.h"
#include "track/history.h"
#include "track/profiler.h"
#include "track/recording.h"

#define PROCESS_DEVICE "process"

// Marks have the process's real RAM, on a device of its own: the pools are only a part of it.
static struct pl_occasion read_ram(struct pl_book *book, int64_t now_ns, int64_t spacing_ns) {
    struct pl_model *model = book->model;
    book->tick_ns = now_ns;
    if (!book->process_account || now_ns - book->process_read_ns >= spacing_ns) {
        struct pl_level level;
        char statm[160];
        pl_kernel_read_statm(statm, sizeof statm);
        if (!pl_level_parse(statm, &level)) return (struct pl_occasion){now_ns, PL_ABSENT};
        if (!book->process_account)
            book->process_account =
                1 + pl_ledger_add_account(model, PL_ROOT_PROCESS,
                                          pl_ledger_add_device(model, PROCESS_DEVICE));
        book->process_read_ns = now_ns;
        pl_history_enter_level(book, book->process_account - 1, level.anonymous_bytes);
    }
    return (struct pl_occasion){now_ns, model->accounts[book->process_account - 1].device};
}

static void add_checkpoint(struct pl_book *book, int64_t now_ns, void *name) {
    pl_marks_add_checkpoint(book->model, read_ram(book, now_ns, PL_CHECKPOINT_SPACING_NS), name);
}

// `profiler` may be NULL.
static PL_NOINLINE peakline_status mark(peakline_profiler *profiler, const char *name) {
    if (!name || !*name) return pl_fail_for_null("name of the mark");
    peakline_status status =
        profiler ? pl_profiler_visit(profiler, add_checkpoint, (void *)name) : PEAKLINE_OK;
    const struct pl_annotator *agent = pl_recording();
    if (agent && !status) agent->mark(name);
    return status;
}

PL_INLINE bool is_idle(void) {
    return PL_LIKELY(!((uintptr_t)pl_started_global | (uintptr_t)pl_recording()));
}

peakline_status peakline_mark(const char *name) {
    return is_idle() ? PEAKLINE_OK : mark(pl_started_global, name);
}

peakline_status peakline_mark_in(peakline_profiler *profiler, const char *name) {
    return profiler ? mark(profiler, name) : pl_fail_for_null("profiler");
}

static void add_step(struct pl_book *book, int64_t now_ns, void *context) {
    struct pl_step_start *start = context;
    start->number = book->steps++;
    start->key = (uint64_t)(book->start_ns + start->number); // A cleared book does not know it.
    start->bytes = book->total.now.bytes;
    pl_marks_begin_step(book->model, read_ram(book, now_ns, PL_STEP_SPACING_NS), start);
}

static enum pl_phase phase_named(const char *name) {
    enum pl_phase phase = PL_PHASE_COUNT - 1;
    while (phase && strcmp(name, pl_phase_names[phase]) != 0) phase--;
    return phase;
}

static PL_NOINLINE peakline_status begin_step(peakline_profiler *profiler, const char *name,
                                              const char *phase, int64_t size,
                                              peakline_step *step) {
    if (!name || !*name) return pl_fail_for_null("name of the step");
    struct pl_step_start start = {.name = name,
                                  .phase = phase_named(phase ? phase : name),
                                  .process = PL_ROOT_PROCESS,
                                  .size = size,
                                  .device = PL_ABSENT};
    if (phase && !start.phase)
        return pl_fail(PEAKLINE_BAD_ARGUMENT,
                       "a phase is prefill, decode, mixed or train, not \"%.100s\"", phase);
    peakline_status status = profiler ? pl_profiler_visit(profiler, add_step, &start) : PEAKLINE_OK;
    const struct pl_annotator *agent = pl_recording();
    if (!status)
        *step = (peakline_step){profiler, start.key,
                                agent ? agent->begin_step(name, start.phase, size) : 0};
    return status;
}

peakline_status peakline_step_begin(const char *name, const char *phase, int64_t size,
                                    peakline_step *step) {
    if (!step) return pl_fail_for_null("place for the step");
    *step = (peakline_step){0};
    return is_idle() ? PEAKLINE_OK : begin_step(pl_started_global, name, phase, size, step);
}

peakline_status peakline_step_begin_in(peakline_profiler *profiler, const char *name,
                                       const char *phase, int64_t size, peakline_step *step) {
    if (!step) return pl_fail_for_null("place for the step");
    *step = (peakline_step){0};
    return profiler ? begin_step(profiler, name, phase, size, step) : pl_fail_for_null("profiler");
}

static void end_step(struct pl_book *book, int64_t now_ns, void *key) {
    pl_marks_end_step(book->model, read_ram(book, now_ns, PL_STEP_SPACING_NS), *(uint64_t *)key);
}

peakline_status peakline_step_end(peakline_step *step) {
    if (!step) return pl_fail_for_null("step");
    if (PL_LIKELY(!step->profiler && !step->recorded_key)) return PEAKLINE_OK;
    peakline_step ended = *step;
    *step = (peakline_step){0};
    const struct pl_annotator *agent = pl_recording();
    if (agent && ended.recorded_key) agent->end_step(ended.recorded_key);
    return ended.profiler ? pl_profiler_visit(ended.profiler, end_step, &ended.own_key)
                          : PEAKLINE_OK;
}
