#include "analyze/main_loop.h"

#include "base/sort.h"
#include "model/tracks.h"

enum { FEWEST_STEPS = 8, LEAST_TURNOVER = 16 };

// Its figures include those of the lines before it.
struct pl_line_end {
    int64_t grew_ns;
    double cpu_ns, allocated_bytes;
};

static bool ends_earlier(const void *a, const void *b) {
    return ((const struct pl_line_end *)a)->grew_ns < ((const struct pl_line_end *)b)->grew_ns;
}

struct pl_line_end *pl_line_ends_list(const struct pl_report *report) {
    const struct pl_model *model = report->model;
    struct pl_line_end *ends = NULL;
    arrput(ends, (struct pl_line_end){INT64_MIN});
    PL_EACH (line, report->profile.rows[PL_SCOPE_LINE]) {
        if (!(model->frames[line->frame].flags & PL_FRAME_USER)) continue;
        const struct pl_track *own = pl_track_find(model, 0, line->frame, PL_SCOPE_LINE);
        arrput(ends, ((struct pl_line_end){
                         own ? own->grew_ns : INT64_MAX, (double)pl_higher(pl_line_cpu_ns(line), 0),
                         (double)pl_higher(line->figures[PL_LINE_ALLOCATED_BYTES], 0)}));
    }
    PL_SORT_STABLY(ends, ends_earlier);
    for (size_t i = 1; i < arrlenu(ends); i++) {
        ends[i].cpu_ns += ends[i - 1].cpu_ns;
        ends[i].allocated_bytes += ends[i - 1].allocated_bytes;
    }
    return ends;
}

static const struct pl_line_end *last_until(const struct pl_line_end *ends, int64_t time_ns) {
    for (size_t count = arrlenu(ends); count > 1; count -= count / 2)
        if (ends[count / 2].grew_ns <= time_ns) ends += count / 2;
    return ends;
}

static bool are_steps(struct pl_repeats repeats) {
    return repeats.count >= FEWEST_STEPS && repeats.first->stage->is_step;
}

int64_t pl_main_loop_start(const struct pl_family *families) {
    struct pl_repeats steps = pl_repeats_commonest(families, 0, INT64_MAX);
    return are_steps(steps) ? steps.first->stage->start_ns : 0;
}

static bool steps_end_with(const struct pl_family *families, int64_t start_ns, int64_t end_ns) {
    struct pl_repeats steps = pl_repeats_commonest(families, start_ns, INT64_MAX);
    return are_steps(steps) && llabs(steps.first[steps.count - 1].stage->start_ns - end_ns) <=
                                   (end_ns - start_ns) / FEWEST_STEPS;
}

// A loader keeps much of what it allocates, and the job's work comes after it. A training loop
// frees nearly all, and little follows it.
static bool work_ends_with(const struct pl_line_end *lines, int64_t start_ns, int64_t end_ns,
                           int64_t kept_bytes) {
    int64_t margin_ns = pl_lower((end_ns - start_ns) / 8, INT64_MAX - 1 - end_ns);
    const struct pl_line_end *before = last_until(lines, end_ns - margin_ns - 1),
                             *last = last_until(lines, end_ns + margin_ns);
    return arrlast(lines).cpu_ns - last->cpu_ns < (last->cpu_ns - before->cpu_ns) / 4 &&
           last->allocated_bytes - before->allocated_bytes > LEAST_TURNOVER * (double)kept_bytes;
}

bool pl_main_loop_ends_with(struct pl_main_loop loop, const struct pl_track *track,
                            int64_t start_ns, int64_t kept_bytes) {
    return steps_end_with(loop.families, start_ns, track->grew_ns) ||
           work_ends_with(loop.lines, start_ns, track->grew_ns, kept_bytes);
}
