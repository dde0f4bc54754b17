#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/writer.h"
#include "record/discovery.h"
#include "record/levels.h"
#include "record/planner.h"
#include "record/procfs.h"
#include "record/results.h"
#include "record/signal_set.h"
#include "record/space.h"
#include "record/streams.h"
#include "record/tracees.h"
#include "record/worker.h"

#define TICK_NS (20 * PL_MS)
#define CALM_TICK_NS (40 * PL_MS)
#define CALM_AFTER_NS (200 * PL_MS)
#define QUICK_TICK_NS (8 * PL_MS)
#define SAVE_INTERVAL_NS (75 * PL_MS) // With the tick that follows, under 100 ms.
#define LIMITS_INTERVAL_NS (5 * PL_SECOND)
#define PATTERNS_INTERVAL_NS (5 * PL_SECOND)
#define NOTABLE_STOP_NS (100 * PL_MS)
#define NOTABLE_STALL_NS (5 * PL_SECOND)
#define DEATH_WAIT_NS (2 * PL_SECOND)
#define LONGEST_YIELD_NS (8 * PL_SECOND)
#define KILLS_INTERVAL_NS (500 * PL_MS)

struct poll {
    uint64_t tracee;
    enum pl_reading reading;
    struct pl_level level;
};

struct recorder {
    const struct pl_recording *recording;
    struct pl_job job;
    struct pl_streams streams;
    struct pl_discovery discovery;
    struct pl_planner planner;
    struct pl_worker *inspector;
    struct pl_budget save_budget, rescue_budget;
    struct poll *polls;
    int own_statm_fd;
    int64_t saved_ns, patterns_ns, limits_ns, kills_ns, polling_cost_ns;
    uint64_t last_held_bytes, saved_bytes;
    int64_t stirred_ns, yield_ns;
    long major_faults;
    int64_t let_go_ns; // When the launcher vanished; 0 until then.
};

static int64_t elapsed_ns(const struct recorder *recorder) {
    return pl_now_ns() - recorder->job.start_ns;
}

static void describe_run(struct pl_model *model, const char *command, int64_t start_ns) {
    struct pl_run run = {.started_unix_ns = pl_clock_ns(CLOCK_REALTIME) - (pl_now_ns() - start_ns),
                         .has_times = true};
    pl_run_describe(model, &run, command);
    (void)PL_MODEL_ADD(model, PL_RUNS, runs, run);
}

static void init(struct recorder *recorder, const struct pl_recording *recording) {
    *recorder =
        (struct recorder){.recording = recording,
                          .job = {.model = pl_model_create(), .start_ns = recording->start_ns},
                          .streams = {.listener = recording->listener, .secret = recording->secret},
                          .discovery = {.budget = {1000, 3 * PL_MS, 0}, .next_ns = 50 * PL_MS},
                          .inspector = pl_worker_create(pl_inspection_run),
                          .save_budget = {25, 0, 0},
                          .rescue_budget = {100, 2 * PL_SECOND, 0},
                          .own_statm_fd = pl_proc_open(getpid(), "statm")};
    struct pl_job *job = &recorder->job;
    job->writer = pl_capture_writer_create(recording->capture_fd);
    job->moments_budget = (struct pl_budget){100, 100 * PL_MS, 0};
    char command[PL_COMMAND_BYTES];
    pl_command_format(recording->command, command);
    job->is_attended = job->orphaned = recording->attended_name;
    if (job->is_attended) recorder->discovery.bystanders = pl_proc_children(recording->pid);
    describe_run(job->model, job->is_attended ? recording->attended_name : command, job->start_ns);
    job->device = pl_ledger_add_device(job->model, "cpu");
    pl_names_init(&job->names, job->model);
    job->names.sources.selection = recording->selection;
    pl_limits_init(&job->limits, recording->cgroup);
    pl_shared_init(&job->shared);
    pl_planner_init(&recorder->planner);
    pl_tracee_expect(job, recording->pid, getppid(), command, recording->kind);
    if (recorder->own_statm_fd < 0)
        pl_model_notice(job->model, "/proc cannot be read, so resident memory is unknown");
}

static void deinit(struct recorder *recorder) {
    struct pl_job *job = &recorder->job;
    pl_streams_deinit(&recorder->streams);
    pl_worker_destroy(recorder->inspector);
    pl_capture_writer_destroy(job->writer);
    pl_fd_drop(&recorder->own_statm_fd);
    arrfree(recorder->polls);
    arrfree(recorder->discovery.strangers);
    arrfree(recorder->discovery.bystanders);
    pl_sizes_deinit(&job->sizes);
    pl_map_deinit(&job->pool_index);
    pl_roster_deinit(&job->roster);
    pl_shared_deinit(&job->shared);
    pl_usage_deinit(&job->usage);
    pl_gpus_deinit(&job->gpus);
    pl_limits_deinit(&job->limits);
    pl_names_deinit(&job->names);
    pl_map_deinit(&job->process_by_pid);
    pl_map_deinit(&job->refusal_index);
    pl_model_destroy(job->model);
}

