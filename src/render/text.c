// The report as text. Its first screen says how the job ended and which lines held the peak.
#include <inttypes.h>

#include "analyze/labels.h"
#include "analyze/leak_rate.h"
#include "analyze/timeline.h"
#include "base/clock.h"
#include "base/units.h"
#include "render/text_sections.h"
#include "render/text_tables.h"

enum { FIRST_SCREEN_PROCESSES = 3, FIRST_SCREEN_FINDINGS = 2 };
enum { MOST_PROCESSES = 12, MOST_DEATHS = 3, FEW_SITES = 5, WIDEST_CHART = 60, USUAL_STEPS = 20 };

// Its figures are what a program or another tool said, not what the kernel did.
static bool is_second_hand(const struct pl_model *model) {
    return model->import.is_imported || (arrlen(model->runs) && model->runs->is_tracked);
}

static void put_outcome(struct pl_page *page, const struct pl_report *report) {
    const struct pl_process *subject = report->subject;
    bool whole = !report->question.pid;
    pl_page_put(page, PL_BOLD, "%s",
                pl_text(page->model, whole ? report->run.command : subject->command));
    pl_page_end_line(page);
    PL_AUTO_FREE char *who =
        whole ? pl_format("The job") : pl_format("Process %" PRIu32, subject->pid);
    PL_AUTO_FREE char *how = pl_label_outcome(subject->outcome);
    struct pl_quantity when =
        pl_duration_text(subject->ended_ns ? subject->ended_ns : report->run.duration_ns);
    if (how)
        pl_page_put(page, subject->outcome.code ? PL_ALARM : PL_PLAIN, "%s %s %s %s.", who, how,
                    whole ? "after" : "at", when.text);
    else if (report->run.is_tracked)
        pl_page_put(page, PL_PLAIN, "The blocks that it tracked itself, over %s.", when.text);
    else if (report->run.held_before_bytes && report->run.finished && !subject->ended_ns)
        pl_page_put(page, PL_PLAIN, "Recorded for %s. The process held %s before.", when.text,
                    pl_size_text(report->run.held_before_bytes).text);
    else if (subject->ended_ns)
        pl_page_put(page, PL_PLAIN, "%s ended after %s; how is not known.", who, when.text);
    else
        pl_page_put(page, PL_PLAIN, "%s was still running when the capture stops, at %s.", who,
                    when.text);
    pl_page_end_line(page);
    PL_AUTO_FREE char *cause = pl_label_cause(page->model, subject);
    if (cause) pl_page_wrap(page, subject->outcome.code ? PL_ALARM : PL_PLAIN, 0, cause);
}

static void put_origin(struct pl_page *page, const struct pl_report *report) {
    const struct pl_model *model = page->model;
    uint64_t events = 0;
    PL_EACH (input, model->inputs) events += input->events;
    pl_page_put(page, PL_BOLD, "%s", pl_text(model, model->name));
    pl_page_put(page, PL_PLAIN, ": %s", model->inputs->format);
    if (arrlen(model->inputs) > 1)
        pl_page_put(page, PL_PLAIN, ", %td files", arrlen(model->inputs));
    if (model->import.rank != PL_NONE)
        pl_page_put(page, PL_PLAIN, ", rank %" PRId64, model->import.rank);
    pl_page_put(page, PL_PLAIN, ", %" PRIu64 " record%s", events, events == 1 ? "" : "s");
    if (report->run.duration_ns && !model->import.is_untimed)
        pl_page_put(page, PL_PLAIN, " over %s", pl_duration_text(report->run.duration_ns).text);
    if (report->devices)
        pl_page_put(page, report->severity > PL_MODERATE ? PL_ALARM : PL_PLAIN, ". Severity: %s",
                    pl_severity_names[report->severity]);
    pl_page_put(page, PL_PLAIN, ".");
    pl_page_end_line(page);
    pl_page_wrap(page, PL_PLAIN, 0, pl_text(model, report->run.command));
}

static void put_headlines(struct pl_page *page, const struct pl_report *report) {
    for (size_t i = 0; i < pl_min(arrlenu(report->findings), FIRST_SCREEN_FINDINGS); i++) {
        pl_page_put(page, report->findings[i].severity > PL_MODERATE ? PL_ALARM : PL_BOLD, "%s.",
                    report->findings[i].title);
        pl_page_end_line(page);
    }
}

static void put_chart(struct pl_page *page, const struct pl_report *report,
                      const struct pl_device_report *device) {
    uint64_t highs[WIDEST_CHART];
    size_t count = pl_min(WIDEST_CHART, pl_page_width(page) - 16);
    pl_timeline_highs(device->timeline, report->run.duration_ns, highs, count);
    PL_AUTO_FREE char *chart = pl_page_bars(highs, count, device->peak.breakdown.bytes);
    bool is_timed = !page->model->import.is_untimed;
    pl_page_put(page, PL_FAINT, is_timed ? "0 s " : "start ");
    pl_page_put(page, PL_ACCENT, "%s", chart);
    pl_page_put(page, PL_FAINT, " %s",
                is_timed ? pl_duration_text(report->run.duration_ns).text : "end");
    pl_page_end_line(page);
}

