#include "record/exceptions.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "model/sites.h"

// A prompt or an embedded interpreter prints exceptions too, and goes on.
#define LONGEST_SHUTDOWN_NS (60 * PL_SECOND)
#define MOST_SHUTDOWN_BYTES (32 * PL_MIB)

void pl_exception_take(struct pl_job *job, struct pl_tracee *tracee,
                       const struct pl_exception_record *record) {
    struct pl_model *model = job->model;
    struct pl_exception exception = {pl_model_text(model, record->type),
                                     pl_site_of(model, pl_names_stack(&job->names, record->stack)),
                                     job->now_ns};
    PL_MODEL_EDIT(model, PL_PROCESSES, processes, tracee->process)->exception = exception;
    tracee->exception.exit_code = record->exit_code;
    tracee->exception.peak_bytes = model->accounts[tracee->account].peak.bytes;
    pl_ledger_mark_end(model, tracee->account);
}

static void forget(struct pl_job *job, const struct pl_tracee *tracee) {
    PL_MODEL_EDIT(job->model, PL_PROCESSES, processes, tracee->process)->exception =
        (struct pl_exception){0};
}

// Another code than the handler asked for means that its SystemExit was caught.
void pl_exception_note_exit(struct pl_job *job, struct pl_tracee *tracee, int wait_status) {
    uint64_t asked = tracee->exception.exit_code;
    tracee->exception.has_exited = true;
    if (!wait_status || (asked && asked != (uint64_t)WEXITSTATUS(wait_status))) forget(job, tracee);
}

void pl_exception_mark_end(struct pl_job *job, const struct pl_tracee *tracee) {
    const struct pl_exception *exception = &job->model->processes[tracee->process].exception;
    // Of one that grew on and was then killed, what it held in the end matters more.
    bool went_on =
        !tracee->exception.has_exited && job->model->accounts[tracee->account].peak.bytes >
                                             tracee->exception.peak_bytes + MOST_SHUTDOWN_BYTES;
    if (exception->type && !went_on && job->now_ns - exception->time_ns <= LONGEST_SHUTDOWN_NS)
        return;
    forget(job, tracee);
    pl_ledger_mark_end(job->model, tracee->account);
}