// A reading is only of use beside the blocks that were live when it was taken. So the levels are
// read first, and entered once the records have caught up with that moment.
static int64_t read_levels(struct recorder *recorder) {
    int64_t start_ns = elapsed_ns(recorder), previous_ns = start_ns;
    bool prompt = true;
    PL_CLEAR(recorder->polls);
    PL_EACH (tracee, recorder->job.tracees) {
        struct poll poll = {.tracee = (*tracee)->id};
        poll.reading = pl_tracee_read_level(*tracee, &poll.level);
        int64_t now_ns = elapsed_ns(recorder);
        prompt &= now_ns - previous_ns < PL_MS; // Otherwise we were preempted.
        previous_ns = now_ns;
        if (prompt || poll.reading == PL_READING_GONE) arrput(recorder->polls, poll);
    }
    if (prompt) recorder->polling_cost_ns = previous_ns - start_ns;
    return start_ns;
}

static void enter_levels(struct recorder *recorder) {
    struct pl_job *job = &recorder->job;
    PL_EACH (poll, recorder->polls) {
        struct pl_tracee *tracee = pl_tracee_by_id(job, poll->tracee);
        if (tracee && poll->reading == PL_READING_TAKEN)
            pl_tracee_take_poll(job, tracee, poll->level);
        if (poll->reading == PL_READING_FAILED)
            pl_model_notice(job->model,
                            "/proc/PID/statm could not be read, so the peak may be too low");
        if (!tracee || poll->reading != PL_READING_GONE) continue;
        // It may have started another program first, whose greeting is not yet due.
        if (!tracee->exec.pending || job->now_ns - tracee->exec.time_ns > 2 * TICK_NS) {
            pl_streams_flush(&recorder->streams, job, tracee->pid);
            pl_tracee_note_gone(job, tracee);
        }
    }
}

// The signal is blocked, and so stays pending.
static bool was_continued(void) {
    sigset_t set = pl_signal_set_of(SIGCONT);
    return sigtimedwait(&set, NULL, &(struct timespec){0}) > 0;
}

// A job that was frozen along with us has used no time, and has hidden nothing.
static void note_absence(struct pl_job *job, int64_t absent_ns, int64_t job_cpu_ns) {
    if ((absent_ns > NOTABLE_STOP_NS && was_continued()) ||
        (absent_ns > NOTABLE_STALL_NS && job_cpu_ns > NOTABLE_STALL_NS / 10))
        pl_model_notice(job->model, "the recorder was stopped or held up for a while, so a peak in "
                                    "that time may be too low");
}

static void catch_up(struct recorder *recorder, bool wait_for_inspection) {
    struct pl_job *job = &recorder->job;
    int64_t cost_ns;
    struct pl_inspection *inspection =
        pl_worker_collect(recorder->inspector, wait_for_inspection, &cost_ns);
    int64_t now_ns = read_levels(recorder), absent_ns = now_ns - job->now_ns,
            earlier_cpu_ns = job->usage.cpu_ns;
    pl_usage_poll(job, now_ns);
    pl_streams_drain(&recorder->streams, job, now_ns);
    note_absence(job, absent_ns, job->usage.cpu_ns - earlier_cpu_ns);
    const struct pl_device *device = &job->model->devices[job->device];
    uint64_t before_bytes = device->held_bytes;
    if (inspection) pl_results_apply(job, inspection);
    uint64_t gained_bytes = pl_excess(device->held_bytes, before_bytes);
    PL_EACH (tracee, job->tracees) pl_space_age(job, *tracee);
    enter_levels(recorder);
    pl_shared_poll(job);
    if (inspection)
        pl_planner_account(&recorder->planner, job, inspection->kind, cost_ns, gained_bytes);
    pl_inspection_destroy(inspection);
}

static void check_limits(struct recorder *recorder) {
    struct pl_job *job = &recorder->job;
    struct rlimit limit;
    if (!prlimit(recorder->recording->pid, RLIMIT_AS, NULL, &limit))
        job->limits.address_limit_bytes = limit.rlim_cur;
    pl_limits_apply(&job->limits, job->model, job->device);
    struct pl_level own;
    if (pl_proc_level(recorder->own_statm_fd, &own)) job->recorder_bytes = own.anonymous_bytes;
    // Often at first, since jobs set their own limits as they start.
    recorder->limits_ns = job->now_ns + (job->now_ns < LIMITS_INTERVAL_NS ? job->now_ns + 50 * PL_MS
                                                                          : LIMITS_INTERVAL_NS);
}

