#include "record/tracees.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "record/exceptions.h"
#include "record/family.h"
#include "record/levels.h"
#include "record/procfs.h"
#include "record/space.h"

#define GREETING_WAIT_NS (200 * PL_MS)
#define DYING_NS (60 * PL_MS)
#define RELEASE_WAIT_NS PL_SECOND
#define BIRTH_WAIT_NS (5 * PL_SECOND)
#define STATUS_WAIT_NS (2 * PL_SECOND)

static const char *const unfollowed_reasons[] = {
    [PL_PROGRAM_DYNAMIC] = "the agent was not loaded into it, or could not reach the recorder",
    [PL_PROGRAM_STATIC] = "it is statically linked, so the agent cannot be loaded into it",
    [PL_PROGRAM_PRIVILEGED] = "it is set-user-ID, so the loader ignores the agent",
    [PL_PROGRAM_FOREIGN] = "it is built for another machine type or C library",
    [PL_PROGRAM_OUT_OF_REACH] = "it cannot read the agent's file",
    [PL_PROGRAM_CRAMPED] = "its limit on address space or data leaves no room for the agent",
};

static struct pl_process *edit_process(struct pl_job *job, uint32_t row) {
    return PL_MODEL_EDIT(job->model, PL_PROCESSES, processes, row);
}

struct pl_tracee *pl_tracee_find(const struct pl_job *job, int pid) {
    for (size_t i = arrlenu(job->tracees); i--;)
        if (job->tracees[i]->pid == pid) return job->tracees[i];
    return NULL;
}

struct pl_tracee *pl_tracee_by_id(const struct pl_job *job, uint64_t id) {
    PL_EACH (tracee, job->tracees) {
        if ((*tracee)->id == id) return *tracee;
    }
    return NULL;
}

static void set_stage(const struct pl_job *job, struct pl_tracee *tracee, enum pl_stage stage) {
    tracee->stage = stage;
    tracee->stage_ns = job->now_ns;
}

static struct pl_tracee *create(struct pl_job *job) {
    struct pl_tracee *tracee = pl_zalloc(1, sizeof *tracee);
    tracee->id = ++job->serial;
    tracee->statm_fd = tracee->pidfd = -1;
    set_stage(job, tracee, PL_UNBORN);
    arrput(job->tracees, tracee);
    return tracee;
}

static void empty(struct pl_job *job, struct pl_tracee *tracee) {
    pl_usage_end_waits(job, tracee);
    pl_space_clear(job, tracee);
    pl_gpus_leave(job, tracee);
    struct pl_family *family = tracee->family;
    PL_AUTO_ARRAY struct pl_tracee **relatives = NULL;
    if (family) PL_APPEND(relatives, family->members, arrlenu(family->members));
    pl_family_leave(job, tracee);
    PL_EACH (relative, relatives) {
        if (*relative != tracee && (*relative)->stage == PL_RUNNING)
            pl_levels_settle(job, *relative);
    }
}

static void destroy(struct pl_job *job, struct pl_tracee *tracee) {
    empty(job, tracee);
    pl_fd_drop(&tracee->statm_fd);
    pl_fd_drop(&tracee->pidfd);
    size_t position = 0;
    while (job->tracees[position] != tracee) position++;
    arrdel(job->tracees, position);
    free(tracee);
}

// Carries on the books of `earlier`, the same process before an exec, if there is one.
static void begin(struct pl_job *job, struct pl_tracee *tracee, int pid, int parent_pid,
                  const struct pl_tracee *earlier) {
    tracee->pid = tracee->proc_id = pid;
    tracee->process = earlier ? earlier->process : pl_roster_add(job, pid, parent_pid);
    tracee->account = pl_roster_account(job, tracee->process);
    tracee->statm_fd = pl_proc_open(pid, "statm");
    tracee->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    set_stage(job, tracee, PL_RUNNING);
}

