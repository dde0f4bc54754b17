#include "record/exceptions.h"

#include "base/clock.h"
#include "model/sites.h"

// A prompt or an embedded interpreter prints exceptions too, and goes on.
#define LONGEST_SHUTDOWN_NS (60 * PL_SECOND)

void pl_exception_take(struct pl_job *job, const struct pl_tracee *tracee,
                       const struct pl_exception_record *record) {
    struct pl_model *model = job->model;
    struct pl_exception exception = {pl_model_text(model, record->type),
                                     pl_site_of(model, pl_names_stack(&job->names, record->stack)),
                                     job->now_ns};
    PL_MODEL_EDIT(model, PL_PROCESSES, processes, tracee->process)->exception = exception;
    pl_ledger_mark_end(model, tracee->account);
}

void pl_exception_forget(struct pl_job *job, uint32_t process) {
    PL_MODEL_EDIT(job->model, PL_PROCESSES, processes, process)->exception =
        (struct pl_exception){0};
}

void pl_exception_mark_end(struct pl_job *job, const struct pl_tracee *tracee) {
    const struct pl_exception *exception = &job->model->processes[tracee->process].exception;
    if (exception->type && job->now_ns - exception->time_ns <= LONGEST_SHUTDOWN_NS) return;
    pl_exception_forget(job, tracee->process);
    pl_ledger_mark_end(job->model, tracee->account);
}