static void save(struct recorder *recorder, struct pl_budget *budget) {
    struct pl_job *job = &recorder->job;
    int64_t start_ns = pl_thread_cpu_ns();
    PL_MODEL_EDIT(job->model, PL_RUNS, runs, 0)->duration_ns = job->now_ns;
    if (job->now_ns >= recorder->patterns_ns && job->sizes.rows) {
        pl_sizes_enter(&job->sizes, job->model);
        recorder->patterns_ns = job->now_ns + pl_lower(job->now_ns, PATTERNS_INTERVAL_NS);
    }
    struct pl_error *error = pl_capture_save(job->writer, job->model, job->now_ns);
    if (error) {
        PL_AUTO_FREE char *notice = pl_format("part of the history is missing: %s", error->message);
        pl_model_notice(job->model, notice);
        pl_error_destroy(error);
    }
    recorder->saved_ns = job->now_ns;
    recorder->saved_bytes = job->model->devices[job->device].held_bytes;
    pl_budget_spend(budget, job->now_ns, pl_thread_cpu_ns() - start_ns);
}

// The signal is blocked, and so stays pending. True the first time that it is seen.
static bool note_sigterm(struct pl_job *job) {
    sigset_t pending;
    if (job->model->runs->asked_to_end_ns || sigpending(&pending) ||
        !sigismember(&pending, SIGTERM))
        return false;
    PL_MODEL_EDIT(job->model, PL_RUNS, runs, 0)->asked_to_end_ns = job->now_ns;
    return true;
}

// The kernel may kill us with the job, and the last save must then show it near its limit.
static bool is_nearing_limit(const struct recorder *recorder) {
    const struct pl_job *job = &recorder->job;
    const struct pl_device *device = &job->model->devices[job->device];
    return device->held_bytes >= device->limit_bytes / 2 &&
           device->held_bytes >= recorder->saved_bytes + device->limit_bytes / 50 &&
           pl_budget_allows(&recorder->rescue_budget, job->now_ns, true);
}

static void tick(struct recorder *recorder) {
    struct pl_job *job = &recorder->job;
    catch_up(recorder, false);
    pl_tracees_tidy(job);
    pl_levels_observe(job);
    pl_gpus_tick(job);
    struct pl_inspection *inspection =
        pl_worker_idle(recorder->inspector) ? pl_planner_next(&recorder->planner, job) : NULL;
    if (inspection) pl_worker_submit(recorder->inspector, inspection);
    pl_discovery_tick(&recorder->discovery, job);
    pl_natives_tick(job->names.natives, job->now_ns, is_nearing_limit(recorder));
    if (job->now_ns >= recorder->limits_ns) check_limits(recorder);
    if (job->now_ns >= recorder->kills_ns) {
        pl_limits_poll_kills(&job->limits, job->now_ns);
        recorder->kills_ns = job->now_ns + KILLS_INTERVAL_NS;
    }
    // SIGKILL may follow at any moment, so nothing is worth putting off.
    if (note_sigterm(job) || (job->now_ns - recorder->saved_ns >= SAVE_INTERVAL_NS &&
                              (job->model->runs->asked_to_end_ns ||
                               pl_budget_allows(&recorder->save_budget, job->now_ns, false))))
        save(recorder, &recorder->save_budget);
    else if (is_nearing_limit(recorder)) save(recorder, &recorder->rescue_budget);
}

// Waking up is most of the recorder's cost while a job holds steady.
static bool is_calm(struct recorder *recorder) {
    const struct pl_job *job = &recorder->job;
    uint64_t bytes = job->model->devices[job->device].held_bytes,
             last_bytes = recorder->last_held_bytes;
    if (pl_max(bytes, last_bytes) - pl_min(bytes, last_bytes) > pl_max(bytes / 100, PL_MIB) ||
        job->shared.index.count || arrlen(job->model->devices) > 1 || arrlen(job->model->marks) ||
        arrlen(job->tracees) > 1)
        recorder->stirred_ns = job->now_ns;
    return job->now_ns - recorder->stirred_ns > CALM_AFTER_NS;
}

