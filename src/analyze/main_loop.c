#include "analyze/main_loop.h"

#include "model/tracks.h"

enum { FEWEST_STEPS = 8, LEAST_TURNOVER = 16 };

static bool steps_end_with(const struct pl_stage *stages, int64_t start_ns, int64_t end_ns) {
    PL_AUTO_ARRAY const struct pl_stage **steps = pl_stages_commonest(stages, start_ns, INT64_MAX);
    return arrlen(steps) >= FEWEST_STEPS && (*steps)->is_step &&
           llabs(arrlast(steps)->start_ns - end_ns) <= (end_ns - start_ns) / FEWEST_STEPS;
}

// A loader keeps much of what it allocates, and the job's work comes after it. A training loop
// frees nearly all, and little follows it.
static bool work_ends_with(const struct pl_report *report, const struct pl_track *track,
                           int64_t start_ns, int64_t kept_bytes) {
    const struct pl_model *model = report->model;
    int64_t margin_ns = (track->grew_ns - start_ns) / 8;
    double loop_ns = 0, later_ns = 0, turnover_bytes = 0;
    PL_EACH (line, report->profile.rows[PL_SCOPE_LINE]) {
        if (!(model->frames[line->frame].flags & PL_FRAME_USER)) continue;
        const struct pl_track *own = pl_track_find(model, 0, line->frame, PL_SCOPE_LINE);
        double cpu_ns = (double)pl_higher(pl_line_cpu_ns(line), 0);
        if (!own || own->grew_ns - track->grew_ns > margin_ns) later_ns += cpu_ns;
        else if (track->grew_ns - own->grew_ns <= margin_ns) {
            loop_ns += cpu_ns;
            turnover_bytes += (double)line->figures[PL_LINE_ALLOCATED_BYTES];
        }
    }
    return later_ns < loop_ns / 4 && turnover_bytes > LEAST_TURNOVER * (double)kept_bytes;
}

bool pl_main_loop_ends_with(const struct pl_report *report, const struct pl_stage *stages,
                            const struct pl_track *track, int64_t start_ns, int64_t kept_bytes) {
    return steps_end_with(stages, start_ns, track->grew_ns) ||
           work_ends_with(report, track, start_ns, kept_bytes);
}
