#include "record/membership.h"

#include <stdio.h>
#include <unistd.h>

#include "base/decimal.h"
#include "record/job.h"

// Slurm numbers its own steps, such as an interactive shell, from here up.
#define FIRST_SPECIAL_STEP 0xfffffff0

// PL_NONE unless it is a whole number below `bound`.
static int64_t number_of(const struct pl_variables *variables, const char *name, uint64_t bound) {
    const char *value = pl_variables_get(variables, name);
    char *end;
    uint64_t number = strtoull(value, &end, 10);
    return pl_is_digit(*value) && !*end && number < bound ? (int64_t)number : PL_NONE;
}

// A batch script has SLURM_PROCID too, though it is no rank.
static bool is_slurm_task(const struct pl_variables *variables) {
    return number_of(variables, "SLURM_STEP_ID", FIRST_SPECIAL_STEP) != PL_NONE;
}

static void find_rank(const struct pl_variables *variables, struct pl_membership *membership) {
    static const struct {
        enum pl_launcher launcher;
        const char *rank, *size;
    } schemes[] = {{PL_BARE_RANK, "RANK", "WORLD_SIZE"},
                   {PL_OPEN_MPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                   {PL_PMI, "PMI_RANK", "PMI_SIZE"},
                   {PL_SLURM, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                   {PL_PMI, "PMIX_RANK", "PMI_SIZE"}};
    for (size_t i = 0; i < PL_COUNT(schemes) && !membership->launcher; i++) {
        int64_t rank = number_of(variables, schemes[i].rank, PL_MOST_RANKS),
                size = number_of(variables, schemes[i].size, PL_MOST_RANKS + 1);
        if (rank == PL_NONE || (schemes[i].launcher == PL_SLURM && !is_slurm_task(variables)) ||
            (schemes[i].launcher == PL_BARE_RANK && size == PL_NONE)) // RANK alone may be anything.
            continue;
        membership->launcher = schemes[i].launcher;
        membership->rank = (uint32_t)rank;
        membership->world_size = size > rank ? (uint32_t)size : 0;
    }
    if (membership->launcher == PL_BARE_RANK && *pl_variables_get(variables, "TORCHELASTIC_RUN_ID"))
        membership->launcher = PL_TORCHRUN;
}

static void add_to_job(struct pl_membership *membership, const char *kind, const char *name,
                       const char *separator, const char *detail) {
    size_t used = strlen(membership->job);
    if (*name)
        snprintf(membership->job + used, sizeof membership->job - used, "%s%s %s%s%s",
                 used ? ", " : "", kind, name, *detail ? separator : "", detail);
}

// A rank that sets RANK and MASTER_ADDR for itself keeps the name that its launcher gave the job,
// since another rank may have died before it got that far.
static void name_job(const struct pl_variables *variables, struct pl_membership *membership) {
    const char *run = pl_variables_get(variables, "TORCHELASTIC_RUN_ID"),
               *space = pl_variables_get(variables, "PMIX_NAMESPACE");
    bool is_torchrun = membership->launcher == PL_TORCHRUN;
    // The nodes of an inner launcher may each be a step of their own.
    bool has_step = is_slurm_task(variables) && !is_torchrun && !*space;
    add_to_job(membership, "slurm", pl_variables_get(variables, "SLURM_JOB_ID"), ".",
               has_step ? pl_variables_get(variables, "SLURM_STEP_ID") : "");
    // torchrun's count of restarts is no use here: each node's agent keeps its own.
    if (number_of(variables, "SLURM_RESTART_COUNT", UINT32_MAX) > 0)
        add_to_job(membership, "restart", pl_variables_get(variables, "SLURM_RESTART_COUNT"), "",
                   "");
    add_to_job(membership, "ray", pl_variables_get(variables, "RAY_JOB_ID"), "", "");
    if (!is_torchrun) add_to_job(membership, "mpi", space, "", "");
    if (is_torchrun && strcmp(run, "none") != 0) add_to_job(membership, "torchrun", run, "", "");
    else if (is_torchrun || (!*membership->job && membership->launcher == PL_BARE_RANK &&
                             !*pl_variables_get(variables, "PMI_RANK")))
        add_to_job(membership, "master", pl_variables_get(variables, "MASTER_ADDR"), ":",
                   pl_variables_get(variables, "MASTER_PORT"));
}

struct pl_membership pl_membership_parse(const struct pl_variables *variables) {
    struct pl_membership membership = {0};
    find_rank(variables, &membership);
    name_job(variables, &membership);
    // Outside a task it may be a copy of the batch script's, which ran on another host.
    if (is_slurm_task(variables))
        snprintf(membership.host, sizeof membership.host, "%s",
                 pl_variables_get(variables, "SLURMD_NODENAME"));
    return membership;
}

struct pl_membership pl_membership_own(void) {
    struct pl_variables variables = {0};
    pl_variables_read(&variables, environ);
    return pl_membership_parse(&variables);
}

static const struct pl_process *parent_of(const struct pl_job *job, uint32_t process) {
    uint32_t row = pl_map_get(&job->process_by_pid, job->model->processes[process].parent_pid);
    return &job->model->processes[row == PL_ABSENT ? 0 : row];
}

static void place(struct pl_job *job, uint32_t row, enum pl_role role, uint32_t rank) {
    struct pl_process *process = PL_MODEL_EDIT(job->model, PL_PROCESSES, processes, row);
    process->role = role;
    process->rank = rank;
}

void pl_membership_inherit(struct pl_job *job, uint32_t process) {
    const struct pl_process *parent = parent_of(job, process);
    if (process == PL_ROOT_PROCESS) pl_membership_note(job, process, pl_membership_own());
    else if (parent->role) place(job, process, PL_HELPS_RANK, parent->rank);
}

// As when a task of Slurm copies SLURM_PROCID to RANK.
static bool repeats_outer_launcher(const struct pl_model *model, uint32_t process,
                                   const struct pl_membership *membership) {
    return membership->launcher == PL_BARE_RANK && model->processes[process].role &&
           model->processes[process].rank == membership->rank &&
           model->runs->world_size == membership->world_size;
}

void pl_membership_note(struct pl_job *job, uint32_t process, struct pl_membership membership) {
    struct pl_model *model = job->model;
    if (membership.launcher < job->launcher) return;
    if (membership.launcher > job->launcher &&
        !repeats_outer_launcher(model, process, &membership)) {
        // What seemed to be ranks were only the launchers of their nodes.
        for (uint32_t row = PL_ROOT_PROCESS; row < arrlenu(model->processes); row++)
            if (model->processes[row].role) place(job, row, PL_NO_RANK, 0);
        job->launcher = membership.launcher;
    }
    struct pl_run *run = PL_MODEL_EDIT(model, PL_RUNS, runs, 0);
    if (*membership.job) run->job = pl_model_text(model, membership.job);
    if (*membership.host && process == PL_ROOT_PROCESS)
        run->host = pl_model_text(model, membership.host);
    if (!membership.launcher) return;
    run->world_size = membership.world_size;
    const struct pl_process *parent = parent_of(job, process);
    bool is_inherited = parent->role && parent->rank == membership.rank;
    place(job, process, is_inherited ? PL_HELPS_RANK : PL_IS_RANK, membership.rank);
}