// The program that it started has not greeted, and is not going to.
static void give_up_on_greeting(struct pl_job *job, struct pl_tracee *tracee) {
    pl_roster_set_command(job, tracee->process, tracee->exec.command);
    edit_process(job, tracee->process)->unfollowed_because =
        pl_model_text(job->model, unfollowed_reasons[tracee->exec.kind]);
    tracee->exec.pending = tracee->followed = tracee->surveyed = false;
    tracee->survey = (struct pl_survey){0};
    tracee->agent = (struct pl_range){0};
    tracee->discount_bytes = tracee->ring_bytes = tracee->known_per_million = 0;
    empty(job, tracee);
}

static bool ended_lately(const struct pl_job *job, int pid) {
    uint32_t row = pl_map_get(&job->process_by_pid, (uint64_t)pid);
    return row != PL_ABSENT && job->now_ns - job->model->processes[row].ended_ns < STATUS_WAIT_NS;
}

void pl_tracee_expect(struct pl_job *job, int pid, int parent_pid, const char *command,
                      enum pl_program_kind kind) {
    struct pl_tracee *tracee = pl_tracee_find(job, pid);
    // posix_spawn reports a child afterwards, when it may have greeted or even ended.
    if (pid != parent_pid &&
        (tracee ? tracee->followed || tracee->stage != PL_RUNNING : ended_lately(job, pid)))
        return;
    if (!tracee) begin(job, tracee = create(job), pid, parent_pid, NULL);
    tracee->exec.pending = true;
    tracee->exec.time_ns = job->now_ns;
    snprintf(tracee->exec.command, sizeof tracee->exec.command, "%s", command);
    tracee->exec.kind = kind < PL_COUNT(unfollowed_reasons) ? kind : PL_PROGRAM_DYNAMIC;
    if (!tracee->followed) pl_roster_set_command(job, tracee->process, tracee->exec.command);
}

void pl_tracee_note_silent_exec(struct pl_job *job, struct pl_tracee *tracee) {
    char command[PL_COMMAND_BYTES];
    pl_proc_command(tracee->proc_id, command);
    PL_AUTO_FREE char *program = pl_format("/proc/%d/exe", tracee->proc_id);
    pl_tracee_expect(job, tracee->pid, tracee->pid, command,
                     pl_program_classify(program, false, "/"));
}

void pl_tracee_adopt(struct pl_job *job, int pid, struct pl_tracee *parent, bool forked_only) {
    struct pl_tracee *tracee = create(job);
    begin(job, tracee, pid, parent->pid, NULL);
    pl_tracee_note_silent_exec(job, tracee);
    give_up_on_greeting(job, tracee);
    if (!forked_only) return;
    pl_proc_level(tracee->statm_fd, &tracee->level);
    pl_family_join(job, parent, tracee);
    pl_family_note_birth(job, tracee);
}

void pl_tracee_note_fork(struct pl_job *job, struct pl_tracee *parent, uint64_t token) {
    struct pl_tracee *child = create(job);
    child->fork_token = token;
    child->forked_by = parent->pid;
    child->known_per_million = parent->known_per_million;
    pl_family_join(job, parent, child);
    pl_space_inherit(job, child, parent);
}

static struct pl_tracee *find_unborn(const struct pl_job *job, uint64_t token) {
    PL_EACH (tracee, job->tracees) {
        if ((*tracee)->stage == PL_UNBORN && (*tracee)->fork_token == token) return *tracee;
    }
    return NULL;
}

struct pl_tracee *pl_tracee_greet(struct pl_job *job, int pid, const struct pl_greeting *greeting) {
    struct pl_tracee *earlier = pl_tracee_find(job, pid);
    struct pl_tracee *tracee = greeting->forked ? find_unborn(job, greeting->fork_token) : NULL;
    if (!tracee) tracee = create(job);
    tracee->own_pid = greeting->pid;
    int parent_pid = tracee->forked_by;
    if (!parent_pid && greeting->pid == pid) parent_pid = greeting->parent;
    if (earlier && earlier->stage != PL_ENDED) empty(job, earlier);
    begin(job, tracee, pid, parent_pid, earlier && earlier->stage != PL_ENDED ? earlier : NULL);
    if (earlier) destroy(job, earlier);

