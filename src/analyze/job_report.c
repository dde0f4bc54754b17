// One report from the parts of a job.
#include <inttypes.h>

#include "analyze/findings.h"
#include "analyze/job_parts.h"
#include "base/sort.h"
#include "model/sites.h"

enum { MOST_FINDINGS = 24 };

static void name_gpus(struct pl_job *job) {
    struct pl_gpu *gpus = job->model->gpus;
    const uint32_t *parts = job->merger->gpu_parts;
    PL_AUTO_MAP struct pl_map namesakes = {0};
    for (size_t i = 0; i < arrlenu(gpus); i++) {
        uint64_t key = pl_pair(job->parts[parts[i]].host, gpus[i].name);
        pl_map_put(&namesakes, key, pl_map_get(&namesakes, key) + 1); // 0 for the first.
    }
    for (size_t i = 0; i < arrlenu(gpus); i++) {
        bool clashes = pl_map_get(&namesakes, pl_pair(job->parts[parts[i]].host, gpus[i].name));
        PL_AUTO_FREE char *name = pl_job_device_name(job, parts[i], gpus[i].name, clashes);
        gpus[i].name = pl_model_text(job->model, name);
    }
}

// The lines were added up run by run, since the peaks of stacks do not give a line's.
static struct pl_profile make_profile(const struct pl_job *job, const struct pl_books *books,
                                      bool by_stack) {
    struct pl_model only_lines = *job->model;
    only_lines.holdings = NULL;
    only_lines.lines = job->merger->lines;
    struct pl_profile profile = pl_profile_make(
        &(struct pl_books){&only_lines, books->sites, books->holdings, books->accounts}, 0, false);
    struct pl_profile of_stacks = pl_profile_make(books, 0, by_stack);
    profile.stacks = of_stacks.stacks;
    profile.calls = of_stacks.calls;
    of_stacks.stacks = NULL;
    of_stacks.calls = NULL;
    pl_profile_deinit(&of_stacks);
    return profile;
}

static bool has_higher_peak(const void *a, const void *b) {
    return ((const struct pl_process_report *)a)->peak_bytes >
           ((const struct pl_process_report *)b)->peak_bytes;
}

static void add_processes(struct pl_job *job, struct pl_report *report) {
    struct pl_process_report *kept = job->merger->processes;
    for (size_t i = 0; i < arrlenu(kept); i++) {
        if (!kept[i].process) continue;
        kept[i].process = &job->model->processes[i + 1];
        arrput(report->processes, kept[i]);
    }
    arrfree(job->merger->processes);
    PL_SORT_STABLY(report->processes, has_higher_peak);
    const struct pl_rank *telling = job->first_dead ? job->first_dead : job->ranks;
    report->subject = &job->model->processes[telling ? telling->process : 0];
}

static bool is_faster(const void *a, const void *b) {
    return ((const struct pl_leak_report *)a)->leak.bytes_per_s >
           ((const struct pl_leak_report *)b)->leak.bytes_per_s;
}

static bool is_larger(const void *a, const void *b) {
    return ((const struct pl_refusal_report *)a)->site.bytes >
           ((const struct pl_refusal_report *)b)->site.bytes;
}

static void add_troubles(struct pl_job *job, struct pl_report *report) {
    struct pl_merger *merger = job->merger;
    const struct pl_frame *frames = job->model->frames;
    PL_EACH (kept, merger->leaks) {
        struct pl_leak_report leak = kept->leak;
        leak.device = &report->devices[merger->stakes[kept->stake].merged];
        leak.site = NULL;
        PL_EACH (site, leak.device->peak.breakdown.sites) {
            if (pl_scope_key(&frames[site->frame], PL_SCOPE_LINE) ==
                pl_scope_key(&frames[leak.leak.frame], PL_SCOPE_LINE))
                leak.site = site;
        }
        arrput(report->leaks, leak);
    }
    PL_SORT_STABLY(report->leaks, is_faster);
    PL_EACH (kept, merger->refusals) {
        kept->report.latest = &job->model->refusals[kept - merger->refusals];
        if (kept->stake != PL_ABSENT)
            kept->report.device = report->devices[merger->stakes[kept->stake].merged].name;
        arrput(report->refusals, kept->report);
    }
    arrfree(merger->refusals);
    PL_SORT_STABLY(report->refusals, is_larger);
}

