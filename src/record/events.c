#include "record/events.h"

#include "record/annotations.h"
#include "record/cells.h"
#include "record/exceptions.h"
#include "record/levels.h"
#include "record/space.h"
#include "record/tracees.h"
#include "ring/ring.h"

struct event {
    struct pl_job *job;
    struct pl_streams *streams;
    struct pl_tracee *tracee;
    const void *record;
    const char *text; // What follows the record's fixed part, for those that end in a text.
};

static void on_module(const struct event *event) {
    const struct pl_module_record *record = event->record;
    pl_natives_add_module(event->job->names.natives, record->key, event->text,
                          record->is_interpreter);
}

static void on_code(const struct event *event) {
    const struct pl_tracee *tracee = event->tracee,
                           *first = tracee->family ? tracee->family->members[0] : tracee;
    pl_names_add_code(
        &event->job->names, event->record,
        (struct pl_source_user){tracee->pid,
                                event->job->model->runs->started_unix_ns + first->stage_ns, true});
}
static void on_stack(const struct event *event) {
    pl_names_add_stack(&event->job->names, event->record);
}
static void on_alloc(const struct event *event) {
    pl_space_alloc(event->job, event->tracee, event->record);
}
static void on_map(const struct event *event) {
    pl_space_map(event->job, event->tracee, event->record);
}
static void on_remap(const struct event *event) {
    pl_space_remap(event->job, event->tracee, event->record);
}
static void on_level(const struct event *event) {
    pl_levels_take_record(event->job, event->tracee, event->record);
}

static void on_time(const struct event *event) {
    pl_usage_take_time(event->job, event->tracee, event->record);
}
static void on_copy(const struct event *event) {
    pl_usage_take_copy(event->job, event->tracee, event->record);
}
static void on_waiting(const struct event *event) {
    pl_usage_take_waiting(event->job, event->tracee, event->record);
}
static void on_waited(const struct event *event) {
    pl_usage_take_waited(event->job, event->tracee, event->record);
}
static void on_cell(const struct event *event) { pl_cells_add(event->job, event->record); }

static void on_no_timer(const struct event *event) {
    PL_MODEL_EDIT(event->job->model, PL_RUNS, runs, 0)->lacks_timers = true;
    pl_model_notice(event->job->model, "CPU time could not be given to lines: that needs Linux 5.9 "
                                       "or later (5.16 on Arm), and a timer for each thread");
}

static void on_sandboxed(const struct event *event) {
    pl_model_notice(event->job->model, "a process forbade itself system calls that recording "
                                       "needs, so from then on only its totals are known");
}

static void on_variables(const struct event *event) {
    const struct pl_variables_record *record = event->record;
    pl_membership_note(event->job, event->tracee->process, pl_membership_parse(&record->variables));
}

static void on_extension(const struct event *event) {
    struct pl_model *model = event->job->model;
    struct pl_extension extension = {pl_model_text(model, event->text)};
    PL_EACH (known, model->extensions) {
        if (known->path == extension.path) return;
    }
    (void)PL_MODEL_ADD(model, PL_EXTENSIONS, extensions, extension);
}

static void on_restore(const struct event *event) {
    const struct pl_address_record *record = event->record;
    pl_space_restore(event->job, event->tracee, record->address);
}

static void after_release(const struct event *event) {
    if (event->tracee->releasing_since_ns) pl_levels_settle(event->job, event->tracee);
}

static void on_free(const struct event *event) {
    const struct pl_address_record *record = event->record;
    event->job->is_resizing = record->is_resized;
    pl_space_free(event->job, event->tracee, record->address);
    event->job->is_resizing = false;
    after_release(event);
}

static void on_unmap(const struct event *event) {
    const struct pl_range_record *record = event->record;
    pl_space_unmap(event->job, event->tracee, record->address, record->bytes);
    after_release(event);
}

static void on_discard(const struct event *event) {
    const struct pl_range_record *record = event->record;
    pl_space_discard(event->job, event->tracee, record->address, record->bytes);
    after_release(event);
}

uint32_t pl_job_refusal(struct pl_job *job, uint32_t account, uint32_t stack) {
    uint32_t row = pl_map_get(&job->refusal_index, pl_pair(account, stack));
    if (row != PL_ABSENT) return row;
    row = PL_MODEL_ADD(job->model, PL_REFUSALS, refusals, (struct pl_refusal){account, stack});
    pl_roster_keep(job, job->model->accounts[account].process);
    pl_map_put(&job->refusal_index, pl_pair(account, stack), row);
    return row;
}