static bool has_much_slack(const struct pl_breakdown *breakdown) {
    return breakdown->remainders[PL_ALLOCATOR_SLACK] > pl_max(breakdown->bytes / 5, 32 * PL_MIB);
}

// The sites get what the rest leaves of a terminal of 24 lines, less one for the prompt.
static size_t rows_for_sites(const struct pl_report *report) {
    enum { SCREEN = 23, ALWAYS_THERE = 15, FEWEST = 3 };
    size_t others = ALWAYS_THERE + pl_min(arrlenu(report->findings), FIRST_SCREEN_FINDINGS) +
                    pl_min(arrlenu(report->processes), FIRST_SCREEN_PROCESSES + 1);
    others += report->devices && has_much_slack(&report->devices->peak.breakdown);
    return pl_max(pl_excess(SCREEN, others), FEWEST);
}

static void put_peak(struct pl_page *page, const struct pl_device_report *device) {
    uint64_t peak_bytes = device->peak.breakdown.bytes;
    pl_page_put(page, PL_BOLD, "Peak %s", pl_size_text(peak_bytes).text);
    if ((is_second_hand(page->model) || device->is_exact || strchr(device->name, '/')) &&
        strcmp(device->name, "total") != 0)
        pl_page_put(page, PL_BOLD, " on %s", device->name);
    if (device->peak.time_ns != PL_NONE)
        pl_page_put(page, PL_PLAIN, " at %s", pl_duration_text(device->peak.time_ns).text);
    if (device->peak_row)
        pl_page_put(page, PL_PLAIN, " at execution step %" PRId64 " of training step %" PRId64,
                    device->peak_row->execution_step, device->peak_row->training_step);
    if (device->peak_frame && page->model->import.is_imported) {
        PL_AUTO_FREE char *place = pl_label_place(page->model, device->peak_frame);
        pl_page_put(page, PL_PLAIN, " in %s", place);
    }
    if (device->limit_bytes)
        pl_page_put(page, PL_PLAIN, ", %.0f%% of the %s limit (%s)",
                    100.0 * (double)peak_bytes / (double)device->limit_bytes,
                    pl_size_text(device->limit_bytes).text, device->limit_source);
    if (device->reserved_peak_bytes != PL_NONE)
        pl_page_put(page, PL_PLAIN, "; %s reserved",
                    pl_size_text((uint64_t)device->reserved_peak_bytes).text);
    if (device->utilization_percent != PL_NONE)
        pl_page_put(page, PL_PLAIN, "; %" PRId64 "%% utilised", device->utilization_percent);
    pl_page_put(page, PL_PLAIN, ".");
    pl_page_end_line(page);
}

static void put_holders(struct pl_page *page, const struct pl_report *report,
                        const struct pl_view *view) {
    size_t rows =
        page->options.brief ? rows_for_sites(report) : pl_min(rows_for_sites(report) + 2, 10);
    if (report->question.by_stack) pl_text_call_tree(page, view);
    else pl_text_breakdown(page, &view->breakdown, rows);
    bool has_lines = false;
    PL_EACH (site, view->breakdown.sites) has_lines |= page->model->frames[site->frame].file != 0;
    if (!view->operators || !has_lines) return;
    pl_page_heading(page, "The same by operator");
    pl_text_breakdown(page, &(struct pl_breakdown){view->breakdown.bytes, view->operators},
                      FEW_SITES);
}

// The one that the summary has room for; NULL if no GPU was recorded.
static const struct pl_device_report *fullest_gpu(const struct pl_report *report) {
    const struct pl_device_report *fullest = NULL;
    PL_EACH (device, report->devices) {
        if (device->card.card &&
            (!fullest || device->peak.breakdown.bytes > fullest->peak.breakdown.bytes))
            fullest = device;
    }
    return fullest;
}

