// Which spans are steps, and what their names say.
#include <inttypes.h>

#include "base/sort.h"
#include "base/text.h"
#include "read/trace/trace.h"

#define PROFILER_STEP "ProfilerStep#"
#define DIGITS "0123456789"

static bool is_word(const char *name, size_t length, const char *word) {
    return length == strlen(word) && !memcmp(name, word, length);
}

// `name` goes on to its closing quote, so comparing a prefix stops there at the latest.
enum pl_step_family pl_step_family_of(const char *name, size_t length) {
    switch (*name) {
    case 'p':
        return is_word(name, length, "profile_prefill_step") ||
                       is_word(name, length, "profile_decode_step")
                   ? PL_PROFILE_STEP
                   : PL_NO_STEP;
    case 's':
        return pl_text_starts(name, "step[") && name[length - 1] == ']' && name[5] >= 'A' &&
                       name[5] <= 'Z'
                   ? PL_SGLANG_STEP
                   : PL_NO_STEP;
    case 'e':
        return pl_text_starts(name, "execute_") && memmem(name, length, "context_", 8) &&
                       memmem(name, length, ")_generation_", 13)
                   ? PL_VLLM_STEP
                   : PL_NO_STEP;
    case 'P':
        return pl_text_starts(name, PROFILER_STEP) && pl_is_digit(name[strlen(PROFILER_STEP)])
                   ? PL_PROFILER_STEP
                   : PL_NO_STEP;
    default: return PL_NO_STEP;
    }
}

static void describe_sglang(struct pl_step *step, const char *name) {
    static const struct {
        const char *mode;
        enum pl_phase phase;
    } modes[] = {{"step[EXTEND", PL_PREFILL},        {"step[PREFILL", PL_PREFILL},
                 {"step[SPLIT_PREFILL", PL_PREFILL}, {"step[DECODE", PL_DECODE},
                 {"step[TARGET_VERIFY", PL_DECODE},  {"step[MIXED", PL_MIXED}};
    for (size_t i = 0; i < PL_COUNT(modes); i++)
        if (pl_text_starts(name, modes[i].mode)) step->phase = modes[i].phase;
    if ((step->size = pl_text_number_after(name, " toks=")) == PL_NONE)
        step->size = pl_text_number_after(name, " bs=");
}

static void describe_vllm(struct pl_step *step, const char *name) {
    bool prefills = pl_text_number_after(name, "context_") > 0,
         decodes = pl_text_number_after(name, "generation_") > 0;
    if (prefills) step->phase = decodes ? PL_MIXED : PL_PREFILL;
    else if (decodes) step->phase = PL_DECODE;
    step->size = 0;
    for (const char *at = name; (at = strchr(at, '('));)
        if (pl_is_digit(*(at += strcspn(at, DIGITS ")")))) step->size += strtoll(at, NULL, 10);
}

static struct pl_step describe(const struct pl_model *model, const struct pl_record *record) {
    const char *name = pl_text(model, record->name);
    struct pl_step step = pl_step_unknown(PL_NO_PHASE);
    step.name = record->name;
    step.number = arrlen(model->steps);
    switch (record->family) {
    case PL_PROFILE_STEP: step.phase = strstr(name, "prefill") ? PL_PREFILL : PL_DECODE; break;
    case PL_SGLANG_STEP: describe_sglang(&step, name); break;
    case PL_VLLM_STEP: describe_vllm(&step, name); break;
    case PL_PROFILER_STEP:
        step.phase = PL_TRAIN;
        step.number = pl_text_number_after(name, PROFILER_STEP);
        break;
    default: break;
    }
    return step;
}

static bool starts_earlier(const void *a, const void *b) {
    return ((const struct pl_record *)a)->start_ns < ((const struct pl_record *)b)->start_ns;
}

static void add_files_step(struct pl_trace *trace) {
    struct pl_step step = *trace->reading->step;
    PL_AUTO_FREE char *name =
        pl_format("%s_step_%" PRId64, pl_phase_names[step.phase], step.number);
    step.name = pl_model_text(trace->model, name);
    arrput(trace->model->steps, step);
}

void pl_trace_find_steps(struct pl_trace *trace) {
    struct pl_model *model = trace->model;
    bool is_one_step = trace->reading->step;
    uint8_t family = is_one_step ? PL_PROFILE_STEP : PL_NO_STEP;
    PL_SORT_STABLY(trace->steps, starts_earlier);
    PL_EACH (record, trace->steps) family = (uint8_t)pl_min(family, record->family);
    if (is_one_step) add_files_step(trace);
    int64_t end_ns = PL_NONE;
    PL_EACH (record, trace->steps) {
        if (record->family != family || (is_one_step && model->steps->start_ns != PL_NONE)) {
            pl_trace_add_span(trace, record, PL_ANNOTATION);
            continue;
        }
        if (!is_one_step) {
            struct pl_step step = describe(model, record);
            arrput(model->steps, step);
        }
        trace->steps_overlap |= record->start_ns < end_ns;
        if (record->duration_ns > 0) end_ns = record->start_ns + record->duration_ns;
        arrput(trace->step_threads,
               ((struct pl_thread){(uint32_t)record->pid, (uint32_t)record->tid}));
        arrlast(model->steps).start_ns = record->start_ns - trace->first_ns;
        arrlast(model->steps).duration_ns = record->duration_ns < 0 ? PL_NONE : record->duration_ns;
    }
}

// Other threads launch for a step too, as autograd's do. So of the steps under way, this prefers
// the launcher's own, then one of its process, then the latest.
struct pl_step *pl_trace_step_of(const struct pl_trace *trace,
                                 const struct pl_launch_call *launch) {
    enum { MOST_OVERLAPPING = 256 };
    if (!trace->step_threads) return NULL;
    struct pl_step *steps = trace->model->steps, *found = NULL;
    int64_t time_ns = launch->time_ns - trace->first_ns;
    size_t latest = 0;
    for (size_t count = arrlenu(steps); count > 1; count -= count / 2)
        if (steps[latest + count / 2].start_ns <= time_ns) latest += count / 2;
    int best = 0;
    for (size_t back = 0; back <= pl_min(latest, trace->steps_overlap ? MOST_OVERLAPPING : 0);
         back++) {
        struct pl_step *step = &steps[latest - back];
        if (time_ns < step->start_ns || time_ns - step->start_ns > step->duration_ns) continue;
        const struct pl_thread *own = &trace->step_threads[latest - back];
        int closeness = own->pid != launch->thread.pid ? 1 : own->tid != launch->thread.tid ? 2 : 3;
        if (closeness <= best) continue;
        found = step;
        best = closeness;
        if (best == 3) break;
    }
    return found;
}