    struct pl_tracee *parent = pl_tracee_find(job, parent_pid);
    if (greeting->forked && !tracee->family && parent && parent->stage == PL_RUNNING)
        pl_family_join(job, parent, tracee);
    tracee->followed = true;
    tracee->agent = (struct pl_range){greeting->agent_start, greeting->agent_end};
    tracee->level = greeting->level;
    pl_roster_set_command(job, tracee->process, greeting->command);
    edit_process(job, tracee->process)->unfollowed_because = 0;
    if (job->is_attended && tracee->process == PL_ROOT_PROCESS &&
        !job->model->runs->held_before_bytes) {
        PL_MODEL_EDIT(job->model, PL_RUNS, runs, 0)->held_before_bytes =
            greeting->level.anonymous_bytes;
        pl_usage_start_at(job, tracee->process, greeting->cpu_ns);
    }
    pl_space_charge_newborn(job, tracee);
    pl_family_note_birth(job, tracee);
    pl_levels_update(job, tracee, greeting->level);
    return tracee;
}

static void end(struct pl_job *job, struct pl_tracee *tracee) {
    if (tracee->stage == PL_ENDED) return;
    if (tracee->exec.pending) give_up_on_greeting(job, tracee);
    int64_t ended_ns = tracee->stage == PL_DYING ? tracee->stage_ns : job->now_ns;
    edit_process(job, tracee->process)->ended_ns = ended_ns;
    pl_usage_settle(job, tracee->process);
    pl_exception_mark_end(job, tracee);
    empty(job, tracee);
    set_stage(job, tracee, PL_ENDED);
    pl_levels_settle(job, tracee);
}

// A recorder that is paging can notice a death many seconds after the kill, so what counts is when
// the process was last seen alive.
static bool claim_kill(struct pl_job *job, const struct pl_process *process,
                       const struct pl_tracee *tracee, uint64_t resident_bytes) {
    int loser;
    struct pl_kill death = {tracee && tracee->polled_ns ? tracee->polled_ns : process->ended_ns,
                            (int)process->pid, resident_bytes};
    bool is_claimed = pl_limits_claim_kill(&job->limits, death, job->now_ns, &loser);
    uint32_t row = loser ? pl_map_get(&job->process_by_pid, (uint64_t)loser) : PL_ABSENT;
    if (row != PL_ABSENT && job->model->processes[row].outcome.kind == PL_OOM_KILLED)
        edit_process(job, row)->outcome.kind = PL_SIGNALED;
    return is_claimed;
}

static void set_outcome(struct pl_job *job, uint32_t row, int wait_status,
                        const struct pl_tracee *tracee) {
    struct pl_process *process = edit_process(job, row);
    if (WIFEXITED(wait_status))
        process->outcome = (struct pl_outcome){PL_EXITED, (uint32_t)WEXITSTATUS(wait_status)};
    else if (process->outcome.kind != PL_OOM_KILLED) {
        uint64_t bytes = tracee ? tracee->level.anonymous_bytes + tracee->level.file_bytes : 0;
        bool by_kernel =
            WTERMSIG(wait_status) == SIGKILL && claim_kill(job, process, tracee, bytes);
        process->outcome = (struct pl_outcome){by_kernel ? PL_OOM_KILLED : PL_SIGNALED,
                                               (uint32_t)WTERMSIG(wait_status)};
    }
}

void pl_tracee_note_exit(struct pl_job *job, int pid, int wait_status) {
    struct pl_tracee *tracee = pl_tracee_find(job, pid);
    if (!tracee) return;
    // A child of vfork that exits has run no program of its own.
    tracee->exec.pending = false;
    end(job, tracee);
    if (!tracee->status_known) set_outcome(job, tracee->process, wait_status, tracee);
}

