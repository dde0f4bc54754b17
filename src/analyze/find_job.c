// What went wrong among the ranks of a job.
#include <inttypes.h>

#include "analyze/findings.h"
#include "analyze/job_parts.h"
#include "analyze/labels.h"
#include "base/units.h"

// "Rank 3 on node7", to be freed.
static char *title_of(const struct pl_job *job, const struct pl_rank *rank) {
    const char *on = rank->host ? " on " : "", *host = pl_text(job->model, rank->host);
    return rank->number == PL_NONE ? pl_format("%s%s%s", pl_text(job->model, rank->name), on, host)
                                   : pl_format("Rank %" PRId64 "%s%s", rank->number, on, host);
}

static char *advise_look(const struct pl_job *job, const struct pl_rank *rank, const char *what) {
    if (rank->number != PL_NONE)
        return pl_format("%s are in the report with --rank %" PRId64 ".", what, rank->number);
    return pl_format("%s are in the report of %s alone.", what, pl_text(job->model, rank->name));
}

static const struct pl_host *full_host_of(const struct pl_job *job, const struct pl_rank *rank) {
    PL_EACH (host, job->hosts) {
        if (host->name == rank->host && host->limit_bytes > 0 &&
            (uint64_t)host->peak_bytes >= pl_near_limit((uint64_t)host->limit_bytes))
            return host;
    }
    return NULL;
}

static void find_first_death(const struct pl_job *job, struct pl_report *report) {
    const struct pl_rank *dead = job->first_dead;
    if (!dead) return;
    size_t followers = 0;
    PL_EACH (rank, job->ranks) followers += rank != dead && pl_rank_has_failed(rank);
    const struct pl_host *host = full_host_of(job, dead);
    PL_AUTO_FREE char *who = title_of(job, dead);
    PL_AUTO_FREE char *how = pl_rank_fate(dead);
    PL_AUTO_FREE char *when = pl_format(job->model->import.is_untimed ? "" : "That was at %s. ",
                                        pl_duration_text(dead->failed_ns).text);
    PL_AUTO_FREE char *crowd = host ? pl_format(" Its host peaked at %s of %s.",
                                                pl_size_text((uint64_t)host->peak_bytes).text,
                                                pl_size_text((uint64_t)host->limit_bytes).text)
                                    : NULL;
    PL_AUTO_FREE char *others = pl_format(followers ? " %zu more failed." : "", followers);
    pl_findings_add(report, dead->outcome.kind == PL_OOM_KILLED || host ? PL_CRITICAL : PL_HIGH,
                    pl_format("%s %s: it %s", who,
                              dead->was_stopped ? "was stopped first" : "failed first", how),
                    pl_format("%s%s%s%s", when,
                              dead->last_words ? dead->last_words : "What it held is not known.",
                              crowd ? crowd : "", others),
                    advise_look(job, dead, "Its lines"));
}

static void find_full_hosts(const struct pl_job *job, struct pl_report *report) {
    size_t found = 0;
    PL_EACH (host, job->hosts) {
        if (host->limit_bytes <= 0 || host->severity == PL_MODERATE || arrlen(host->ranks) < 2 ||
            arrlen(job->parts) < 2 || found++ >= PL_MOST_OF_A_KIND)
            continue;
        pl_findings_add(
            report, host->severity,
            pl_format("%s reached %.0f%% of its limit", pl_text(job->model, host->name),
                      100.0 * (double)host->peak_bytes / (double)host->limit_bytes),
            pl_format("Its %td ranks together held %s of %s (%s) at %s.", arrlen(host->ranks),
                      pl_size_text((uint64_t)host->peak_bytes).text,
                      pl_size_text((uint64_t)host->limit_bytes).text, host->limit_source,
                      pl_duration_text(host->peak_ns).text),
            pl_format("Put fewer ranks on a host, shrink what each holds, or raise the limit."));
    }
}

