// Finds the ranks in one run, and sums each up.
#include <inttypes.h>

#include "analyze/doubt.h"
#include "analyze/findings.h"
#include "analyze/job_parts.h"
#include "analyze/labels.h"
#include "base/units.h"

int64_t pl_process_rank(const struct pl_model *model, uint32_t process) {
    const struct pl_process *row = &model->processes[process];
    return row->role == PL_NO_RANK ? model->import.rank : row->rank;
}

int64_t *pl_ranks_list(const struct pl_model *model) {
    PL_AUTO_ARRAY int64_t *all = NULL;
    for (uint32_t row = 0; row < arrlenu(model->processes); row++)
        if (pl_process_rank(model, row) >= 0) arrput(all, pl_process_rank(model, row));
    pl_median(all);
    int64_t *ranks = NULL;
    PL_EACH (rank, all) {
        if (!ranks || *rank != arrlast(ranks)) arrput(ranks, *rank);
    }
    return ranks;
}

static bool belongs(const struct pl_model *model, uint32_t process, const struct pl_rank *rank) {
    return rank->number == PL_NONE || pl_process_rank(model, process) == rank->number;
}

// After a restart a rank has several. The one that failed first says the most.
static uint32_t find_head(const struct pl_model *model, const struct pl_rank *rank) {
    uint32_t head = 0;
    for (uint32_t row = 1; row < arrlenu(model->processes); row++) {
        const struct pl_process *process = &model->processes[row];
        bool leads = rank->number == PL_NONE ? row == PL_ROOT_PROCESS : process->role == PL_IS_RANK;
        if (leads && belongs(model, row, rank) && (!head || !model->processes[head].outcome.code))
            head = row;
    }
    return head;
}

static void take_memory(struct pl_intake *intake, const struct pl_device_report *device,
                        struct pl_point peak, const struct pl_breakdown *held,
                        const struct pl_point *timeline, struct pl_rank *rank) {
    bool is_gpu = pl_device_is_gpu(intake->model, device->row) ||
                  (intake->model->import.has_dump && !strcmp(device->name, "total"));
    struct pl_rank_memory *memory = &rank->memory[is_gpu ? PL_GPU : PL_HOST];
    if (memory->device && (peak.bytes <= memory->peak_bytes || (!is_gpu && device->is_exact)))
        return;
    arrfree(memory->timeline);
    arrfree(memory->lines);
    *memory = (struct pl_rank_memory){pl_model_text(intake->job->model, device->name), peak.bytes,
                                      device->limit_bytes, peak.time_ns,
                                      pl_intake_timeline(intake, timeline)};
    for (size_t i = 0; i < pl_min(arrlenu(held->sites), intake->job->merger->most_shares); i++) {
        struct pl_held_line line = {pl_translate_frame(&intake->translation, held->sites[i].frame),
                                    held->sites[i].resident_bytes};
        arrput(memory->lines, line);
    }
}

// Of one rank among several in a capture. Its lines are those of each process at its own peak.
static void take_own_memory(struct pl_intake *intake, const struct pl_books *books,
                            const struct pl_device_report *device, struct pl_rank *rank) {
    const struct pl_model *model = intake->model;
    PL_AUTO_ARRAY uint32_t *all = pl_books_accounts(books, device->row, 0);
    PL_AUTO_ARRAY uint32_t *own = NULL;
    PL_AUTO_ARRAY struct pl_addend *addends = NULL;
    PL_EACH (row, all) {
        const struct pl_account *account = &model->accounts[*row];
        if (!account->peak.bytes || !belongs(model, account->process, rank)) continue;
        int64_t ended_ns = model->processes[account->process].ended_ns;
        arrput(addends,
               ((struct pl_addend){account->timeline.points, ended_ns ? ended_ns : INT64_MAX}));
        arrput(own, *row);
    }
    if (!own) return;
    PL_AUTO_ARRAY struct pl_point *timeline = pl_timelines_sum(addends, PL_DEVICE_POINTS);
    struct pl_point peak = pl_timeline_highest(timeline);
    // Helpers that come and go, as a DataLoader's do, would each add their own peak.
    PL_AUTO_ARRAY uint32_t *present = NULL;
    PL_EACH (row, own) {
        const struct pl_process *process = &model->processes[model->accounts[*row].process];
        if (process->started_ns <= peak.time_ns &&
            (!process->ended_ns || process->ended_ns >= peak.time_ns))
            arrput(present, *row);
    }
    PL_CLEANUP(pl_breakdown_deinit)
    struct pl_breakdown held = pl_breakdown_make(books, present, PL_AT_OWN_PEAK, 0);
    take_memory(intake, device, peak, &held, timeline, rank);
}