static void on_refused(const struct event *event) {
    const struct pl_refusal_record *record = event->record;
    struct pl_job *job = event->job;
    uint32_t row =
        pl_job_refusal(job, event->tracee->account, pl_names_stack(&job->names, record->stack));
    struct pl_refusal *refusal = PL_MODEL_EDIT(job->model, PL_REFUSALS, refusals, row);
    refusal->bytes = pl_max(refusal->bytes, record->bytes);
    refusal->count++;
    refusal->time_ns = job->now_ns;
    if (event->tracee->process == PL_ROOT_PROCESS)
        job->limits.address_limit_bytes = record->address_limit_bytes;
}

static void on_shared_file(const struct event *event) {
    pl_shared_note_created(event->job, event->tracee, event->record, event->text);
}

static void on_rename(const struct event *event) {
    pl_shared_note_renamed(event->job, event->record);
}

static void on_fork(const struct event *event) {
    const struct pl_fork_record *record = event->record;
    pl_tracee_note_fork(event->job, event->tracee, record->token);
}

// A pid from the job, in our terms; 0 for a child inside a PID namespace.
static int our_pid(const struct pl_tracee *tracee, int pid) {
    if (pid == tracee->own_pid) return tracee->pid;
    return tracee->own_pid == tracee->pid && pid > 0 ? pid : 0;
}

static void on_exec(const struct event *event) {
    const struct pl_exec_record *record = event->record;
    int pid = our_pid(event->tracee, record->pid);
    if (pid)
        pl_tracee_expect(event->job, pid, event->tracee->pid, event->text, record->program_kind);
}

static void on_exec_failed(const struct event *event) {
    const struct pl_status_record *record = event->record;
    if (record->pid == event->tracee->own_pid) event->tracee->exec.pending = false;
}

static void on_exception(const struct event *event) {
    pl_exception_take(event->job, event->tracee, event->record);
}

static void on_own_exit(const struct event *event) {
    const struct pl_status_record *record = event->record;
    int pid = our_pid(event->tracee, record->pid);
    if (pid == event->tracee->pid)
        pl_usage_note_exit(event->job, event->tracee->process, record->cpu_ns);
    if (pid == event->tracee->pid)
        pl_exception_note_exit(event->job, event->tracee, record->wait_status);
    if (pid) pl_tracee_note_exit(event->job, pid, record->wait_status);
}

static void on_reaped(const struct event *event) {
    const struct pl_status_record *record = event->record;
    int pid = our_pid(event->tracee, record->pid);
    if (!pid || pid == event->tracee->pid) return;
    pl_streams_flush(event->streams, event->job, pid);
    pl_tracee_note_status(event->job, pid, event->tracee->pid, record->wait_status,
                          record->highest_resident_bytes);
    pl_usage_note_reaped(event->job, pid, record->cpu_ns);
}

static void on_unknown_python(const struct event *event) {
    PL_AUTO_FREE char *notice =
        pl_format("Python %s is not a build that this peakline can read (it reads CPython "
                  "3.10 to 3.14), so its stacks have native frames only",
                  event->text);
    pl_model_notice(event->job->model, notice);
}

static void on_checkpoint(const struct event *event) {
    pl_annotations_take_checkpoint(event->job, event->record);
}
static void on_step(const struct event *event) {
    pl_annotations_take_step(event->job, event->tracee, event->record);
}
static void on_step_end(const struct event *event) {
    pl_annotations_take_step_end(event->job, event->tracee, event->record);
}

static void on_card(const struct event *event) {
    pl_gpus_take_card(event->job, event->tracee, event->record);
}
static void on_tensor(const struct event *event) {
    pl_gpus_take_tensor(event->job, event->tracee, event->record);
}
static void on_driver_call(const struct event *event) {
    pl_gpus_take_driver_call(event->job, event->tracee, event->record);
}
static void on_gpu_refused(const struct event *event) {
    pl_gpus_take_refusal(event->job, event->tracee, event->record);
}
static void on_gpu_turn(const struct event *event) {
    pl_gpus_take_turn(event->job, event->tracee, event->record);
}

#define FIXED(record, handle)                                                                      \
    { sizeof(struct record), false, handle }
#define WITH_TEXT(record, handle)                                                                  \
    { sizeof(struct record), true, handle }

