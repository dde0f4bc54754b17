// The ranks of a job side by side, as text.
#include <inttypes.h>

#include "analyze/labels.h"
#include "base/units.h"
#include "render/grid.h"
#include "render/text_sections.h"

enum { USUAL_RANKS = 16, USUAL_HOSTS = 8, USUAL_LINES = 5, USUAL_STEPS = 10, BARS = 16 };

void pl_text_job_origin(struct pl_page *page, const struct pl_report *report) {
    const struct pl_job *job = report->job;
    pl_page_put(page, PL_BOLD, "%s", pl_text(job->model, job->model->name));
    pl_page_put(page, PL_PLAIN, ": %td", arrlen(job->ranks));
    if (job->world_size > arrlen(job->ranks))
        pl_page_put(page, PL_PLAIN, " of %" PRId64, job->world_size);
    pl_page_put(page, PL_PLAIN, job->ranks->number == PL_NONE ? " workers" : " ranks");
    if (job->hosts)
        pl_page_put(page, PL_PLAIN, " on %td host%s", arrlen(job->hosts),
                    arrlen(job->hosts) == 1 ? "" : "s");
    if (job->duration_ns)
        pl_page_put(page, PL_PLAIN, " over %s", pl_duration_text(job->duration_ns).text);
    pl_page_put(page, PL_PLAIN, ", from %td files (%s).", arrlen(job->model->inputs),
                job->model->inputs->format);
    pl_page_end_line(page);
    if (!report->run.command) return;
    pl_page_put(page, PL_PLAIN, "%s", pl_text(job->model, report->run.command));
    pl_page_end_line(page);
}

static void put_who(struct pl_grid *grid, const struct pl_job *job, const struct pl_rank *rank) {
    if (rank->number == PL_NONE) pl_grid_put(grid, "%s", pl_text(job->model, rank->name));
    else pl_grid_count(grid, rank->number);
}

static void put_remarks(struct pl_grid *grid, const struct pl_job *job,
                        const struct pl_rank *rank) {
    PL_AUTO_FREE char *fate =
        pl_rank_has_failed(rank) || rank->is_unfinished ? pl_rank_fate(rank) : NULL;
    const char *first = rank->was_stopped ? ", stopped first" : ", failed first";
    PL_AUTO_FREE char *remarks = pl_format(
        "%s%s%s%s%s%s", rank == job->first_dead ? first : "", fate ? ", " : "", fate ? fate : "",
        rank->leak.frame ? ", leaks" : "", rank == job->lagging ? ", lags" : "",
        job->parts[rank->part].is_damaged ? ", damaged" : "");
    pl_grid_put(grid, "%s", *remarks ? remarks + strlen(", ") : "");
}

static void put_ranks(struct pl_page *page, const struct pl_job *job) {
    PL_AUTO_ARRAY const struct pl_rank **ranks =
        pl_job_telling_ranks(job, pl_page_rows(page, arrlenu(job->ranks), USUAL_RANKS));
    enum pl_side charted = job->contrasts[PL_GPU].worst ? PL_GPU : PL_HOST;
    const struct pl_rank *worst = job->contrasts[charted].worst;
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Rank|<Host|Peak|GPU peak|Step|In collectives|Late in|<Remarks|<Over time");
    PL_EACH (row, ranks) {
        const struct pl_rank *rank = *row;
        put_who(&grid, job, rank);
        pl_grid_put(&grid, "%s", arrlen(job->hosts) > 1 ? pl_text(job->model, rank->host) : "");
        for (size_t side = 0; side < PL_SIDE_COUNT; side++)
            pl_grid_size(&grid, rank->memory[side].device ? (int64_t)rank->memory[side].peak_bytes
                                                          : PL_NONE);
        pl_grid_time(&grid, rank->step_ns);
        pl_grid_time(&grid, rank->collective_ns);
        pl_grid_put(&grid, rank->straggles ? "%" PRId64 " of %td" : "", rank->straggles,
                    arrlen(job->steps));
        put_remarks(&grid, job, rank);
        uint64_t highs[BARS];
        pl_rank_highs(job, rank, charted, highs, BARS);
        PL_AUTO_FREE char *bars = worst && rank->memory[charted].timeline
                                      ? pl_page_bars(highs, BARS, worst->memory[charted].peak_bytes)
                                      : NULL;
        pl_grid_put(&grid, "%s", bars ? bars : "");
    }
    pl_grid_print(page, &grid, "Ranks", arrlenu(job->ranks) - arrlenu(ranks));
}

