#include "analyze/doubt.h"

#include <signal.h>

bool pl_process_was_dismissed(const struct pl_model *model, const struct pl_process *process) {
    return process->outcome.kind == PL_EXITED && process->outcome.code == 1 &&
           strstr(pl_text(model, process->command), "/ray/_private/workers/");
}

// These two signals are how a server is told to stop. A shell reports them as 128 more.
static bool was_stopped(const struct pl_report *report) {
    struct pl_outcome outcome = report->subject->outcome;
    int signal = outcome.kind == PL_SIGNALED ? (int)outcome.code : (int)outcome.code - 128;
    return signal == SIGTERM || signal == SIGINT ||
           (outcome.kind == PL_EXITED && report->run.asked_to_end_ns) ||
           pl_process_was_dismissed(report->model, report->subject);
}

const char *pl_report_doubt(const struct pl_report *report) {
    const struct pl_model *model = report->model;
    if (!model->import.is_imported && !report->run.finished)
        return "the capture was cut short, or is still being written";
    PL_EACH (input, model->inputs) {
        if (input->damage) return "the input is cut short or damaged";
    }
    PL_EACH (process, model->processes) {
        if (process->outcome.kind == PL_OOM_KILLED)
            return "a process was killed for lack of memory";
    }
    struct pl_outcome outcome = report->subject->outcome;
    if (outcome.kind == PL_SIGNALED && !was_stopped(report))
        return "the job was killed before its end";
    bool has_failed = outcome.kind == PL_EXITED && outcome.code;
    PL_EACH (refusal, report->refusals) {
        if (model->import.is_imported ? !refusal->latest->recovered : has_failed)
            return "the job was refused memory and did not go on";
    }
    return has_failed && !was_stopped(report)
               ? "the job failed, so it may not have done all its work"
               : NULL;
}