// At the limit, the kernel evicts our code to make room. While we keep reading it back, it sees
// progress and kills nothing, and the job hangs where it would have ended. So we keep still.
static bool must_yield(struct recorder *recorder, const struct pl_device *device) {
    struct rusage usage;
    if (device->held_bytes < device->limit_bytes / 4 * 3) return false;
    getrusage(RUSAGE_THREAD, &usage);
    bool is_paging = usage.ru_majflt > recorder->major_faults;
    recorder->major_faults = usage.ru_majflt;
    recorder->yield_ns =
        is_paging ? pl_lower(2 * recorder->yield_ns + TICK_NS, LONGEST_YIELD_NS) : 0;
    return is_paging;
}

static int64_t pause_ns(struct recorder *recorder) {
    enum { TIME_PER_POLLING_COST = 100 };
    const struct pl_device *device = &recorder->job.model->devices[recorder->job.device];
    bool climbing = device->held_bytes >= device->peak.bytes &&
                    device->held_bytes >
                        recorder->last_held_bytes + pl_max(device->held_bytes / 100, 4 * PL_MIB);
    int64_t usual_ns = is_calm(recorder) ? CALM_TICK_NS : TICK_NS;
    recorder->last_held_bytes = device->held_bytes;
    if (must_yield(recorder, device)) return recorder->yield_ns;
    if (recorder->streams.crowded) return 2 * PL_MS;
    int64_t affordable_ns = (int64_t)pl_min(
        (uint64_t)recorder->polling_cost_ns * TIME_PER_POLLING_COST, SAVE_INTERVAL_NS);
    return (int64_t)pl_max(climbing ? QUICK_TICK_NS : usual_ns, (uint64_t)affordable_ns);
}

// Returns true once the launcher has said how the job ended, or the attended process has said stop.
static bool await_end(struct recorder *recorder, struct pl_job_end *end) {
    struct pollfd launcher = {recorder->let_go_ns ? -1 : recorder->recording->launcher_fd, POLLIN,
                              0};
    int64_t ns = pause_ns(recorder);
    struct timespec pause = {ns / PL_SECOND, ns % PL_SECOND};
    int ready = ppoll(&launcher, 1, &pause, NULL);
    if (ready < 0 && errno != EINTR) { // As with no descriptors allowed. We end when the job does.
        recorder->job.orphaned = true;
        nanosleep(&pause, NULL);
    }
    if (ready <= 0) return false;
    if (read(launcher.fd, end, sizeof *end) > 0) return true;
    recorder->job.orphaned = true;
    recorder->let_go_ns = elapsed_ns(recorder);
    return false;
}

// An attended process that lets go without a word is most likely dying, and is given time to.
static bool is_abandoned(const struct recorder *recorder) {
    const struct pl_job *job = &recorder->job;
    return (job->orphaned && !pl_tracee_find(job, recorder->recording->pid)) ||
           (job->is_attended && recorder->let_go_ns &&
            job->now_ns > recorder->let_go_ns + DEATH_WAIT_NS);
}

static struct pl_error *finish(struct recorder *recorder, const struct pl_job_end *end) {
    struct pl_job *job = &recorder->job;
    int pid = recorder->recording->pid;
    catch_up(recorder, true);
    note_sigterm(job);
    pl_streams_flush(&recorder->streams, job, pid);
    if (end) pl_tracee_note_status(job, pid, 0, end->wait_status, end->highest_resident_bytes);
    if (end) pl_usage_note_reaped(job, pid, end->cpu_ns);
    pl_limits_apply(&job->limits, job->model, job->device);
    pl_tracees_abandon(job);
    pl_gpus_finish(job);
    pl_natives_finish(job->names.natives);
    if (job->sizes.rows) pl_sizes_enter(&job->sizes, job->model);
    struct pl_run *run = PL_MODEL_EDIT(job->model, PL_RUNS, runs, 0);
    run->duration_ns = job->now_ns;
    run->finished = true;
    return pl_capture_finish(job->writer, job->model, job->now_ns);
}

// An attended process is still there, so its last blocks need not be guessed at.
static struct pl_error *take_leave(struct recorder *recorder) {
    catch_up(recorder, true);
    struct pl_inspection *inspection = pl_planner_last(&recorder->planner, &recorder->job);
    if (inspection) {
        pl_worker_submit(recorder->inspector, inspection);
        catch_up(recorder, true);
    }
    pl_levels_observe(&recorder->job);
    return finish(recorder, NULL);
}

struct pl_error *pl_recorder_run(const struct pl_recording *recording) {
    PL_CLEANUP(deinit) struct recorder recorder;
    init(&recorder, recording);
    check_limits(&recorder);
    save(&recorder, &recorder.save_budget);
    struct pl_job_end end;
    while (!await_end(&recorder, &end)) {
        tick(&recorder);
        if (is_abandoned(&recorder)) return finish(&recorder, NULL);
    }
    return recorder.job.is_attended ? take_leave(&recorder) : finish(&recorder, &end);
}
