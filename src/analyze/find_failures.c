// Processes that died, and allocations that failed.
#include <inttypes.h>
#include <signal.h>

#include "analyze/findings.h"
#include "analyze/labels.h"
#include "base/clock.h"
#include "base/units.h"

#define SHRINK_ADVICE                                                                              \
    "Shrink what those lines hold (batch size, chunk size, workers), or raise the limit."
#define REFUSAL_ADVICE "Ask for less on that line, free memory before it, or raise the limit."

// The job's highest level in the second before a time, if that is within a tenth of its limit.
static uint64_t level_near_limit(const struct pl_report *report, int64_t time_ns) {
    if (!arrlen(report->model->devices)) return 0;
    const struct pl_device *device = &report->model->devices[0];
    uint64_t bytes = 0;
    PL_EACH (point, device->timeline.points) {
        if (point->time_ns > time_ns) break;
        bytes = point->time_ns < time_ns - PL_SECOND ? point->bytes : pl_max(bytes, point->bytes);
    }
    return device->limit_bytes && bytes >= pl_near_limit(device->limit_bytes) ? bytes : 0;
}

// Then the kernel's record is not missing, and this one was killed in the aftermath.
static bool is_beside_oom_kill(const struct pl_report *report, const struct pl_process *process) {
    PL_EACH (other, report->model->processes) {
        if (other->outcome.kind == PL_OOM_KILLED &&
            llabs(other->ended_ns - process->ended_ns) < 2 * PL_SECOND)
            return true;
    }
    return false;
}

static bool is_crash(uint32_t number) {
    return number == SIGKILL || number == SIGSEGV || number == SIGBUS || number == SIGABRT ||
           number == SIGILL || number == SIGFPE;
}

static void find_deaths(struct pl_report *report) {
    size_t others = 0, oom_kills = 0;
    PL_EACH (result, report->processes) {
        const struct pl_process *process = result->process;
        struct pl_outcome outcome = process->outcome;
        bool is_subject = process == report->subject;
        bool abrupt = outcome.kind == PL_SIGNALED
                          ? outcome.code == SIGKILL
                          : is_subject && outcome.kind == PL_OUTCOME_UNKNOWN &&
                                (process->ended_ns || !report->run.finished);
        int64_t asked_ns = report->run.asked_to_end_ns;
        if (abrupt && asked_ns && (!process->ended_ns || process->ended_ns >= asked_ns))
            continue; // The SIGKILL that follows a SIGTERM.
        uint64_t level = abrupt
                             ? level_near_limit(report, process->ended_ns ? process->ended_ns
                                                                          : report->run.duration_ns)
                             : 0;
        if (level && outcome.kind == PL_SIGNALED && is_beside_oom_kill(report, process)) level = 0;
        // Jobs that succeed often kill their own helpers.
        bool succeeded =
            report->subject->outcome.kind == PL_EXITED && !report->subject->outcome.code;
        bool crashed = !is_subject && outcome.kind == PL_SIGNALED && is_crash(outcome.code) &&
                       !(succeeded && outcome.code == SIGKILL);
        if (outcome.kind == PL_OOM_KILLED ? oom_kills++ >= PL_MOST_OF_A_KIND
                                          : !(level || crashed) || others++ >= PL_MOST_OF_A_KIND)
            continue;
        PL_AUTO_FREE char *held = pl_findings_describe(report->model, &result->at_end);
        PL_AUTO_FREE char *how = pl_label_outcome(outcome);
        if (outcome.kind == PL_OOM_KILLED)
            pl_findings_add(report, PL_CRITICAL,
                            pl_format("Process %" PRIu32 " ran out of memory", process->pid),
                            pl_format("%s", held), pl_format(SHRINK_ADVICE));
        else if (level)
            pl_findings_add(
                report, PL_CRITICAL,
                pl_format("Process %" PRIu32 " was probably out of memory", process->pid),
                pl_format("%s with the job at %s of %s, but the kernel's own record of a kill is "
                          "missing. %s",
                          how ? "It was killed" : "The capture stops", pl_size_text(level).text,
                          pl_size_text(report->model->devices[0].limit_bytes).text, held),
                pl_format(SHRINK_ADVICE));
        else
            pl_findings_add(report, PL_HIGH, pl_format("Process %" PRIu32 " %s", process->pid, how),
                            pl_format("%s", held),
                            pl_format("Its own peak is in the report with --pid."));
    }
}

// A refusal that the job got over, such as a probe for address space, is listed but is no alarm.
static void find_refusals(struct pl_report *report) {
    size_t found = 0;
    PL_AUTO_MAP struct pl_map failed = {0};
    PL_EACH (result, report->processes) {
        if (result->process->outcome.code) pl_map_put(&failed, result->process->pid, 0);
    }
    PL_EACH (refusal, report->refusals) {
        bool fatal = false;
        PL_EACH (pid, refusal->site.pids) fatal |= pl_map_get(&failed, *pid) != PL_ABSENT;
        if (!fatal || refusal->is_on_gpu || found++ >= PL_MOST_OF_A_KIND) continue;
        PL_AUTO_FREE char *place = pl_label_place(report->model, refusal->site.frame);
        pl_findings_add(
            report, PL_CRITICAL,
            pl_format("%s was refused %s", place, pl_size_text(refusal->site.bytes).text),
            pl_format("The allocation failed at %s, and the process later ended with an error.",
                      pl_duration_text(refusal->latest->time_ns).text),
            pl_format(REFUSAL_ADVICE));
    }
}

// Frameworks log a failure only once they have emptied their cache and tried again.
static void find_imported_refusals(struct pl_report *report) {
    for (size_t i = 0; i < pl_min(arrlenu(report->refusals), PL_MOST_OF_A_KIND); i++) {
        const struct pl_refusal_report *refusal = &report->refusals[i];
        const struct pl_refusal *latest = refusal->latest;
        PL_AUTO_FREE char *place = refusal->site.frame
                                       ? pl_label_place(report->model, refusal->site.frame)
                                       : pl_format("An allocation");
        PL_AUTO_FREE char *held =
            refusal->held.is_known ? pl_findings_describe(report->model, &refusal->held.breakdown)
                                   : NULL;
        uint64_t cached =
            held && latest->reserved_bytes > 0
                ? pl_excess((uint64_t)latest->reserved_bytes, refusal->held.breakdown.bytes)
                : 0;
        PL_AUTO_FREE char *cache = pl_format(cached ? " Another %s was reserved but free." : "",
                                             pl_size_text(cached).text);
        PL_AUTO_FREE char *spare =
            pl_format(latest->free_bytes >= 0 ? " The device had %s left." : "",
                      pl_size_text((uint64_t)latest->free_bytes).text);
        pl_findings_add(
            report, latest->recovered ? PL_HIGH : PL_CRITICAL,
            pl_format("%s was refused %s on %s", place, pl_size_text(refusal->site.bytes).text,
                      refusal->device),
            pl_format("The job ran out of memory%s. %s%s%s",
                      latest->recovered ? ", and went on" : "",
                      held ? held : "What it held then is not known.", cache, spare),
            cached && cached >= latest->bytes
                ? pl_format("Enough was free, but in smaller pieces. " PL_FRAGMENTATION_ADVICE)
                : pl_format(SHRINK_ADVICE));
    }
}

void pl_find_failures(struct pl_report *report) {
    find_deaths(report);
    if (report->model->import.is_imported) find_imported_refusals(report);
    else find_refusals(report);
    pl_find_gpu_failures(report);
}
