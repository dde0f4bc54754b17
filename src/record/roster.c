#include "record/roster.h"

#include <signal.h>

#include "record/job.h"

enum { FIRST_IN_DETAIL = 500, FAILED_IN_DETAIL = 500, LATEST_LISTED = 5000, LARGEST_LISTED = 500 };

struct pl_roster_entry {
    uint32_t account;
    bool is_kept;
};

struct pl_roster_size {
    uint64_t peak_bytes;
    uint32_t row;
};

void pl_roster_deinit(struct pl_roster *roster) {
    arrfree(roster->entries);
    arrfree(roster->failed.rows);
    arrfree(roster->recent.rows);
    arrfree(roster->largest);
    arrfree(roster->spare_rows);
}

uint32_t pl_roster_add(struct pl_job *job, int pid, int parent_pid) {
    struct pl_roster *roster = &job->roster;
    struct pl_model *model = job->model;
    uint32_t row;
    if (arrlen(roster->spare_rows)) {
        row = arrpop(roster->spare_rows);
        pl_ledger_reopen_account(model, roster->entries[row].account, row);
    } else {
        row = PL_MODEL_ADD(model, PL_PROCESSES, processes, (struct pl_process){0});
        PL_EXTEND(roster->entries, (size_t)row + 1);
        roster->entries[row].account = pl_ledger_add_account(model, row, job->device);
    }
    struct pl_process *process = PL_MODEL_EDIT(model, PL_PROCESSES, processes, row);
    process->pid = (uint32_t)pid;
    process->parent_pid = (uint32_t)parent_pid;
    process->started_ns = job->now_ns;
    pl_map_put(&job->process_by_pid, (uint64_t)pid, row);
    pl_membership_inherit(job, row);
    pl_usage_open(job, row, roster->entries[row].account);
    return row;
}

uint32_t pl_roster_account(const struct pl_job *job, uint32_t process) {
    return job->roster.entries[process].account;
}

void pl_roster_set_command(struct pl_job *job, uint32_t process, const char *command) {
    pl_model_rewrite_text(
        job->model, &PL_MODEL_EDIT(job->model, PL_PROCESSES, processes, process)->command, command);
}

void pl_roster_keep(struct pl_job *job, uint32_t process) {
    job->roster.entries[process].is_kept = true;
}

uint32_t pl_roster_common_account(struct pl_job *job) {
    if (!job->roster.common_account)
        job->roster.common_account = pl_ledger_add_account(job->model, 0, job->device);
    return job->roster.common_account;
}

static size_t length_of(const struct pl_roster_queue *queue) {
    return arrlenu(queue->rows) - queue->first;
}

static uint32_t take_first(struct pl_roster_queue *queue) {
    uint32_t row = queue->rows[queue->first++];
    if (queue->first > length_of(queue)) {
        arrdeln(queue->rows, 0, queue->first);
        queue->first = 0;
    }
    return row;
}

// Not while it is part of the job's peak, or has left files in RAM. Returns whether it is folded.
static bool fold(struct pl_job *job, uint32_t row) {
    struct pl_model *model = job->model;
    uint32_t account = pl_roster_account(job, row);
    if (model->accounts[account].folded) return true;
    if (model->accounts[account].sum.count ||
        pl_footprint_bytes(pl_ledger_footprint(model, account, PL_AT_JOB_PEAK)))
        return false;
    pl_shared_hand_over(job, account, pl_roster_common_account(job));
    pl_ledger_fold(model, account, pl_roster_common_account(job));
    return true;
}

static void unlist(struct pl_job *job, uint32_t row) {
    struct pl_model *model = job->model;
    pl_roster_set_command(job, row, "");
    struct pl_process *process = PL_MODEL_EDIT(model, PL_PROCESSES, processes, row);
    if (pl_map_get(&job->process_by_pid, process->pid) == row)
        pl_map_take(&job->process_by_pid, process->pid);
    *process = (struct pl_process){.command = process->command};
    pl_ledger_reopen_account(model, pl_roster_account(job, row), 0);
    PL_MODEL_EDIT(model, PL_RUNS, runs, 0)->unlisted_processes++;
    arrput(job->roster.spare_rows, row);
}

static void list_if_large(struct pl_job *job, uint32_t row) {
    struct pl_roster *roster = &job->roster;
    struct pl_roster_size size = {job->model->accounts[pl_roster_account(job, row)].peak.bytes,
                                  row};
    arrput(roster->largest, size);
    if (arrlen(roster->largest) <= LARGEST_LISTED) return;
    struct pl_roster_size *smallest = roster->largest;
    PL_EACH (other, roster->largest) {
        if (other->peak_bytes <= smallest->peak_bytes) smallest = other;
    }
    unlist(job, smallest->row);
    *smallest = arrlast(roster->largest);
    (void)arrpop(roster->largest);
}

// One that is still of use goes round again, as does one whose parent has yet to reap it.
static void review_oldest(struct pl_job *job) {
    struct pl_roster *roster = &job->roster;
    uint32_t row = take_first(&roster->recent);
    const struct pl_process *process = &job->model->processes[row];
    bool may_linger = pl_map_get(&job->process_by_pid, process->pid) == row;
    if (!fold(job, row) || (may_linger && !kill((int)process->pid, 0)))
        arrput(roster->recent.rows, row);
    else if (!roster->entries[row].is_kept && process->role != PL_IS_RANK) list_if_large(job, row);
}

void pl_roster_retire(struct pl_job *job, uint32_t process) {
    struct pl_roster *roster = &job->roster;
    struct pl_outcome outcome = job->model->processes[process].outcome;
    if (process == PL_ROOT_PROCESS || outcome.kind == PL_OOM_KILLED) return;
    if (roster->ended_count < FIRST_IN_DETAIL) {
        roster->ended_count++;
        return;
    }
    if (outcome.kind != PL_EXITED || outcome.code) {
        arrput(roster->failed.rows, process);
        if (length_of(&roster->failed) <= FAILED_IN_DETAIL) return;
        process = take_first(&roster->failed);
    }
    fold(job, process);
    arrput(roster->recent.rows, process);
    // Twice, so that the queue shrinks again after some went round.
    for (int turn = 0; turn < 2 && length_of(&roster->recent) > LATEST_LISTED; turn++)
        review_oldest(job);
}