// A line's history is of all processes together, so a leak is theirs who hold the most on it.
static bool has_leak(const struct pl_intake *intake, const struct pl_leak_report *found,
                     const struct pl_rank *rank) {
    const struct pl_model *model = intake->model;
    PL_AUTO_FREE uint64_t *bytes = pl_zalloc(arrlenu(model->processes), sizeof *bytes);
    uint64_t own = 0, most = 0;
    PL_EACH (holding, model->holdings) {
        const struct pl_account *account = &model->accounts[holding->account];
        if (intake->run->sites[holding->stack] != found->leak.frame ||
            account->device != found->device->row)
            continue;
        most = pl_max(most, bytes[account->process] += holding->held.peak_bytes);
        if (belongs(model, account->process, rank)) own = pl_max(own, bytes[account->process]);
    }
    return own && own >= most / 2;
}

static char *last_words_of(const struct pl_intake *intake, uint32_t head, struct pl_rank *rank) {
    const struct pl_model *model = intake->model;
    const struct pl_report *report = &intake->run->report;
    bool has_failed = pl_rank_has_failed(rank) || rank->is_unfinished;
    PL_EACH (refusal, report->refusals) {
        const struct pl_refusal *latest = refusal->latest;
        if (!belongs(model, model->accounts[latest->account].process, rank) || latest->recovered ||
            !(has_failed || model->import.is_imported))
            continue;
        if (model->import.is_imported) {
            rank->outcome = (struct pl_outcome){PL_OOM_KILLED};
            if (!model->import.is_untimed) rank->ended_ns = latest->time_ns;
        }
        PL_AUTO_FREE char *place = refusal->site.frame ? pl_label_place(model, refusal->site.frame)
                                                       : pl_format("An allocation");
        return pl_format("%s was refused %s on %s.", place, pl_size_text(refusal->site.bytes).text,
                         refusal->device);
    }
    if (!has_failed) return NULL;
    PL_EACH (result, report->processes) {
        uint32_t row = (uint32_t)(result->process - model->processes);
        if (row == head || result->process->outcome.kind != PL_OOM_KILLED ||
            !belongs(model, row, rank))
            continue;
        PL_AUTO_FREE char *held = pl_findings_describe(model, &result->at_end);
        return pl_format("Its process %" PRIu32 " ran out of memory. %s", result->process->pid,
                         held);
    }
    PL_EACH (result, report->processes) {
        if (result->process == &model->processes[head] && result->at_end.bytes)
            return pl_findings_describe(model, &result->at_end);
    }
    return NULL;
}

