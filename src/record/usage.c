#include "record/usage.h"

#include "model/sites.h"
#include "record/job.h"

#define SHORTEST_POLL_NS (8 * PL_MS) // Another process's clock moves by whole ticks.

struct pl_cpu_books {
    uint32_t account, parent;
    uint64_t serial; // A row with a later one than its child's has passed to another process.
    clockid_t clock;
    int64_t before_ns; // On its clock when it came to be attended.
    int64_t charged_ns;
    int64_t exit_ns; // Its time when it said that it was exiting; 0 if it did not.
    int64_t settled_ns, descendants_ns; // Its own time that its ancestors know of, and theirs.
};

struct pl_open_wait {
    uint64_t key, tracee;
    uint32_t stack;
    int64_t start_ns;
};

void pl_usage_deinit(struct pl_usage_books *books) {
    arrfree(books->processes);
    arrfree(books->waits);
    pl_map_deinit(&books->wait_index);
}

void pl_usage_open(struct pl_job *job, uint32_t row, uint32_t account) {
    const struct pl_process *process = &job->model->processes[row];
    uint32_t parent = pl_map_get(&job->process_by_pid, process->parent_pid);
    PL_EXTEND(job->usage.processes, (size_t)row + 1);
    struct pl_cpu_books *books = &job->usage.processes[row];
    *books = (struct pl_cpu_books){account, parent == PL_ABSENT ? 0 : parent, ++job->serial};
    if (clock_getcpuclockid((pid_t)process->pid, &books->clock)) books->clock = 0;
}

void pl_usage_start_at(struct pl_job *job, uint32_t row, int64_t cpu_ns) {
    job->usage.processes[row].before_ns = cpu_ns;
}

static void note_clock(struct pl_job *job, uint32_t row, int64_t cpu_ns) {
    const struct pl_cpu_books *books = &job->usage.processes[row];
    if (job->is_attended && row == PL_ROOT_PROCESS && !books->before_ns) return;
    cpu_ns -= books->before_ns;
    int64_t gained_ns = cpu_ns - job->model->processes[row].cpu_ns;
    if (gained_ns <= 0) return;
    PL_MODEL_EDIT(job->model, PL_PROCESSES, processes, row)->cpu_ns = cpu_ns;
    job->usage.cpu_ns += gained_ns;
}

void pl_usage_poll(struct pl_job *job, int64_t now_ns) {
    struct pl_usage_books *usage = &job->usage;
    if (now_ns - usage->polled_ns < SHORTEST_POLL_NS) return;
    PL_EACH (tracee, job->tracees) {
        clockid_t clock =
            (*tracee)->stage == PL_RUNNING ? usage->processes[(*tracee)->process].clock : 0;
        if (clock) note_clock(job, (*tracee)->process, pl_clock_ns(clock));
    }
    usage->cores_per_thousand =
        (usage->cpu_ns - usage->polled_cpu_ns) * 1000 / (now_ns - usage->polled_ns);
    usage->polled_cpu_ns = usage->cpu_ns;
    usage->polled_ns = now_ns;
}

static uint32_t charge(struct pl_job *job, uint32_t account, uint32_t stack, enum pl_usage usage,
                       int64_t amount) {
    uint32_t holding = pl_ledger_holding(job->model, account, stack);
    pl_ledger_use(job->model, holding, usage, (uint64_t)pl_higher(amount, 0));
    return holding;
}

static void note_work(struct pl_job *job, uint32_t stack) {
    struct pl_model *model = job->model;
    if (model->frames[pl_site_of(model, stack)].flags & PL_FRAME_USER)
        PL_MODEL_EDIT(model, PL_RUNS, runs, 0)->worked_ns = job->now_ns;
}

void pl_usage_take_time(struct pl_job *job, const struct pl_tracee *tracee,
                        const struct pl_time_record *record) {
    static const enum pl_usage kinds[] = {[PL_TIME_PYTHON] = PL_PYTHON_NS,
                                          [PL_TIME_NATIVE] = PL_NATIVE_NS,
                                          [PL_TIME_SYSTEM] = PL_SYSTEM_NS};
    if (record->kind >= PL_COUNT(kinds) || record->cpu_ns <= 0) return;
    uint32_t stack = pl_names_sampled_stack(&job->names, record);
    uint32_t holding = charge(job, tracee->account, stack, kinds[record->kind], record->cpu_ns);
    pl_ledger_use(
        job->model, holding, PL_CORE_NS,
        pl_scale((uint64_t)record->cpu_ns, (uint64_t)job->usage.cores_per_thousand, 1000));
    job->usage.processes[tracee->process].charged_ns += record->cpu_ns;
    note_work(job, stack);
}

