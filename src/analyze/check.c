#include "analyze/check.h"

#include <math.h>

#include "analyze/culprits.h"
#include "analyze/devices.h"
#include "analyze/doubt.h"
#include "analyze/labels.h"
#include "analyze/leak_rate.h"
#include "analyze/step_kinds.h"
#include "base/sort.h"
#include "base/text.h"
#include "model/translation.h"

// One budget, held against one run.
struct trial {
    const struct pl_case *question;
    struct pl_check *check;
    const struct pl_bound *bound;
    const struct pl_report *run, *report; // As the case has it, and whole.
    const char *doubt;
    bool has_host;
};

static int64_t whole(double amount) { return (int64_t)fmin(amount, 4e18); }

static struct pl_verdict open_verdict(const struct trial *trial, const char *subject,
                                      enum pl_unit unit) {
    const struct pl_model *model = trial->run->model;
    return (struct pl_verdict){trial->bound,
                               PL_UNANSWERED,
                               trial->question->count > 1 ? pl_text(model, model->name) : NULL,
                               subject ? pl_format("%s", subject) : NULL,
                               unit,
                               PL_NONE,
                               trial->bound->is_relative ? PL_NONE : whole(trial->bound->amount),
                               PL_NONE};
}

// What was seen over a budget is over it, whatever else is missing. What was seen under it proves
// nothing unless all was seen.
static void close_verdict(const struct trial *trial, struct pl_verdict verdict, bool is_over) {
    if (!verdict.reason && !is_over)
        verdict.reason = trial->question->gap ? trial->question->gap : trial->doubt;
    verdict.ruling = verdict.reason ? PL_UNANSWERED : is_over ? PL_FAILED : PL_PASSED;
    pl_culprits_trim(verdict.culprits,
                     verdict.ruling == PL_FAILED ? trial->question->most_culprits : 0);
    PL_EACH (culprit, verdict.culprits) {
        if (!culprit->model) continue;
        PL_CLEANUP(pl_translation_deinit)
        struct pl_translation translation =
            pl_translation_make(trial->check->places, culprit->model);
        culprit->frame = pl_translate_frame(&translation, culprit->frame);
        culprit->model = trial->check->places;
    }
    if (verdict.ruling > trial->check->ruling) trial->check->ruling = verdict.ruling;
    arrput(trial->check->verdicts, verdict);
}

// "cuda" stands for every cuda:N, and "gpu" for a GPU of any make.
static bool names_device(const char *subject, const char *device) {
    if (!strcmp(subject, "gpu") && strchr(device, ':')) return true;
    return *subject && pl_text_starts(device, subject) && strchr(":", device[strlen(subject)]);
}

static bool applies(const struct trial *trial, const struct pl_bound *bound,
                    const struct pl_device_report *device) {
    if (*bound->subject) return names_device(bound->subject, device->name);
    return bound->kind == PL_MAX_LEAK || bound->kind == PL_MAX_GROWTH ||
           pl_device_is_default(trial->report->model, device->row, trial->has_host);
}

// The closest name wins, so cuda:0 may have more room than cuda has.
static bool covers(const struct trial *trial, const struct pl_bound *bound,
                   const struct pl_device_report *device) {
    PL_EACH (other, trial->question->bounds) {
        if (other->kind == bound->kind && other->is_per_step == bound->is_per_step &&
            strlen(other->subject) > strlen(bound->subject) &&
            names_device(other->subject, device->name))
            return false;
    }
    return applies(trial, bound, device);
}

// A process may reuse memory that its allocator held before, which only its lines show.
static int64_t added_bytes(const struct pl_report *report, const struct pl_device_report *device) {
    const struct pl_breakdown *peak = &device->peak.breakdown;
    int64_t start_bytes =
        pl_picture_at(report, device, (struct pl_instant){PL_INSTANT_START}).bytes;
    if (start_bytes == PL_NONE) return PL_NONE;
    uint64_t in_lines = report->model->import.is_imported
                            ? 0
                            : pl_sites_sum(peak->sites, arrlenu(peak->sites)).resident_bytes;
    return whole((double)pl_max(pl_excess(peak->bytes, (uint64_t)start_bytes), in_lines));
}

static void judge_peak(const struct trial *trial, const struct pl_device_report *device) {
    struct pl_verdict verdict = open_verdict(trial, device->name, PL_IN_BYTES);
    verdict.measured = trial->bound->kind == PL_MAX_ADDED
                           ? added_bytes(trial->report, device)
                           : (int64_t)pl_min(device->peak.breakdown.bytes, INT64_MAX);
    if (verdict.measured == PL_NONE)
        verdict.reason = "the input does not say what was held at its start";
    int64_t at_peak_bytes = verdict.measured;
    uint64_t most_added_bytes = trial->report->run.most_added_bytes;
    if (trial->bound->kind == PL_MAX_ADDED && most_added_bytes && !device->row &&
        !trial->report->question.pid)
        verdict.measured = pl_higher(at_peak_bytes, whole((double)most_added_bytes));
    bool is_over = verdict.measured > verdict.allowed;
    if (is_over)
        verdict.culprits =
            (at_peak_bytes > verdict.allowed ? pl_culprits_of_peak
                                             : pl_culprits_of_own_peaks)(trial->report, device);
    close_verdict(trial, verdict, is_over);
}