// A killed process may have grown since it was last polled. The kernel's high-water mark shows how
// far, but it can also be a child's, so only as much is believed as the blocks can account for.
static bool take_last_growth(struct pl_job *job, struct pl_tracee *tracee, uint64_t highest_bytes) {
    if (tracee->stage == PL_ENDED || highest_bytes <= tracee->highest_resident_bytes) return false;
    const uint64_t *unmeasured = job->model->accounts[tracee->account].sum.unmeasured;
    uint64_t possible_bytes = pl_tracee_placed_bytes(job, tracee) + unmeasured[PL_FRESH] +
                              unmeasured[PL_FILLING] + tracee->loose_bytes +
                              tracee->survey.static_bytes + tracee->survey.stack_bytes;
    struct pl_level level = tracee->level;
    uint64_t growth_bytes = pl_excess(highest_bytes, level.anonymous_bytes + level.file_bytes);
    level.anonymous_bytes +=
        pl_min(growth_bytes, pl_excess(possible_bytes, pl_levels_private_bytes(job, tracee)));
    pl_levels_update(job, tracee, level);
    pl_levels_observe(job);
    return true;
}

void pl_tracee_note_status(struct pl_job *job, int pid, int parent_pid, int wait_status,
                           uint64_t highest_resident_bytes) {
    struct pl_tracee *tracee = pl_tracee_find(job, pid);
    uint32_t row = pl_map_get(&job->process_by_pid, (uint64_t)pid);
    bool grew = false, is_stranger = !tracee && row == PL_ABSENT;
    if (tracee) {
        grew = WIFSIGNALED(wait_status) && tracee->followed &&
               take_last_growth(job, tracee, highest_resident_bytes);
        end(job, tracee);
        tracee->status_known = true;
    } else if (is_stranger) {
        row = pl_roster_add(job, pid, parent_pid);
        struct pl_process *process = edit_process(job, row);
        process->ended_ns = job->now_ns;
        process->unfollowed_because =
            pl_model_text(job->model, unfollowed_reasons[PL_PROGRAM_DYNAMIC]);
    }
    set_outcome(job, tracee ? tracee->process : row, wait_status, tracee);
    if (is_stranger) pl_roster_retire(job, row);
    // Its end must not come before its peak. Only now, since the kernel's kill was matched to the
    // moment that it vanished, and a large process takes seconds from then until it is reaped.
    if (grew) edit_process(job, tracee->process)->ended_ns = job->now_ns;
}

// /proc shows no memory for a process whose main thread has exited while others run on.
static bool switch_to_live_thread(struct pl_tracee *tracee, struct pl_level *level) {
    PL_AUTO_ARRAY int *threads = pl_proc_list(tracee->pid, "task");
    PL_EACH (thread, threads) {
        pl_fd_drop(&tracee->statm_fd);
        tracee->proc_id = *thread;
        tracee->statm_fd = pl_proc_open(*thread, "statm");
        if (pl_proc_level(tracee->statm_fd, level)) return true;
    }
    return false;
}

enum pl_reading pl_tracee_read_level(struct pl_tracee *tracee, struct pl_level *level) {
    if (tracee->stage != PL_RUNNING) return PL_READING_NONE;
    if (pl_proc_level(tracee->statm_fd, level)) return PL_READING_TAKEN;
    if (tracee->statm_fd >= 0 && errno != ESRCH) return PL_READING_FAILED;
    if (switch_to_live_thread(tracee, level)) return PL_READING_TAKEN;
    // /proc may hide a process that is alive, or we may have run out of descriptors.
    return tracee->statm_fd < 0 && !kill(tracee->pid, 0) ? PL_READING_NONE : PL_READING_GONE;
}

// After vfork and until its exec, a child shows its parent's memory as its own.
static bool is_starting(struct pl_job *job, struct pl_tracee *tracee) {
    if (!tracee->exec.pending) return false;
    bool may_greet = tracee->exec.kind == PL_PROGRAM_DYNAMIC;
    struct pl_proc_status status;
    if (job->now_ns - tracee->exec.time_ns < (may_greet ? GREETING_WAIT_NS : 5 * PL_MS) ||
        (pl_proc_status(tracee->pid, &status) && status.forked_only))
        return true;
    give_up_on_greeting(job, tracee);
    return false;
}

