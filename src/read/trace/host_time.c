// The self and total time of operators, nodes and Python calls.
#include "base/sort.h"
#include "base/units.h"
#include "read/trace/trace.h"

// Runs may overlap, so a node belongs to one if any run ends after it.
void pl_trace_keep_whole_runs(struct pl_trace *trace) {
    struct pl_model *model = trace->model;
    int64_t end_ns = PL_NONE;
    size_t dropped = 0;
    PL_EACH (step, model->steps) {
        if (step->duration_ns != PL_NONE && step->start_ns + step->duration_ns > end_ns)
            end_ns = step->start_ns + step->duration_ns;
    }
    PL_EACH (lane, trace->lanes) {
        struct pl_span *spans = lane->spans[PL_OPERATOR_LAYER], *kept = spans;
        PL_EACH (span, spans) {
            if (end_ns != PL_NONE && model->work[span->work].kind == PL_NODE &&
                span->start_ns - trace->first_ns > end_ns)
                dropped++;
            else *kept++ = *span;
        }
        PL_TRUNCATE(spans, (size_t)(kept - spans));
    }
    if (end_ns == PL_NONE)
        pl_model_notice(
            model, "the profile has no whole run, so the times of nodes cover only part of one");
    if (!dropped) return;
    PL_AUTO_FREE char *notice =
        pl_format("the profile stops in the middle of a run; the figures cover the whole runs in "
                  "its first %s, and leave out %zu later node calls",
                  pl_duration_text(end_ns).text, dropped);
    pl_model_notice(model, notice);
}

static bool is_outer(const void *left, const void *right) {
    const struct pl_span *a = left, *b = right;
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->duration_ns > b->duration_ns;
}

struct open_span {
    int64_t end_ns;
    uint32_t work;
};

// `depths` counts the open spans of each row of work, and is left as zeros.
static void time_layer(struct pl_work *work, const struct pl_span *spans, uint32_t *depths) {
    PL_AUTO_ARRAY struct open_span *open = NULL;
    PL_EACH (span, spans) {
        while (arrlen(open) && arrlast(open).end_ns <= span->start_ns) depths[arrpop(open).work]--;
        struct open_span next = {span->start_ns + span->duration_ns, span->work};
        // Clocks are coarse, so a child may seem to outlast its parent.
        if (arrlen(open)) {
            if (arrlast(open).end_ns < next.end_ns) next.end_ns = arrlast(open).end_ns;
            work[arrlast(open).work].self_ns -= next.end_ns - span->start_ns;
        }
        struct pl_work *own = &work[span->work];
        own->count++;
        own->self_ns += span->duration_ns;
        if (!depths[span->work]++) own->total_ns += span->duration_ns;
        if (own->kind == PL_NODE) own->type = span->detail;
        arrput(open, next);
    }
    while (arrlen(open)) depths[arrpop(open).work]--;
}

void pl_trace_time_host(struct pl_trace *trace) {
    PL_AUTO_FREE uint32_t *depths = pl_zalloc(arrlenu(trace->model->work), sizeof *depths);
    PL_EACH (lane, trace->lanes) {
        for (size_t layer = 0; layer < PL_LAYER_COUNT; layer++) {
            PL_SORT_STABLY(lane->spans[layer], is_outer);
            time_layer(trace->model->work, lane->spans[layer], depths);
        }
    }
}
