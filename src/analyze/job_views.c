// What to show of a job that is too large to show whole.
#include "analyze/job.h"
#include "analyze/timeline.h"
#include "base/sort.h"

struct scored {
    double score;
    const void *row;
};

static bool scores_higher(const void *a, const void *b) {
    return ((const struct scored *)a)->score > ((const struct scored *)b)->score;
}

static bool comes_first(const void *a, const void *b) {
    return (uintptr_t)((const struct scored *)a)->row < (uintptr_t)((const struct scored *)b)->row;
}

// Frees the scores.
static void *keep_best(struct scored *scores, size_t most) {
    PL_SORT_STABLY(scores, scores_higher);
    PL_TRUNCATE(scores, pl_min(arrlenu(scores), most));
    PL_SORT_STABLY(scores, comes_first);
    const void **rows = NULL;
    PL_EACH (scored, scores) arrput(rows, scored->row);
    arrfree(scores);
    return rows;
}

const struct pl_rank **pl_job_telling_ranks(const struct pl_job *job, size_t most) {
    struct scored *scores = NULL;
    PL_EACH (rank, job->ranks) {
        double score = 64 * (rank == job->first_dead) + 32 * (rank == job->lagging) +
                       4 * (rank->leak.frame != 0) + 2 * job->parts[rank->part].is_damaged;
        for (size_t side = 0; side < PL_SIDE_COUNT; side++) {
            const struct pl_rank *worst = job->contrasts[side].worst;
            if (!worst) continue;
            score += 8 * (rank == worst) + (double)rank->memory[side].peak_bytes /
                                               ((double)worst->memory[side].peak_bytes + 1);
        }
        arrput(scores, ((struct scored){score, rank}));
    }
    return keep_best(scores, most);
}

const struct pl_host **pl_job_telling_hosts(const struct pl_job *job, size_t most) {
    struct scored *scores = NULL;
    PL_EACH (host, job->hosts) {
        double limit = host->limit_bytes > 0 ? (double)host->limit_bytes : (double)PL_HIGH_BYTES;
        arrput(scores, ((struct scored){(double)host->peak_bytes / limit, host}));
    }
    return keep_best(scores, most);
}

const struct pl_joint_step **pl_job_telling_steps(const struct pl_job *job, size_t most) {
    struct scored *scores = NULL;
    PL_EACH (step, job->steps)
        arrput(scores,
               ((struct scored){step->straggler ? (double)pl_higher(step->lag_ns, 0) : -1, step}));
    return keep_best(scores, most);
}

static size_t column_of(const struct pl_job *job, int64_t time_ns, size_t count) {
    return pl_min(pl_scale((uint64_t)time_ns, count, (uint64_t)job->duration_ns), count - 1);
}

static void find_step_highs(const struct pl_job *job, const struct pl_rank *rank, unsigned heat,
                            uint64_t *highs, size_t count) {
    memset(highs, 0, count * sizeof *highs);
    PL_EACH (row, rank->steps) {
        const struct pl_step *step = &job->model->steps[*row];
        if (step->start_ns < 0) continue;
        int64_t time_ns = heat == PL_HEAT_STEP ? step->duration_ns : step->collective_ns;
        for (size_t i = column_of(job, step->start_ns, count),
                    last = column_of(job, step->start_ns + step->duration_ns, count);
             i <= last; i++)
            highs[i] = pl_max(highs[i], (uint64_t)time_ns);
    }
}

void pl_rank_highs(const struct pl_job *job, const struct pl_rank *rank, unsigned heat,
                   uint64_t *highs, size_t count) {
    if (heat >= PL_SIDE_COUNT) {
        find_step_highs(job, rank, heat, highs, count);
        return;
    }
    const struct pl_point *timeline = rank->memory[heat].timeline;
    PL_AUTO_ARRAY struct pl_point *points = NULL;
    PL_APPEND(points, timeline, arrlenu(timeline));
    if (points) {
        struct pl_point last = {pl_higher(rank->ended_ns, arrlast(points).time_ns),
                                arrlast(points).bytes};
        arrput(points, last);
    }
    pl_timeline_highs(points, job->duration_ns, highs, count);
}