void pl_usage_take_copy(struct pl_job *job, const struct pl_tracee *tracee,
                        const struct pl_copy_record *record) {
    charge(job, tracee->account, pl_names_stack(&job->names, record->stack), PL_COPIED_BYTES,
           (int64_t)record->bytes);
}

// Zeroed if there is none.
static struct pl_open_wait take_open_wait(struct pl_usage_books *usage, uint64_t key) {
    uint32_t position = pl_map_take(&usage->wait_index, key);
    if (position == PL_ABSENT) return (struct pl_open_wait){0};
    struct pl_open_wait wait = usage->waits[position];
    arrdelswap(usage->waits, position);
    if (position < arrlenu(usage->waits))
        pl_map_put(&usage->wait_index, usage->waits[position].key, position);
    return wait;
}

void pl_usage_take_waiting(struct pl_job *job, const struct pl_tracee *tracee,
                           const struct pl_wait_record *record) {
    struct pl_open_wait wait = {pl_mix(tracee->id, record->thread), tracee->id,
                                pl_names_stack(&job->names, record->stack), job->now_ns};
    take_open_wait(&job->usage, wait.key);
    pl_map_put(&job->usage.wait_index, wait.key, (uint32_t)arrlen(job->usage.waits));
    arrput(job->usage.waits, wait);
}

void pl_usage_take_waited(struct pl_job *job, const struct pl_tracee *tracee,
                          const struct pl_wait_record *record) {
    struct pl_open_wait open = take_open_wait(&job->usage, pl_mix(tracee->id, record->thread));
    uint32_t stack = pl_names_stack(&job->names, record->stack);
    if (record->wait_ns == PL_NONE && open.tracee)
        charge(job, tracee->account, open.stack, PL_WAIT_NS, job->now_ns - open.start_ns);
    if (record->wait_ns <= 0) return;
    charge(job, tracee->account, stack, PL_WAIT_NS, record->wait_ns);
    note_work(job, stack);
}

void pl_usage_end_waits(struct pl_job *job, const struct pl_tracee *tracee) {
    int64_t end_ns = tracee->stage == PL_DYING ? tracee->stage_ns : job->now_ns;
    for (size_t i = arrlenu(job->usage.waits); i--;) {
        if (job->usage.waits[i].tracee != tracee->id) continue;
        struct pl_open_wait wait = take_open_wait(&job->usage, job->usage.waits[i].key);
        charge(job, tracee->account, wait.stack, PL_WAIT_NS, end_ns - wait.start_ns);
    }
}

static void charge_up_to(struct pl_job *job, uint32_t row, int64_t cpu_ns, const char *label,
                         enum pl_usage kind) {
    struct pl_model *model = job->model;
    struct pl_cpu_books *books = &job->usage.processes[row];
    if (cpu_ns <= books->charged_ns) return;
    charge(job,
           model->accounts[books->account].folded ? pl_roster_common_account(job) : books->account,
           pl_model_label(model, 0, pl_model_text(model, label)), kind, cpu_ns - books->charged_ns);
    books->charged_ns = cpu_ns;
}

void pl_usage_note_exit(struct pl_job *job, uint32_t row, int64_t cpu_ns) {
    note_clock(job, row, cpu_ns);
    job->usage.processes[row].exit_ns = cpu_ns - job->usage.processes[row].before_ns;
}

void pl_usage_settle(struct pl_job *job, uint32_t row) {
    struct pl_cpu_books *all = job->usage.processes, *books = &all[row];
    int64_t cpu_ns = job->model->processes[row].cpu_ns;
    charge_up_to(job, row, books->exit_ns ? pl_lower(books->exit_ns, cpu_ns) : cpu_ns,
                 "[not sampled]", PL_NATIVE_NS);
    charge_up_to(job, row, cpu_ns, "[process exit]", PL_SYSTEM_NS);
    for (const struct pl_cpu_books *child = books;
         child->parent && all[child->parent].serial < child->serial; child = &all[child->parent])
        all[child->parent].descendants_ns += cpu_ns - books->settled_ns;
    books->settled_ns = cpu_ns;
}

void pl_usage_note_reaped(struct pl_job *job, int pid, int64_t cpu_ns) {
    uint32_t row = pl_map_get(&job->process_by_pid, (uint64_t)pid);
    if (row == PL_ABSENT) return;
    note_clock(job, row, cpu_ns - job->usage.processes[row].descendants_ns);
    pl_usage_settle(job, row);
}