void pl_tracee_take_poll(struct pl_job *job, struct pl_tracee *tracee, struct pl_level level) {
    if (tracee->stage != PL_RUNNING || is_starting(job, tracee)) return;
    if (tracee->releasing_since_ns && job->now_ns - tracee->releasing_since_ns < RELEASE_WAIT_NS)
        return;
    pl_levels_update(job, tracee, level);
    tracee->polled_ns = job->now_ns;
    // Its cgroup matters only as it grows toward a limit.
    if (level.anonymous_bytes < 2 * tracee->cgroup_checked_bytes + 8 * PL_MIB) return;
    tracee->cgroup_checked_bytes = level.anonymous_bytes;
    pl_limits_follow(&job->limits, tracee->pid, tracee->process == PL_ROOT_PROCESS, job->now_ns);
}

void pl_tracee_note_gone(struct pl_job *job, struct pl_tracee *tracee) {
    if (tracee->stage == PL_RUNNING) set_stage(job, tracee, PL_DYING);
}

static void ask_kernel_for_status(struct pl_job *job, struct pl_tracee *tracee) {
    struct pl_proc_status status;
    if (pl_pidfd_wait_status(tracee->pidfd, &status.wait_status) ||
        (tracee->statm_fd >= 0 && pl_proc_status(tracee->pid, &status) && status.zombie &&
         status.threads <= 1))
        pl_tracee_note_status(job, tracee->pid, 0, status.wait_status, 0);
}

// An orphan is reaped where nobody sees its status. If it also left no word of an exit, it gets a
// kill that no other process accounts for.
static void give_up_on_status(struct pl_job *job, const struct pl_tracee *tracee) {
    const struct pl_process *process = &job->model->processes[tracee->process];
    if (tracee->stage != PL_ENDED || !tracee->followed ||
        process->outcome.kind != PL_OUTCOME_UNKNOWN)
        return;
    if (claim_kill(job, process, tracee, 0)) // The weakest claim.
        edit_process(job, tracee->process)->outcome = (struct pl_outcome){PL_OOM_KILLED, SIGKILL};
}

// Returns whether there is nothing more to learn about it.
static bool follow_up(struct pl_job *job, struct pl_tracee *tracee) {
    int64_t waited_ns = job->now_ns - tracee->stage_ns;
    if (tracee->stage == PL_UNBORN) return waited_ns > BIRTH_WAIT_NS; // The fork failed.
    // The status of the root comes from the launcher, and ends the recording.
    if (tracee->stage == PL_DYING && waited_ns > DYING_NS &&
        (tracee->process != PL_ROOT_PROCESS || job->orphaned))
        end(job, tracee);
    if (tracee->stage != PL_ENDED) return false;
    if (!tracee->status_known) ask_kernel_for_status(job, tracee);
    return tracee->status_known || (waited_ns > STATUS_WAIT_NS && kill(tracee->pid, 0));
}

void pl_tracees_tidy(struct pl_job *job) {
    for (size_t i = arrlenu(job->tracees); i--;) {
        struct pl_tracee *tracee = job->tracees[i];
        if (!follow_up(job, tracee)) continue;
        give_up_on_status(job, tracee);
        if (tracee->stage == PL_ENDED) pl_roster_retire(job, tracee->process);
        destroy(job, tracee);
    }
}

void pl_tracees_abandon(struct pl_job *job) {
    PL_EACH (member, job->tracees) {
        struct pl_tracee *tracee = *member;
        // One that greeted in the last drain has never been polled.
        if (!tracee->polled_ns &&
            pl_tracee_read_level(tracee, &(struct pl_level){0}) == PL_READING_GONE)
            pl_tracee_note_gone(job, tracee);
        if (tracee->stage == PL_DYING) end(job, tracee);
        if (tracee->stage == PL_ENDED && !tracee->status_known) ask_kernel_for_status(job, tracee);
        if (tracee->stage != PL_RUNNING) continue;
        if (tracee->exec.pending) give_up_on_greeting(job, tracee);
        pl_usage_settle(job, tracee->process);
        pl_exception_mark_end(job, tracee);
    }
    PL_EACH (member, job->tracees) give_up_on_status(job, *member);
    while (arrlen(job->tracees)) destroy(job, arrlast(job->tracees));
    arrfree(job->tracees);
}