static void put_device(struct pl_page *page, const struct pl_report *report,
                       const struct pl_device_report *device) {
    bool is_summed_up = page->options.brief && device->is_exact && device != fullest_gpu(report);
    if (is_second_hand(page->model) || device->is_exact || pl_report_is_merged(report))
        pl_page_end_line(page);
    put_peak(page, device);
    if (is_summed_up || (device->is_exact && !device->peak.breakdown.bytes)) return;
    if (arrlen(device->timeline) > page->model->import.is_imported) put_chart(page, report, device);
    const struct pl_view *view = device->chosen.is_known ? &device->chosen : &device->peak;
    if (view == &device->chosen) {
        PL_AUTO_FREE char *heading =
            pl_format("Held at %s: %s", pl_duration_text(view->time_ns).text,
                      pl_size_text(view->breakdown.bytes).text);
        pl_page_heading(page, heading);
    } else if (device->has_holders) pl_page_end_line(page);
    if (device->has_holders) put_holders(page, report, view);
    if (view == &device->peak && !report->question.pid) pl_text_card_sum(page, &device->card);
    if (is_second_hand(page->model) || device->is_exact) return;
    if (has_much_slack(&view->breakdown))
        pl_page_wrap(page, PL_FAINT, 0,
                     "Allocator slack is memory that was freed, and that malloc or Python keeps.");
    if (view != &device->peak) return;
    pl_page_put(
        page, PL_FAINT, "Shared pages count once. Not counted: mapped files %s, peakline %s.",
        pl_size_text(device->file_backed_bytes).text, pl_size_text(device->profiler_bytes).text);
    pl_page_end_line(page);
}

static void put_dump(struct pl_page *page, const struct pl_device_report *device) {
    if (!device->end.is_known || !page->model->import.has_dump) return;
    const struct pl_imported_device *imported = device->imported;
    pl_page_end_line(page);
    pl_page_put(page, PL_BOLD, "Held when the file was written: %s",
                pl_size_text(device->end.breakdown.bytes).text);
    if (strcmp(device->name, "total") != 0) pl_page_put(page, PL_BOLD, " on %s", device->name);
    if (imported->end_reserved_bytes != PL_NONE)
        pl_page_put(page, PL_PLAIN, "; %s reserved",
                    pl_size_text((uint64_t)imported->end_reserved_bytes).text);
    if (imported->largest_free_bytes != PL_NONE)
        pl_page_put(page, PL_PLAIN, "; largest free block %s",
                    pl_size_text((uint64_t)imported->largest_free_bytes).text);
    pl_page_end_line(page);
    if (device->has_holders) pl_text_breakdown(page, &device->end.breakdown, FEW_SITES);
}

static void put_leftovers(struct pl_page *page, const struct pl_device_report *device) {
    const struct pl_breakdown *end = &device->end.breakdown;
    if (!device->is_exact || !end->sites) return;
    PL_AUTO_FREE char *heading =
        pl_format("Held on %s at the end: %s", device->name, pl_size_text(end->bytes).text);
    pl_page_heading(page, heading);
    pl_text_breakdown(page, end, FEW_SITES);
}

static void put_refusals(struct pl_page *page, const struct pl_report *report) {
    if (!report->refusals) return;
    pl_page_heading(page, "Allocations that failed");
    pl_text_refusals(page, report->refusals);
    size_t shown = 0;
    PL_EACH (refusal, report->refusals) {
        // Another tool's file has one such picture for each device; a capture, one for each line.
        bool is_imported = page->model->import.is_imported;
        if (!refusal->held.is_known || (!is_imported && shown++ >= MOST_DEATHS)) continue;
        PL_AUTO_FREE char *place = pl_label_place(page->model, refusal->site.frame);
        PL_AUTO_FREE char *moment =
            pl_format(is_imported ? "at its last failure" : "when %s was refused", place);
        PL_AUTO_FREE char *heading = pl_format("Held on %s %s: %s", refusal->device, moment,
                                               pl_size_text(refusal->held.breakdown.bytes).text);
        pl_page_heading(page, heading);
        pl_text_breakdown(page, &refusal->held.breakdown, FEW_SITES);
    }
}

static void put_growth(struct pl_page *page, const struct pl_report *report) {
    PL_EACH (device, report->devices) {
        if (page->model->import.is_imported || !device->peak_frame ||
            report->question.at_ns != PL_NONE)
            continue;
        PL_AUTO_FREE char *place = pl_label_place(page->model, device->peak_frame);
        pl_page_put(page, PL_PLAIN, "The last line to grow before the peak on %s was %s.",
                    device->name, place);
        // Warm-up that has ended is no trend.
        if (device->growth_bytes_per_s > 0 && pl_leak_per_second(report, device) > 0)
            pl_page_put(page, PL_PLAIN, " Growth: %s a second.",
                        pl_size_text((uint64_t)device->growth_bytes_per_s).text);
        pl_page_end_line(page);
    }
}

static void put_findings(struct pl_page *page, const struct pl_report *report) {
    if (arrlen(report->findings)) pl_page_heading(page, "Findings");
    PL_EACH (finding, report->findings) {
        pl_page_wrap(page, finding->severity > PL_MODERATE ? PL_ALARM : PL_BOLD, 2, finding->title);
        pl_page_wrap(page, PL_PLAIN, 4, finding->evidence);
        pl_page_wrap(page, PL_PLAIN, 4, finding->advice);
    }
}