static void judge_leak(const struct trial *trial, const struct pl_device_report *device) {
    bool is_per_step = trial->bound->is_per_step;
    struct pl_verdict verdict =
        open_verdict(trial, device->name, is_per_step ? PL_IN_BYTES : PL_IN_BYTES_PER_S);
    verdict.measured = (is_per_step ? pl_leak_per_step : pl_leak_per_second)(trial->report, device);
    if (verdict.measured == PL_NONE)
        verdict.reason = is_per_step
                             ? "it takes the memory at four repeats of a step or checkpoint"
                             : "it takes a history of memory: two seconds, and eight readings";
    bool is_over = verdict.measured > verdict.allowed;
    if (is_over) verdict.culprits = pl_culprits_of_leak(trial->report, device);
    close_verdict(trial, verdict, is_over);
}

static const struct pl_delta *find_delta(const struct trial *trial, enum pl_diff_table table,
                                         const char *name) {
    PL_EACH (delta, trial->question->diff->tables[table]) {
        if (delta->after == trial->run && !strcmp(delta->name, name)) return delta;
    }
    return NULL;
}

static void judge_change(const struct trial *trial, enum pl_diff_table table, const char *name) {
    const struct pl_diff *diff = trial->question->diff;
    const struct pl_delta *delta = find_delta(trial, table, name);
    struct pl_verdict verdict = open_verdict(trial, name, pl_diff_headings[table].unit);
    if (!delta) verdict.reason = "the baseline has no such figure";
    else if (!delta->is_before_whole)
        verdict.reason = "the baseline does not show the whole of its job";
    else {
        verdict.baseline = delta->values[PL_BEFORE];
        verdict.measured = delta->change;
        if (trial->bound->is_relative)
            verdict.allowed = whole(round(trial->bound->amount * (double)verdict.baseline));
        verdict.culprits =
            pl_culprits_of_change(diff, trial->run, table == PL_DIFF_DEVICES ? name : NULL);
    }
    close_verdict(trial, verdict, delta && delta->is_changed && verdict.measured > verdict.allowed);
}

static void judge_step_time(const struct trial *trial, const struct pl_step_kind *kind) {
    struct pl_verdict verdict = open_verdict(trial, kind->name, PL_IN_NS);
    int percentile = trial->bound->percentile;
    double total_ns = 0;
    PL_EACH (duration, kind->durations_ns) total_ns += (double)*duration;
    verdict.measured = percentile == PL_MEAN
                           ? whole(total_ns / (double)arrlen(kind->durations_ns))
                           : pl_percentile(kind->durations_ns, (unsigned)percentile);
    if (percentile == 100) verdict.measured = kind->longest_ns;
    bool is_over = verdict.measured > verdict.allowed;
    if (is_over) verdict.culprits = pl_culprits_of_time(trial->report);
    close_verdict(trial, verdict, is_over);
}

static void judge_steps(const struct trial *trial) {
    const struct pl_bound *bound = trial->bound;
    struct pl_step_kind *kinds = pl_step_kinds_list(trial->report);
    PL_EACH (kind, kinds) {
        if (*bound->subject && strcmp(bound->subject, kind->name) != 0) continue;
        if (bound->kind == PL_MAX_STEP_TIME) judge_step_time(trial, kind);
        else judge_change(trial, PL_DIFF_PHASES, kind->name);
    }
    // Where the baseline has steps and this run has lost them, its length says little.
    if (!kinds && bound->kind == PL_MAX_SLOWDOWN && !*bound->subject &&
        !trial->question->diff->sides[PL_BEFORE].runs->steps.count)
        judge_change(trial, PL_DIFF_TIMES, "run");
    pl_step_kinds_free(kinds);
}

static bool is_of_steps(const struct pl_bound *bound) {
    return bound->kind == PL_MAX_STEP_TIME || bound->kind == PL_MAX_SLOWDOWN;
}

static void judge_devices(const struct trial *trial) {
    PL_EACH (device, trial->report->devices) {
        if (!covers(trial, trial->bound, device)) continue;
        if (trial->bound->kind == PL_MAX_LEAK) judge_leak(trial, device);
        else if (trial->bound->kind == PL_MAX_GROWTH)
            judge_change(trial, PL_DIFF_DEVICES, device->name);
        else judge_peak(trial, device);
    }
}

static void refuse(const struct trial *trial) {
    const struct pl_bound *bound = trial->bound;
    struct pl_verdict verdict =
        open_verdict(trial, *bound->subject ? bound->subject : NULL,
                     is_of_steps(bound)                                  ? PL_IN_NS
                     : bound->kind == PL_MAX_LEAK && !bound->is_per_step ? PL_IN_BYTES_PER_S
                                                                         : PL_IN_BYTES);
    if (*bound->subject) {
        verdict.run = NULL;
        verdict.reason =
            is_of_steps(bound) ? "the input has no such steps" : "the input has no such device";
    } else
        verdict.reason = is_of_steps(bound) ? "the input has no timed steps"
                                            : "the input has no figures for memory";
    close_verdict(trial, verdict, false);
}