static void find_imbalance(const struct pl_job *job, enum pl_side side, struct pl_report *report) {
    const struct pl_contrast *contrast = &job->contrasts[side];
    if (!contrast->worst) return;
    const struct pl_rank_memory *memory = &contrast->worst->memory[side];
    uint64_t excess = pl_excess(memory->peak_bytes, contrast->median_bytes);
    if (excess < contrast->median_bytes / 4 || excess < 32 * PL_MIB) return;
    PL_AUTO_FREE char *who = title_of(job, contrast->worst);
    PL_AUTO_FREE char *place =
        contrast->lines ? pl_label_place(job->model, contrast->lines->frame) : NULL;
    PL_AUTO_FREE char *line = place ? pl_format(" %s held %s, against %s.", place,
                                                pl_size_text(contrast->lines->bytes).text,
                                                pl_size_text(contrast->lines->median_bytes).text)
                                    : NULL;
    pl_findings_add(report, PL_MODERATE,
                    pl_format("%s holds %s more%s than the other ranks", who,
                              pl_size_text(excess).text, side == PL_GPU ? " GPU memory" : ""),
                    pl_format("It peaked at %s, and their median at %s.%s",
                              pl_size_text(memory->peak_bytes).text,
                              pl_size_text(contrast->median_bytes).text, line ? line : ""),
                    pl_format("Look for what only this rank keeps, or for an uneven split of the "
                              "data or the model."));
}

static void find_lag(const struct pl_job *job, struct pl_report *report) {
    const struct pl_rank *rank = job->lagging;
    if (!rank) return;
    PL_AUTO_FREE char *who = title_of(job, rank);
    PL_AUTO_FREE char *steps =
        pl_format(rank->straggles ? " It was the straggler in %" PRId64 " of %td steps." : "",
                  rank->straggles, arrlen(job->steps));
    PL_AUTO_FREE char *waits =
        pl_format(rank->collective_ns == PL_NONE ? "" : " It spent %s in collectives itself.",
                  pl_duration_text(pl_higher(rank->collective_ns, 0)).text);
    pl_findings_add(
        report, PL_MODERATE, pl_format("%s lags: the others wait for it", who),
        pl_format("It held them up for %s.%s%s", pl_duration_text(job->lag_ns).text, waits, steps),
        advise_look(job, rank, "Its own times"));
}

// The finding of a capture with several ranks does not say whose the leak is.
static void find_leaking(const struct pl_job *job, struct pl_report *report) {
    size_t found = 0;
    PL_EACH (rank, job->ranks) {
        if (!rank->leak.frame || rank->number == job->parts[rank->part].rank ||
            found++ >= PL_MOST_OF_A_KIND)
            continue;
        PL_AUTO_FREE char *who = title_of(job, rank);
        PL_AUTO_FREE char *place = pl_label_place(job->model, rank->leak.frame);
        pl_findings_add(report, PL_MODERATE, pl_format("%s may be leaking", who),
                        pl_format("It holds the most on %s, which keeps growing.", place),
                        advise_look(job, rank, "Its lines"));
    }
}

static void note_ranks(const struct pl_number_range *ranges, const char *state,
                       struct pl_report *report) {
    if (!ranges) return;
    PL_AUTO_FREE char *list = pl_ranges_text(ranges);
    bool is_one = arrlen(ranges) == 1 && ranges->first == ranges->last;
    arrput(report->notices,
           pl_format("%s %s %s %s", is_one ? "rank" : "ranks", list, is_one ? "is" : "are", state));
}

static void note_clocks(const struct pl_job *job, struct pl_report *report) {
    const struct pl_part *furthest = NULL, *unchecked = NULL;
    PL_EACH (part, job->parts) {
        if (!part->is_clock_checked && !unchecked) unchecked = part;
        if (part->clock_offset_ns != PL_NONE && part->clock_offset_ns &&
            (!furthest || llabs(part->clock_offset_ns) > llabs(furthest->clock_offset_ns)))
            furthest = part;
    }
    if (furthest)
        arrput(report->notices,
               pl_format("the clocks differ and were aligned on steps; that of %s was %s %s",
                         pl_text(job->model, furthest->host ? furthest->host : furthest->name),
                         pl_duration_text(llabs(furthest->clock_offset_ns)).text,
                         furthest->clock_offset_ns > 0 ? "ahead" : "behind"));
    if (job->clocks == PL_CLOCKS_UNCHECKED)
        arrput(report->notices,
               pl_format("there are no common steps to align the clocks on, so the order of events "
                         "on different hosts is only as good as their clocks"));
    else if (unchecked)
        arrput(report->notices,
               pl_format("%s has no step in common with the others, so its clock is not checked",
                         pl_text(job->model, unchecked->name)));
}

void pl_find_job_troubles(const struct pl_job *job, struct pl_report *report) {
    find_first_death(job, report);
    find_full_hosts(job, report);
    find_lag(job, report);
    find_leaking(job, report);
    for (enum pl_side side = 0; side < PL_SIDE_COUNT; side++) find_imbalance(job, side, report);
    note_ranks(job->missing, "missing", report);
    note_ranks(job->damaged, "damaged; what could be read is merged", report);
    note_clocks(job, report);
}