static void put_deaths(struct pl_page *page, const struct pl_report *report) {
    size_t shown = 0;
    PL_EACH (result, report->processes) {
        uint32_t raised = result->process->exception.type;
        if ((result->process->outcome.kind < PL_SIGNALED && !raised) ||
            !arrlen(result->at_end.sites) || shown++ >= MOST_DEATHS)
            continue;
        PL_AUTO_FREE char *how = raised ? pl_format("raised %s", pl_text(page->model, raised))
                                        : pl_label_outcome(result->process->outcome);
        PL_AUTO_FREE char *heading =
            pl_format("Held by process %" PRIu32 " when it %s", result->process->pid, how);
        pl_page_heading(page, heading);
        pl_text_breakdown(page, &result->at_end, FEW_SITES);
    }
}

// Of a job's many devices: the RAM that came nearest its limit or was fullest, and the fullest GPU.
static void put_fullest_devices(struct pl_page *page, const struct pl_report *report) {
    const struct pl_device_report *fullest[PL_SIDE_COUNT] = {0};
    PL_EACH (device, report->devices) {
        const struct pl_device_report **best =
            &fullest[pl_device_is_gpu(page->model, device->row) ? PL_GPU : PL_HOST];
        if (!*best || (device->severity == (*best)->severity
                           ? device->peak.breakdown.bytes > (*best)->peak.breakdown.bytes
                           : device->severity > (*best)->severity))
            *best = device;
    }
    for (size_t side = 0; side < PL_SIDE_COUNT; side++)
        if (fullest[side]) put_device(page, report, fullest[side]);
}

static void put_notices(struct pl_page *page, const struct pl_report *report) {
    PL_EACH (notice, report->notices) {
        pl_page_put(page, PL_BOLD, "Note: ");
        pl_page_wrap(page, PL_PLAIN, page->column, *notice);
    }
}

static void put_merged(struct pl_page *page, const struct pl_report *report) {
    pl_text_job_origin(page, report);
    put_headlines(page, report);
    put_notices(page, report);
    pl_text_job(page, report->job);
    put_fullest_devices(page, report);
    put_findings(page, report);
    put_refusals(page, report);
    put_deaths(page, report);
    pl_text_work(page, report);
    pl_text_lines(page, report);
}

static void put_run(struct pl_page *page, const struct pl_report *report) {
    bool is_recorded = !page->model->import.is_imported;
    if (!arrlen(report->model->runs) && !arrlen(report->processes)) {
        pl_page_wrap(page, PL_PLAIN, 0, "Nothing in this input is intact.");
        return;
    }
    (is_recorded ? put_outcome : put_origin)(page, report);
    put_headlines(page, report);
    if (is_recorded) pl_text_time(page, report);
    PL_EACH (device, report->devices) put_device(page, report, device);
    if (is_recorded || report->notices) pl_page_end_line(page);
    if (!is_second_hand(page->model))
        pl_text_processes(page, report,
                          page->options.brief ? FIRST_SCREEN_PROCESSES : MOST_PROCESSES);
    put_notices(page, report);
    if (page->options.brief) return;
    put_growth(page, report);
    if (report->job) pl_text_job(page, report->job);
    put_findings(page, report);
    put_refusals(page, report);
    put_deaths(page, report);
    pl_text_cards(page, report);
    PL_EACH (device, report->devices) put_dump(page, device);
    PL_EACH (device, report->devices) put_leftovers(page, device);
    pl_text_steps(page, report, USUAL_STEPS);
    pl_text_step_totals(page, (struct pl_reports){report, 1});
    pl_text_work(page, report);
    pl_text_holdings(page, report);
    pl_text_diagnosis(page, report);
    if (report->question.at_ns == PL_NONE) pl_text_lines(page, report);
    pl_text_patterns(page, report);
}

void pl_render_text(FILE *out, struct pl_reports reports, struct pl_render_options options) {
    struct pl_page page = {.out = out, .options = options};
    size_t with_steps = 0;
    for (const struct pl_report *report = reports.runs; report < reports.runs + reports.count;
         report++) {
        page.model = report->model;
        with_steps += report->steps.phases != NULL;
        if (report > reports.runs) pl_page_end_line(&page);
        if (reports.count > 1) {
            pl_page_put(&page, PL_ACCENT, "━━ %s ━━", pl_text(page.model, page.model->name));
            pl_page_end_line(&page);
        }
        (pl_report_is_merged(report) ? put_merged : put_run)(&page, report);
    }
    if (with_steps < 2) return;
    pl_page_end_line(&page);
    pl_page_put(&page, PL_ACCENT, "━━ All runs ━━");
    pl_page_end_line(&page);
    pl_text_step_totals(&page, reports);
}