static bool is_graver(const void *a, const void *b) {
    return ((const struct pl_shared_finding *)a)->finding.severity >
           ((const struct pl_shared_finding *)b)->finding.severity;
}

static void add_parts_findings(struct pl_job *job, struct pl_report *report) {
    struct pl_merger *merger = job->merger;
    PL_SORT_STABLY(merger->findings, is_graver);
    for (size_t i = 0; i < pl_min(arrlenu(merger->findings), MOST_FINDINGS); i++) {
        const struct pl_shared_finding *shared = &merger->findings[i];
        const struct pl_finding *finding = &shared->finding;
        PL_AUTO_FREE char *others =
            pl_format(shared->others ? " and %zu more" : "", shared->others);
        const struct pl_part *part = &job->parts[shared->part];
        PL_AUTO_FREE char *who = part->rank == PL_NONE
                                     ? pl_format("%s", pl_text(job->model, part->name))
                                     : pl_format("Rank %" PRId64, part->rank);
        pl_findings_add(report, finding->severity,
                        pl_format("%s%s: %s", who, others, finding->title),
                        pl_format("%s", finding->evidence), pl_format("%s", finding->advice));
    }
    PL_APPEND(report->notices, merger->notices, arrlenu(merger->notices));
    arrfree(merger->notices);
    if (merger->is_reduced)
        arrput(report->notices,
               pl_format("with so many ranks, each one's smallest lines, stacks or steps were left "
                         "out; --rank shows one in full"));
}

static void grade(struct pl_report *report) {
    if (report->findings && report->findings->severity > report->severity)
        report->severity = report->findings->severity;
    PL_EACH (device, report->devices) {
        if (device->severity > report->severity) report->severity = device->severity;
    }
}

static struct pl_device_report *make_devices(struct pl_job *job, bool by_stack) {
    PL_AUTO_ARRAY uint32_t *sites = pl_sites_find(job->model);
    return pl_job_devices(job, &(struct pl_books){job->model, sites}, by_stack);
}

struct pl_report pl_job_merge(struct pl_job *job, struct pl_question question) {
    struct pl_model *model = job->model;
    pl_job_conclude(job, &question.choice);
    model->runs->duration_ns = job->duration_ns;
    name_gpus(job);
    struct pl_report report = {model, question, *model->runs, .job = job};
    report.devices = make_devices(job, question.by_stack);
    if (!model->devices) pl_ledger_add_device(model, ""); // For the accounts to be on.
    PL_AUTO_ARRAY uint32_t *sites = pl_sites_find(model);
    PL_CLEANUP(pl_books_close) struct pl_books books = pl_books_open(model, sites);
    report.rankings = pl_rankings_make(model);
    report.steps = pl_step_summary_make(model, 0);
    report.profile = make_profile(job, &books, question.by_stack);
    report.excerpts = pl_excerpts_make(model, &report.profile);
    add_processes(job, &report);
    add_troubles(job, &report);
    pl_find_job_troubles(job, &report);
    add_parts_findings(job, &report);
    grade(&report);
    pl_merger_destroy(job->merger);
    job->merger = NULL;
    return report;
}

void pl_job_attach(struct pl_job *job, struct pl_report *report) {
    pl_job_conclude(job, &report->question.choice);
    struct pl_report hosts = {.devices = make_devices(job, false)};
    pl_report_deinit(&hosts);
    report->job = job;
    // What is wrong with the job as a whole comes before a run's own findings of that severity.
    PL_AUTO_ARRAY struct pl_finding *own = report->findings;
    report->findings = NULL;
    pl_find_job_troubles(job, report);
    PL_EACH (finding, own)
        pl_findings_add(report, finding->severity, finding->title, finding->evidence,
                        finding->advice);
    grade(report);
}
