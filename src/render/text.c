// The report as text. Its first screen says how the job ended and which lines held the peak.
#include <inttypes.h>

#include "analyze/labels.h"
#include "analyze/timeline.h"
#include "base/units.h"
#include "render/text_tables.h"

enum { FIRST_SCREEN_PROCESSES = 3, FIRST_SCREEN_FINDINGS = 2 };
enum { MOST_PROCESSES = 12, MOST_DEATHS = 3, SITES_AT_DEATH = 5, WIDEST_CHART = 60 };

static void put_verdict(struct pl_page *page, const struct pl_report *report) {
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
        pl_page_put(page, subject->outcome.code ? PL_ALARM : PL_PLAIN, "%s %s after %s.", who, how,
                    when.text);
    else if (subject->ended_ns)
        pl_page_put(page, PL_PLAIN, "%s ended after %s; how is not known.", who, when.text);
    else
        pl_page_put(page, PL_PLAIN, "%s was still running when the capture stops, at %s.", who,
                    when.text);
    pl_page_end_line(page);
    for (size_t i = 0; i < pl_min(arrlenu(report->findings), FIRST_SCREEN_FINDINGS); i++) {
        pl_page_put(page, report->findings[i].severity > PL_MODERATE ? PL_ALARM : PL_BOLD, "%s.",
                    report->findings[i].title);
        pl_page_end_line(page);
    }
}

static void put_chart(struct pl_page *page, const struct pl_report *report,
                      const struct pl_device_report *device) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    uint64_t highs[WIDEST_CHART];
    size_t count = pl_min(WIDEST_CHART, pl_page_width(page) - 16);
    pl_timeline_highs(device->timeline, report->run.duration_ns, highs, count);
    char chart[WIDEST_CHART * 4], *end = chart;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(
            end, highs[i]
                     ? bars[pl_min(pl_scale(highs[i], PL_COUNT(bars), device->peak.breakdown.bytes),
                                   PL_COUNT(bars) - 1)]
                     : " ");
    pl_page_put(page, PL_FAINT, "0 s ");
    pl_page_put(page, PL_ACCENT, "%s", chart);
    pl_page_put(page, PL_FAINT, " %s", pl_duration_text(report->run.duration_ns).text);
    pl_page_end_line(page);
}

// The sites get what the rest leaves of a terminal of 24 lines, less one for the prompt.
static size_t rows_for_sites(const struct pl_report *report) {
    enum { SCREEN = 23, ALWAYS_THERE = 14, FEWEST = 3 };
    size_t others = ALWAYS_THERE + pl_min(arrlenu(report->findings), FIRST_SCREEN_FINDINGS) +
                    pl_min(arrlenu(report->processes), FIRST_SCREEN_PROCESSES + 1);
    return pl_max(pl_excess(SCREEN, others), FEWEST);
}

static void put_device(struct pl_page *page, const struct pl_report *report,
                       const struct pl_device_report *device) {
    uint64_t peak_bytes = device->peak.breakdown.bytes;
    pl_page_put(page, PL_BOLD, "Peak %s", pl_size_text(peak_bytes).text);
    pl_page_put(page, PL_PLAIN, " at %s", pl_duration_text(device->peak.time_ns).text);
    if (device->limit_bytes)
        pl_page_put(page, PL_PLAIN, ", %.0f%% of the %s limit (%s)",
                    100.0 * (double)peak_bytes / (double)device->limit_bytes,
                    pl_size_text(device->limit_bytes).text, device->limit_source);
    pl_page_put(page, PL_PLAIN, ".");
    pl_page_end_line(page);
    put_chart(page, report, device);

    const struct pl_view *view = report->question.earlier ? &device->chosen : &device->peak;
    PL_AUTO_FREE char *heading = pl_format("Held at %s: %s", pl_duration_text(view->time_ns).text,
                                           pl_size_text(view->breakdown.bytes).text);
    if (view == &device->chosen) pl_page_heading(page, heading);
    else pl_page_end_line(page);
    if (report->question.by_stack) pl_text_call_tree(page, view);
    else
        pl_text_breakdown(page, &view->breakdown,
                          page->options.brief ? rows_for_sites(report)
                                              : pl_min(rows_for_sites(report) + 2, 10));
    if (view != &device->peak) return;
    pl_page_put(
        page, PL_FAINT, "Shared pages count once. Not counted: mapped files %s, peakline %s.",
        pl_size_text(device->file_backed_bytes).text, pl_size_text(device->profiler_bytes).text);
    pl_page_end_line(page);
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
        if (result->process->outcome.kind < PL_SIGNALED || !arrlen(result->at_end.sites) ||
            shown++ >= MOST_DEATHS)
            continue;
        PL_AUTO_FREE char *how = pl_label_outcome(result->process->outcome);
        PL_AUTO_FREE char *heading =
            pl_format("Held by process %" PRIu32 " when it %s", result->process->pid, how);
        pl_page_heading(page, heading);
        pl_text_breakdown(page, &result->at_end, SITES_AT_DEATH);
    }
}

void pl_render_text(FILE *out, const struct pl_report *report, struct pl_render_options options) {
    struct pl_page page = {.out = out, .model = report->model, .options = options};
    if (!arrlen(report->model->runs) && !arrlen(report->processes)) {
        pl_page_wrap(&page, PL_PLAIN, 0, "Nothing in this input is intact.");
        return;
    }
    put_verdict(&page, report);
    PL_EACH (device, report->devices) put_device(&page, report, device);
    pl_page_end_line(&page);
    pl_text_processes(&page, report, options.brief ? FIRST_SCREEN_PROCESSES : MOST_PROCESSES);
    PL_EACH (notice, report->notices) {
        pl_page_put(&page, PL_BOLD, "Note: ");
        pl_page_wrap(&page, PL_PLAIN, page.column, *notice);
    }
    if (options.brief) return;
    put_findings(&page, report);
    if (arrlen(report->refusals)) {
        pl_page_heading(&page, "Allocations that failed");
        pl_text_refusals(&page, report->refusals);
    }
    put_deaths(&page, report);
    if (arrlen(report->lines) && !report->question.earlier) {
        pl_page_heading(&page, "Allocated over the whole run, whether or not it was freed");
        pl_text_lines(&page, report->lines);
    }
}