static const struct handler {
    size_t fixed_bytes;
    bool has_text;
    void (*handle)(const struct event *event);
} handlers[PL_RECORD_TYPE_COUNT] = {
    [PL_RECORD_MODULE] = WITH_TEXT(pl_module_record, on_module),
    [PL_RECORD_CODE] = FIXED(pl_code_record, on_code),
    [PL_RECORD_STACK] = FIXED(pl_stack_record, on_stack),
    [PL_RECORD_TIME] = FIXED(pl_time_record, on_time),
    [PL_RECORD_COPY] = FIXED(pl_copy_record, on_copy),
    [PL_RECORD_WAITING] = FIXED(pl_wait_record, on_waiting),
    [PL_RECORD_ALLOC] = FIXED(pl_block_record, on_alloc),
    [PL_RECORD_REFUSED] = FIXED(pl_refusal_record, on_refused),
    [PL_RECORD_FREE] = FIXED(pl_address_record, on_free),
    [PL_RECORD_RESTORE] = FIXED(pl_address_record, on_restore),
    [PL_RECORD_MAP] = FIXED(pl_map_record, on_map),
    [PL_RECORD_UNMAP] = FIXED(pl_range_record, on_unmap),
    [PL_RECORD_REMAP] = FIXED(pl_remap_record, on_remap),
    [PL_RECORD_DISCARD] = FIXED(pl_range_record, on_discard),
    [PL_RECORD_SHARED_FILE] = WITH_TEXT(pl_shared_file_record, on_shared_file),
    [PL_RECORD_RENAME] = WITH_TEXT(pl_rename_record, on_rename),
    [PL_RECORD_LEVEL] = FIXED(pl_level_record, on_level),
    [PL_RECORD_FORK] = FIXED(pl_fork_record, on_fork),
    [PL_RECORD_EXEC] = WITH_TEXT(pl_exec_record, on_exec),
    [PL_RECORD_EXEC_FAILED] = FIXED(pl_status_record, on_exec_failed),
    [PL_RECORD_EXIT] = FIXED(pl_status_record, on_own_exit),
    [PL_RECORD_EXCEPTION] = WITH_TEXT(pl_exception_record, on_exception),
    [PL_RECORD_REAPED] = FIXED(pl_status_record, on_reaped),
    [PL_RECORD_UNKNOWN_PYTHON] = WITH_TEXT(pl_text_record, on_unknown_python),
    [PL_RECORD_WAITED] = FIXED(pl_wait_record, on_waited),
    [PL_RECORD_NO_TIMER] = FIXED(pl_record, on_no_timer),
    [PL_RECORD_SANDBOXED] = FIXED(pl_record, on_sandboxed),
    [PL_RECORD_CELL] = WITH_TEXT(pl_cell_record, on_cell),
    [PL_RECORD_EXTENSION] = WITH_TEXT(pl_text_record, on_extension),
    [PL_RECORD_VARIABLES] = FIXED(pl_variables_record, on_variables),
    [PL_RECORD_CHECKPOINT] = WITH_TEXT(pl_text_record, on_checkpoint),
    [PL_RECORD_STEP] = WITH_TEXT(pl_step_record, on_step),
    [PL_RECORD_STEP_END] = FIXED(pl_step_end_record, on_step_end),
    [PL_RECORD_CARD] = WITH_TEXT(pl_card_record, on_card),
    [PL_RECORD_TENSOR] = FIXED(pl_tensor_record, on_tensor),
    [PL_RECORD_TENSOR_FREE] = FIXED(pl_tensor_record, on_tensor),
    [PL_RECORD_DRIVER_ALLOC] = FIXED(pl_driver_record, on_driver_call),
    [PL_RECORD_DRIVER_CALL] = FIXED(pl_driver_record, on_driver_call),
    [PL_RECORD_GPU_REFUSED] = FIXED(pl_gpu_refusal_record, on_gpu_refused),
    [PL_RECORD_GPU_TURN] = FIXED(pl_gpu_turn_record, on_gpu_turn),
};

void pl_events_deliver(struct pl_job *job, struct pl_streams *streams, struct pl_tracee *tracee,
                       const struct pl_record *record) {
    const struct handler *handler = &handlers[record->type];
    size_t bytes = pl_record_bytes(record);
    const char *text = (const char *)record + handler->fixed_bytes;
    // Definitions still count after the exit, because a child may rely on them.
    if (bytes < handler->fixed_bytes ||
        (tracee->stage == PL_ENDED && record->type > PL_RECORD_STACK) ||
        (handler->has_text && !memchr(text, 0, bytes - handler->fixed_bytes)))
        return;
    handler->handle(&(struct event){job, streams, tracee, record, text});
}