static void put_hosts(struct pl_page *page, const struct pl_job *job) {
    PL_AUTO_ARRAY const struct pl_host **hosts =
        pl_job_telling_hosts(job, pl_page_rows(page, arrlenu(job->hosts), USUAL_HOSTS));
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "<Host|Peak|At|Limit|Used|<Ranks");
    PL_EACH (row, hosts) {
        const struct pl_host *host = *row;
        PL_AUTO_ARRAY struct pl_number_range *ranges = NULL;
        PL_EACH (rank, host->ranks) {
            if (job->ranks[*rank].number != PL_NONE)
                pl_ranges_extend(&ranges, job->ranks[*rank].number);
        }
        PL_AUTO_FREE char *list = pl_ranges_text(ranges);
        pl_grid_put(&grid, "%s", pl_text(job->model, host->name));
        pl_grid_size(&grid, host->peak_bytes);
        pl_grid_time(&grid, host->peak_ns);
        pl_grid_size(&grid, host->limit_bytes);
        pl_grid_put(&grid, host->limit_bytes > 0 ? "%.0f%%" : "",
                    100.0 * (double)host->peak_bytes / (double)host->limit_bytes);
        pl_grid_put(&grid, "%s", list);
    }
    pl_grid_print(page, &grid, "Hosts", arrlenu(job->hosts) - arrlenu(hosts));
}

static void put_contrast(struct pl_page *page, const struct pl_job *job, enum pl_side side) {
    const struct pl_contrast *contrast = &job->contrasts[side];
    if (!contrast->lines) return;
    size_t shown = pl_page_rows(page, arrlenu(contrast->lines), USUAL_LINES);
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "Held|Median|Excess|<Line");
    for (const struct pl_line_excess *line = contrast->lines; line < contrast->lines + shown;
         line++) {
        PL_AUTO_FREE char *place = pl_label_place(job->model, line->frame);
        pl_grid_size(&grid, (int64_t)line->bytes);
        pl_grid_size(&grid, (int64_t)line->median_bytes);
        pl_grid_size(&grid, (int64_t)(line->bytes - line->median_bytes));
        pl_grid_put(&grid, "%s", place);
    }
    PL_AUTO_FREE char *title =
        pl_format("Where %s (%s%s) differs from the others' median (%s)",
                  pl_text(job->model, contrast->worst->name),
                  pl_size_text(contrast->worst->memory[side].peak_bytes).text,
                  side == PL_GPU ? " on its GPU" : "", pl_size_text(contrast->median_bytes).text);
    pl_grid_print(page, &grid, title, arrlenu(contrast->lines) - shown);
}

static void put_stragglers(struct pl_page *page, const struct pl_job *job) {
    static const char *const reasons[] = {[PL_WAITED_LEAST] = "waited least",
                                          [PL_TOOK_LONGEST] = "took longest",
                                          [PL_STARTED_LAST] = "started last",
                                          [PL_LAGS_OVERALL] = "lags overall",
                                          [PL_EVEN] = ""};
    PL_AUTO_ARRAY const struct pl_joint_step **steps =
        pl_job_telling_steps(job, pl_page_rows(page, arrlenu(job->steps), USUAL_STEPS));
    struct pl_grid grid = {0};
    pl_grid_head(&grid, "No.|<Phase|Median|In collectives|Straggler|By|<Because it");
    PL_EACH (row, steps) {
        const struct pl_joint_step *joint = *row;
        const struct pl_step *step = &job->model->steps[joint->turns->step];
        pl_grid_count(&grid, step->number);
        pl_grid_put(&grid, "%s", pl_phase_names[step->phase]);
        pl_grid_time(&grid, joint->median_ns);
        pl_grid_time(&grid, joint->collective_ns);
        if (joint->straggler) put_who(&grid, job, joint->straggler);
        else pl_grid_put(&grid, "none");
        pl_grid_time(&grid, joint->lag_ns);
        pl_grid_put(&grid, "%s", reasons[joint->basis]);
    }
    pl_grid_print(page, &grid, "The straggler in each step", arrlenu(job->steps) - arrlenu(steps));
}

void pl_text_job(struct pl_page *whole, const struct pl_job *job) {
    struct pl_page page = *whole;
    page.model = job->model;
    if (arrlen(job->ranks) < 2) return;
    put_ranks(&page, job);
    if (arrlen(job->parts) > 1) put_hosts(&page, job);
    for (enum pl_side side = 0; side < PL_SIDE_COUNT; side++) put_contrast(&page, job, side);
    put_stragglers(&page, job);
}
