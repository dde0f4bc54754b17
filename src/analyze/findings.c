#include "analyze/findings.h"

#include <inttypes.h>
#include <signal.h>

#include "analyze/labels.h"
#include "base/clock.h"
#include "base/units.h"

enum { MOST_OF_A_KIND = 3 };
#define SHRINK_ADVICE                                                                              \
    "Shrink what those lines hold (batch size, chunk size, workers), or raise the limit."

static void add(struct pl_finding **findings, struct pl_finding finding) {
    size_t position = 0;
    while (position < arrlenu(*findings) && (*findings)[position].severity >= finding.severity)
        position++;
    arrins(*findings, position, finding);
}

static char *describe_holdings(const struct pl_model *model, const struct pl_breakdown *held) {
    if (!arrlen(held->sites)) return pl_format("It held %s.", pl_size_text(held->bytes).text);
    PL_AUTO_FREE char *place = pl_label_place(model, held->sites[0].frame);
    return pl_format("It held %s, of which %s came from %s.", pl_size_text(held->bytes).text,
                     pl_size_text(held->sites[0].resident_bytes).text, place);
}

// The job's highest level in the second before a time, if that is within a tenth of its limit.
static uint64_t level_near_limit(const struct pl_report *report, int64_t time_ns) {
    if (!arrlen(report->model->devices)) return 0;
    const struct pl_device *device = &report->model->devices[0];
    uint64_t bytes = 0;
    PL_EACH (point, device->timeline.points) {
        if (point->time_ns > time_ns) break;
        bytes = point->time_ns < time_ns - PL_SECOND ? point->bytes : pl_max(bytes, point->bytes);
    }
    return device->limit_bytes && bytes >= device->limit_bytes - device->limit_bytes / 10 ? bytes
                                                                                          : 0;
}

static bool is_crash(uint32_t number) {
    return number == SIGKILL || number == SIGSEGV || number == SIGBUS || number == SIGABRT ||
           number == SIGILL || number == SIGFPE;
}

static void find_deaths(const struct pl_report *report, struct pl_finding **findings) {
    size_t others = 0, oom_kills = 0;
    PL_EACH (result, report->processes) {
        const struct pl_process *process = result->process;
        struct pl_outcome outcome = process->outcome;
        bool is_subject = process == report->subject;
        bool abrupt = outcome.kind == PL_SIGNALED
                          ? outcome.code == SIGKILL
                          : is_subject && outcome.kind == PL_OUTCOME_UNKNOWN;
        uint64_t level = abrupt
                             ? level_near_limit(report, process->ended_ns ? process->ended_ns
                                                                          : report->run.duration_ns)
                             : 0;
        // Jobs that succeed often kill their own helpers.
        bool succeeded =
            report->subject->outcome.kind == PL_EXITED && !report->subject->outcome.code;
        bool crashed = !is_subject && outcome.kind == PL_SIGNALED && is_crash(outcome.code) &&
                       !(succeeded && outcome.code == SIGKILL);
        if (outcome.kind == PL_OOM_KILLED ? oom_kills++ >= MOST_OF_A_KIND
                                          : !(level || crashed) || others++ >= MOST_OF_A_KIND)
            continue;
        PL_AUTO_FREE char *held = describe_holdings(report->model, &result->at_end);
        PL_AUTO_FREE char *how = pl_label_outcome(outcome);
        if (outcome.kind == PL_OOM_KILLED)
            add(findings,
                (struct pl_finding){
                    PL_CRITICAL, pl_format("Process %" PRIu32 " ran out of memory", process->pid),
                    pl_format("%s", held), SHRINK_ADVICE});
        else if (level)
            add(findings,
                (struct pl_finding){
                    PL_CRITICAL,
                    pl_format("Process %" PRIu32 " was probably out of memory", process->pid),
                    pl_format(
                        "%s with the job at %s of %s, but the kernel's own record of a kill is "
                        "missing. %s",
                        how ? "It was killed" : "The capture stops", pl_size_text(level).text,
                        pl_size_text(report->model->devices[0].limit_bytes).text, held),
                    SHRINK_ADVICE});
        else
            add(findings, (struct pl_finding){
                              PL_HIGH, pl_format("Process %" PRIu32 " %s", process->pid, how),
                              pl_format("%s", held), "Its own peak is in the report with --pid."});
    }
}

// A refusal that the job got over, such as a probe for address space, is listed but is no alarm.
static void find_refusals(const struct pl_report *report, struct pl_finding **findings) {
    size_t found = 0;
    PL_EACH (refusal, report->refusals) {
        bool fatal = false;
        PL_EACH (result, report->processes) {
            struct pl_outcome outcome = result->process->outcome;
            PL_EACH (pid, refusal->site.pids) fatal |= *pid == result->process->pid && outcome.code;
        }
        if (!fatal || found++ >= MOST_OF_A_KIND) continue;
        PL_AUTO_FREE char *place = pl_label_place(report->model, refusal->site.frame);
        add(findings,
            (struct pl_finding){
                PL_CRITICAL,
                pl_format("%s was refused %s", place, pl_size_text(refusal->site.bytes).text),
                pl_format("The allocation failed at %s, and the process later ended with an error.",
                          pl_duration_text(refusal->time_ns).text),
                "Ask for less on that line, free memory before it, or raise the limit."});
    }
}

static void find_copies(const struct pl_report *report, struct pl_finding **findings) {
    PL_EACH (device, report->devices) {
        const struct pl_breakdown *peak = &device->peak.breakdown;
        const struct pl_site *worst = peak->sites;
        uint64_t bytes = 0;
        PL_EACH (site, peak->sites) {
            bytes += site->cow_bytes;
            if (site->cow_bytes > worst->cow_bytes) worst = site;
        }
        if (!worst || bytes < pl_max(peak->bytes / 5, 32 * PL_MIB)) continue;
        PL_AUTO_FREE char *place = pl_label_place(report->model, worst->frame);
        add(findings,
            (struct pl_finding){PL_MODERATE,
                                pl_format("Forked workers copied %s of their parent's memory",
                                          pl_size_text(bytes).text),
                                pl_format("%s of the copies are of blocks from %s.",
                                          pl_size_text(worst->cow_bytes).text, place),
                                "Reading a Python object writes its reference count. Keep data "
                                "that workers share in "
                                "arrays or tensors, and do not write to it."});
    }
}

struct pl_finding *pl_findings_make(const struct pl_report *report) {
    struct pl_finding *findings = NULL;
    find_deaths(report, &findings);
    find_refusals(report, &findings);
    find_copies(report, &findings);
    return findings;
}

void pl_findings_free(struct pl_finding *findings) {
    PL_EACH (finding, findings) {
        free(finding->title);
        free(finding->evidence);
    }
    arrfree(findings);
}