static bool is_of_hosts(const struct pl_bound *bound) {
    return bound->kind == PL_MAX_PEAK && !strcmp(bound->subject, "host");
}

// A budget without a name is for every run. One with a name is for the runs that have it. Returns
// whether this one does.
static bool judge(const struct trial *trial) {
    size_t known = arrlenu(trial->check->verdicts);
    (is_of_steps(trial->bound) ? judge_steps : judge_devices)(trial);
    bool has_subject = arrlenu(trial->check->verdicts) > known;
    for (size_t i = 0; !is_of_steps(trial->bound) && i < arrlenu(trial->report->devices); i++)
        has_subject |= applies(trial, trial->bound, &trial->report->devices[i]);
    if (!has_subject && !*trial->bound->subject) refuse(trial);
    return has_subject;
}

static void judge_hosts(struct trial trial, const struct pl_host_sums *sums) {
    PL_EACH (sum, sums->hosts) {
        struct pl_verdict verdict = open_verdict(&trial, sum->name, PL_IN_BYTES);
        struct pl_point peak = pl_host_sum_peak(sum);
        verdict.run = NULL;
        verdict.measured = (int64_t)pl_min(peak.bytes, INT64_MAX);
        verdict.culprits = pl_culprits_of_host(sum, peak.time_ns);
        trial.doubt = sum->doubt;
        close_verdict(&trial, verdict, verdict.measured > verdict.allowed);
    }
    if (!sums->lacks_runs) return;
    struct pl_verdict verdict = open_verdict(&trial, trial.bound->subject, PL_IN_BYTES);
    verdict.run = NULL;
    verdict.reason = "an input does not give its host, or its RAM over time";
    close_verdict(&trial, verdict, false);
}

static void note_gaps(struct trial *trial) {
    const struct pl_report *report = trial->report;
    PL_EACH (device, report->devices) {
        bool has_any = false, is_covered = false;
        PL_EACH (bound, trial->question->bounds) {
            has_any |= bound->kind == PL_MAX_PEAK;
            is_covered |= bound->kind == PL_MAX_PEAK && covers(trial, bound, device);
            is_covered |= is_of_hosts(bound) && !strcmp(device->name, "cpu");
        }
        if (has_any && !is_covered)
            pl_notices_add(&trial->check->notices,
                           pl_format("no budget covers the peak of %s; --max-peak %s=SIZE would",
                                     device->name, device->name));
    }
    PL_AUTO_FREE char *how =
        report->subject->outcome.code ? pl_label_outcome(report->subject->outcome) : NULL;
    if (how) pl_notices_add(&trial->check->notices, pl_format("the job %s", how));
}

static bool has_earlier_bound(const void *a, const void *b) {
    return ((const struct pl_verdict *)a)->bound < ((const struct pl_verdict *)b)->bound;
}

struct pl_error *pl_check_make(struct pl_case question, struct pl_check *check) {
    *check = (struct pl_check){PL_PASSED, .places = pl_model_create()};
    PL_CLEANUP(pl_host_sums_deinit) struct pl_host_sums sums = {0};
    PL_AUTO_FREE bool *is_found = pl_zalloc(arrlenu(question.bounds), sizeof *is_found);
    bool sums_hosts = false;
    PL_EACH (bound, question.bounds) sums_hosts |= is_of_hosts(bound);
    for (const struct pl_report *run = question.runs; run < question.runs + question.count; run++) {
        PL_CLEANUP(pl_loan_return) struct pl_loan loan = {0};
        struct pl_error *error = pl_shelf_lend(question.shelf, run, &loan);
        if (error) return error;
        struct trial trial = {&question,
                              check,
                              NULL,
                              run,
                              loan.report,
                              pl_report_doubt(loan.report),
                              pl_model_has_host(loan.report->model)};
        PL_EACH (bound, question.bounds) {
            trial.bound = bound;
            is_found[bound - question.bounds] |= judge(&trial);
        }
        note_gaps(&trial);
        if (sums_hosts)
            pl_host_sums_add(&sums, loan.report, pl_text(run->model, run->run.host),
                             pl_text(run->model, run->model->name));
    }
    PL_EACH (bound, question.bounds) {
        struct trial trial = {&question, check, bound, question.runs};
        if (is_of_hosts(bound)) judge_hosts(trial, &sums);
        else if (*bound->subject && !is_found[bound - question.bounds]) refuse(&trial);
    }
    PL_SORT_STABLY(check->verdicts, has_earlier_bound);
    return NULL;
}

void pl_check_deinit(struct pl_check *check) {
    PL_EACH (verdict, check->verdicts) {
        pl_culprits_trim(verdict->culprits, 0);
        arrfree(verdict->culprits);
        free(verdict->subject);
    }
    PL_EACH (notice, check->notices) free(*notice);
    arrfree(check->verdicts);
    arrfree(check->notices);
    pl_model_drop(&check->places);
}
