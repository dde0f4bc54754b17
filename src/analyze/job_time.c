// Puts the ranks on one clock, and finds the one that the others wait for.
#include "analyze/job_parts.h"
#include "base/clock.h"

const char *const pl_clocks_names[] = {[PL_ONE_CLOCK] = "one",
                                       [PL_CLOCKS_AGREE] = "agree",
                                       [PL_CLOCKS_ALIGNED] = "aligned",
                                       [PL_CLOCKS_UNCHECKED] = "unchecked"};
const char *const pl_lag_basis_names[] = {[PL_WAITED_LEAST] = "waited_least",
                                          [PL_TOOK_LONGEST] = "took_longest",
                                          [PL_STARTED_LAST] = "started_last",
                                          [PL_LAGS_OVERALL] = "lags_overall",
                                          [PL_EVEN] = "even"};

enum { NOTABLE_PART = 20 }; // A lag under a twentieth of the time is jitter.

static int rising(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t pl_median(int64_t *values) {
    size_t count = arrlenu(values);
    if (!count) return PL_NONE;
    PL_SORT(values, rising);
    return values[(count - 1) / 2] + (values[count / 2] - values[(count - 1) / 2]) / 2;
}

// Steps are the same if they have one phase and number, and as many such came before them.
void pl_job_join_steps(struct pl_job *job) {
    PL_AUTO_MAP struct pl_map index = {0};
    PL_AUTO_MAP struct pl_map repeats = {0};
    PL_AUTO_ARRAY struct pl_joint_step *all = NULL;
    PL_EACH (rank, job->ranks) {
        pl_map_clear(&repeats);
        PL_EACH (row, rank->steps) {
            const struct pl_step *step = &job->model->steps[*row];
            uint64_t key = pl_mix(pl_mix(0, step->phase), (uint64_t)step->number);
            uint32_t repeat = pl_map_get(&repeats, key) + 1; // 0 for the first.
            pl_map_put(&repeats, key, repeat);
            uint32_t position = pl_map_get(&index, key = pl_mix(key, repeat));
            if (position >= arrlenu(all)) {
                pl_map_put(&index, key, position = (uint32_t)arrlen(all));
                arrput(all, (struct pl_joint_step){0});
            }
            arrput(all[position].turns, ((struct pl_turn){(uint32_t)(rank - job->ranks), *row}));
        }
    }
    PL_EACH (step, all) {
        if (arrlen(step->turns) > 1) arrput(job->steps, *step);
        else arrfree(step->turns);
    }
}

// The parts of one host share a clock; a part whose host is not known has its own.
struct clock {
    int64_t *start_leads, *end_leads; // Over the usual start and end of each step.
    int64_t offset_ns;
};

static int64_t start_of(const struct pl_job *job, const struct pl_turn *turn) {
    return job->parts[job->ranks[turn->rank].part].start_ns +
           pl_higher(job->model->steps[turn->step].start_ns, 0);
}

// Returns the median time of a step. The usual moment is that of a real rank, so that of two
// clocks one stays as it is.
static int64_t compare_clocks(const struct pl_job *job, const uint32_t *clock_of,
                              struct clock *clocks) {
    PL_AUTO_ARRAY int64_t *durations = NULL;
    PL_EACH (step, job->steps) {
        PL_AUTO_ARRAY int64_t *starts = NULL;
        bool has_several = false;
        PL_EACH (turn, step->turns) {
            arrput(starts, start_of(job, turn));
            has_several |= clock_of[job->ranks[turn->rank].part] !=
                           clock_of[job->ranks[step->turns->rank].part];
        }
        if (!has_several) continue;
        pl_median(starts);
        const struct pl_turn *usual = step->turns;
        while (start_of(job, usual) != starts[(arrlen(starts) - 1) / 2]) usual++;
        int64_t usual_ns = job->model->steps[usual->step].duration_ns;
        arrput(durations, usual_ns);
        PL_EACH (turn, step->turns) {
            struct clock *clock = &clocks[clock_of[job->ranks[turn->rank].part]];
            int64_t lead_ns = start_of(job, turn) - start_of(job, usual);
            arrput(clock->start_leads, lead_ns);
            arrput(clock->end_leads,
                   lead_ns + job->model->steps[turn->step].duration_ns - usual_ns);
        }
    }
    return pl_median(durations);
}

// A rank that lags starts or ends its steps late, but not both; only a wrong clock does that.
static int64_t offset_of(struct clock *clock, int64_t step_ns) {
    int64_t at_start_ns = pl_median(clock->start_leads), at_end_ns = pl_median(clock->end_leads);
    int64_t least_ns = pl_higher(step_ns / 2, 10 * PL_MS);
    if (at_start_ns > least_ns && at_end_ns > least_ns) return pl_lower(at_start_ns, at_end_ns);
    if (at_start_ns < -least_ns && at_end_ns < -least_ns) return pl_higher(at_start_ns, at_end_ns);
    return 0;
}

static void shift_points(struct pl_point *points, int64_t shift_ns) {
    PL_EACH (point, points) point->time_ns += shift_ns;
}

static void shift(int64_t *time_ns, int64_t shift_ns) {
    if (*time_ns != PL_NONE) *time_ns += shift_ns;
}

static void move_to_jobs_clock(struct pl_job *job) {
    struct pl_model *model = job->model;
    struct pl_merger *merger = job->merger;
    PL_EACH (part, job->parts) {
        job->duration_ns = pl_higher(job->duration_ns, part->start_ns + part->duration_ns);
        for (size_t i = 0; i < part->step_count; i++)
            shift(&model->steps[part->first_step + i].start_ns, part->start_ns);
    }
    PL_EACH (rank, job->ranks) {
        int64_t shift_ns = job->parts[rank->part].start_ns;
        rank->started_ns += shift_ns;
        rank->ended_ns += shift_ns;
        rank->failed_ns += shift_ns;
        for (size_t side = 0; side < PL_SIDE_COUNT; side++) {
            shift(&rank->memory[side].peak_ns, shift_ns);
            shift_points(rank->memory[side].timeline, shift_ns);
        }
    }
    PL_EACH (stake, merger->stakes) {
        shift(&stake->peak_ns, job->parts[stake->part].start_ns);
        shift_points(stake->timeline, job->parts[stake->part].start_ns);
    }
    for (size_t i = 0; i < arrlenu(job->process_parts); i++) {
        struct pl_process *process = &model->processes[i + 1];
        process->started_ns += job->parts[job->process_parts[i]].start_ns;
        process->exception.time_ns += job->parts[job->process_parts[i]].start_ns;
        if (process->ended_ns) process->ended_ns += job->parts[job->process_parts[i]].start_ns;
    }
    for (size_t i = 0; i < arrlenu(merger->refusals); i++)
        shift(&model->refusals[i].time_ns, job->parts[merger->refusals[i].report.part].start_ns);
}

// A part without a clock is taken to start with the earliest.
static void start_at_zero(struct pl_job *job, bool (*is_placed)(const struct pl_part *)) {
    int64_t first_ns = INT64_MAX;
    PL_EACH (part, job->parts) {
        if (is_placed(part)) first_ns = pl_lower(first_ns, part->start_ns);
    }
    PL_EACH (part, job->parts) part->start_ns = is_placed(part) ? part->start_ns - first_ns : 0;
}
static bool has_clock(const struct pl_part *part) { return part->started_unix_ns != PL_NONE; }
static bool is_any(const struct pl_part *part) { return part; }

void pl_job_set_clocks(struct pl_job *job) {
    PL_AUTO_MAP struct pl_map index = {0};
    PL_AUTO_ARRAY uint32_t *clock_of = NULL;
    PL_EACH (part, job->parts) {
        part->start_ns = part->started_unix_ns;
        uint64_t key =
            part->host && has_clock(part) ? part->host : pl_pair(1, (uint32_t)(part - job->parts));
        if (pl_map_get(&index, key) == PL_ABSENT) pl_map_put(&index, key, (uint32_t)index.count);
        arrput(clock_of, pl_map_get(&index, key));
    }
    if (!clock_of) return;
    start_at_zero(job, has_clock);
    PL_AUTO_FREE struct clock *clocks = pl_zalloc(index.count, sizeof *clocks);
    int64_t step_ns = compare_clocks(job, clock_of, clocks);
    job->clocks = index.count == 1     ? PL_ONE_CLOCK
                  : step_ns == PL_NONE ? PL_CLOCKS_UNCHECKED
                                       : PL_CLOCKS_AGREE;
    for (struct clock *clock = clocks; clock < clocks + index.count; clock++) {
        if (clock->start_leads && (clock->offset_ns = offset_of(clock, step_ns)))
            job->clocks = PL_CLOCKS_ALIGNED;
    }
    PL_EACH (part, job->parts) {
        const struct clock *clock = &clocks[clock_of[part - job->parts]];
        part->start_ns -= clock->offset_ns;
        part->clock_offset_ns = clock->start_leads && has_clock(part) ? clock->offset_ns : PL_NONE;
        part->is_clock_checked = clock->start_leads || index.count == 1;
    }
    for (struct clock *clock = clocks; clock < clocks + index.count; clock++) {
        arrfree(clock->start_leads);
        arrfree(clock->end_leads);
    }
    start_at_zero(job, is_any);
    move_to_jobs_clock(job);
}

// The largest of some figures, and by how much it is above the median of the others.
struct outlier {
    size_t position;
    int64_t excess;
};

static int64_t excess_of(const int64_t *values, size_t position) {
    PL_AUTO_ARRAY int64_t *others = NULL;
    for (size_t i = 0; i < arrlenu(values); i++)
        if (i != position) arrput(others, values[i]);
    return values[position] - pl_median(others);
}

static struct outlier find_largest(const int64_t *values) {
    size_t largest = 0;
    for (size_t i = 1; i < arrlenu(values); i++)
        if (values[i] > values[largest]) largest = i;
    return (struct outlier){largest, excess_of(values, largest)};
}

static void blame(const struct pl_job *job, struct pl_joint_step *step, struct outlier outlier,
                  enum pl_lag_basis basis) {
    step->straggler = &job->ranks[step->turns[outlier.position].rank];
    step->lag_ns = outlier.excess;
    step->basis = basis;
}

// Collectives make all ranks end a step together, so the one that is waited for may not be the one
// that takes longest. If the input does not say how long each waited, the steps' edges may.
static void find_straggler(const struct pl_job *job, struct pl_joint_step *step) {
    PL_AUTO_ARRAY int64_t *durations = NULL;
    PL_AUTO_ARRAY int64_t *starts = NULL;
    PL_AUTO_ARRAY int64_t *ends = NULL;
    PL_AUTO_ARRAY int64_t *savings = NULL;
    bool all_wait = true;
    PL_EACH (turn, step->turns) {
        const struct pl_step *own = &job->model->steps[turn->step];
        arrput(durations, own->duration_ns);
        arrput(starts, pl_higher(own->start_ns, 0));
        arrput(ends, arrlast(starts) + own->duration_ns);
        arrput(savings, -own->collective_ns);
        all_wait &= own->collective_ns > 0;
    }
    if (!durations) return;
    struct outlier longest = find_largest(durations), last = find_largest(starts);
    int64_t notable_ns = durations[longest.position] / NOTABLE_PART;
    bool ends_late =
        longest.excess > notable_ns && excess_of(ends, longest.position) >= longest.excess / 2;
    bool starts_late =
        last.excess > notable_ns && -excess_of(durations, last.position) >= last.excess / 2;
    struct outlier least_waiting = find_largest(savings);
    if (all_wait && (least_waiting.excess > notable_ns || !ends_late))
        blame(job, step, least_waiting, PL_WAITED_LEAST);
    else if (starts_late && !ends_late) blame(job, step, last, PL_STARTED_LAST);
    else blame(job, step, longest, PL_TOOK_LONGEST);
    step->median_ns = pl_median(durations);
    step->collective_ns = all_wait ? -pl_median(savings) : PL_NONE;
    if (all_wait || ends_late || starts_late || !job->lagging) return;
    PL_EACH (turn, step->turns) {
        if (&job->ranks[turn->rank] == job->lagging)
            blame(job, step, (struct outlier){(size_t)(turn - step->turns), PL_NONE},
                  PL_LAGS_OVERALL);
    }
}

// A rank that died early has waited less than the others too, so it is passed over.
static void find_least_waiting(struct pl_job *job) {
    bool has_collectives = false;
    PL_EACH (rank, job->ranks) has_collectives |= rank->collective_ns > 0;
    PL_AUTO_ARRAY int64_t *savings = NULL;
    PL_AUTO_ARRAY int64_t *spans = NULL;
    PL_AUTO_ARRAY const struct pl_rank **known = NULL;
    PL_EACH (rank, job->ranks) {
        // In a capture, too short a wait leaves no sample.
        if (has_collectives && rank->process)
            rank->collective_ns = pl_higher(rank->collective_ns, 0);
        if (rank->collective_ns == PL_NONE || job->parts[rank->part].is_damaged ||
            (rank == job->first_dead && job->duration_ns - rank->ended_ns > PL_SECOND))
            continue;
        int64_t span_ns = rank->ended_ns - rank->started_ns;
        if (arrlen(rank->steps) > 1) {
            const struct pl_step *steps = job->model->steps, *last = &steps[arrlast(rank->steps)];
            span_ns = last->start_ns + last->duration_ns - steps[*rank->steps].start_ns;
        }
        arrput(savings, -rank->collective_ns);
        arrput(spans, span_ns);
        arrput(known, rank);
    }
    job->collective_ns = PL_NONE;
    if (arrlen(savings) < 2) return;
    struct outlier least = find_largest(savings);
    if (least.excess > pl_median(spans) / NOTABLE_PART &&
        least.excess > known[least.position]->collective_ns / 2) {
        job->lagging = known[least.position];
        job->lag_ns = least.excess;
    }
    job->collective_ns = -pl_median(savings);
}

void pl_job_find_lag(struct pl_job *job) {
    find_least_waiting(job);
    int64_t total_ns = 0;
    PL_EACH (step, job->steps) {
        find_straggler(job, step);
        total_ns += step->median_ns;
        if (step->lag_ns != PL_NONE && step->lag_ns <= step->median_ns / NOTABLE_PART) {
            if (step->lag_ns < pl_higher(step->median_ns / 100, PL_MS))
                *step = (struct pl_joint_step){step->turns,     NULL,    PL_EVEN,
                                               step->median_ns, PL_NONE, step->collective_ns};
            continue;
        }
        struct pl_rank *rank = &job->ranks[step->straggler - job->ranks];
        rank->straggles++;
        rank->lag_ns += pl_higher(step->lag_ns, 0);
    }
    PL_EACH (rank, job->ranks) {
        if (job->lagging || 2 * rank->straggles <= arrlen(job->steps) ||
            rank->lag_ns <= total_ns / NOTABLE_PART)
            continue;
        job->lagging = rank;
        job->lag_ns = rank->lag_ns;
    }
}