static void take_fate(const struct pl_intake *intake, struct pl_rank *rank) {
    const struct pl_run *run = &intake->run->report.run;
    uint32_t head = find_head(intake->model, rank);
    const struct pl_process *process = &intake->model->processes[head];
    rank->process = pl_intake_process(intake, head);
    rank->outcome = process->outcome;
    rank->started_ns = process->started_ns;
    rank->ended_ns = process->ended_ns ? process->ended_ns : run->duration_ns;
    rank->is_unfinished = head && !process->ended_ns && !run->finished;
    rank->was_dismissed = pl_process_was_dismissed(intake->model, process);
    rank->has_raised = process->exception.type;
    rank->last_words = last_words_of(intake, head, rank);
    rank->failed_ns = rank->has_raised ? process->exception.time_ns : rank->ended_ns;
    rank->was_stopped = run->asked_to_end_ns && run->asked_to_end_ns <= rank->failed_ns;
    PL_AUTO_FREE char *cause = pl_label_cause(intake->model, process);
    if (!cause || !(pl_rank_has_failed(rank) || rank->is_unfinished)) return;
    PL_AUTO_FREE char *held = rank->last_words;
    rank->last_words = pl_format("%s%s%s", cause, held ? " " : "", held ? held : "");
}

static void take_time(const struct pl_intake *intake, struct pl_rank *rank) {
    const struct pl_model *model = intake->model, *into = intake->job->model;
    const struct pl_part *part = &intake->job->parts[intake->part];
    int64_t traced_ns = 0;
    PL_EACH (work, model->work) traced_ns += work->collective_ns;
    rank->collective_ns = traced_ns ? traced_ns : PL_NONE;
    for (uint32_t row = 0; row < arrlenu(intake->run->collective_ns); row++)
        if (belongs(model, row, rank))
            rank->collective_ns =
                pl_higher(rank->collective_ns, 0) + intake->run->collective_ns[row];
    PL_AUTO_ARRAY int64_t *durations = NULL;
    for (size_t row = part->first_step; row < part->first_step + part->step_count; row++) {
        const struct pl_step *step = &into->steps[row];
        uint32_t process = step->process ? step->process - intake->first_process : 0;
        if (step->duration_ns < 0 || (process && !belongs(model, process, rank))) continue;
        arrput(rank->steps, (uint32_t)row);
        arrput(durations, step->duration_ns);
    }
    rank->step_ns = pl_median(durations);
}

static void take_rank(struct pl_intake *intake, int64_t number, const struct pl_books *books) {
    const struct pl_report *report = &intake->run->report;
    const struct pl_part *part = &intake->job->parts[intake->part];
    PL_AUTO_FREE char *name = pl_format("rank %" PRId64, number);
    struct pl_rank rank = {number, pl_model_text(intake->job->model, name), part->host,
                           intake->part};
    PL_EACH (device, report->devices) {
        if (books) take_own_memory(intake, books, device, &rank);
        else
            take_memory(intake, device,
                        (struct pl_point){device->peak.time_ns, device->peak.breakdown.bytes},
                        &device->peak.breakdown, device->timeline, &rank);
    }
    PL_EACH (found, report->leaks) {
        if (rank.leak.frame || !found->device || (books && !has_leak(intake, found, &rank)))
            continue;
        rank.leak = found->leak;
        rank.leak.frame = pl_translate_frame(&intake->translation, found->leak.frame);
    }
    take_fate(intake, &rank);
    take_time(intake, &rank);
    arrput(intake->job->ranks, rank);
}

void pl_intake_ranks(struct pl_intake *intake, const struct pl_rank_choice *choice) {
    const struct pl_model *model = intake->model;
    PL_AUTO_ARRAY int64_t *numbers = pl_ranks_list(model);
    // Without a launcher among its processes, the whole run is the rank's.
    if (!numbers || model->import.is_imported ||
        (arrlen(numbers) == 1 && pl_process_rank(model, PL_ROOT_PROCESS) != PL_NONE)) {
        take_rank(intake, numbers ? *numbers : PL_NONE, NULL);
        return;
    }
    PL_CLEANUP(pl_books_close) struct pl_books books = pl_books_open(model, intake->run->sites);
    PL_EACH (number, numbers) {
        if (pl_rank_choice_admits(choice, *number, pl_text(model, intake->run->report.run.host)))
            take_rank(intake, *number, &books);
    }
}
