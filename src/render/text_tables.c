#include "render/text_tables.h"

#include <inttypes.h>

#include "analyze/labels.h"

#include "base/text.h"
#include "base/units.h"
#include "model/source.h"

enum { WIDEST_PLACE = 36, PLACE_COLUMN = 23, USUAL_ROWS = 10, DEEPEST_INDENT = 24 };

static void put_columns(struct pl_page *page, enum pl_style style, const char *first,
                        const char *second, const char *third) {
    pl_page_put(page, style, "%10s %10s  %s", first, second, third);
}

static void put_header(struct pl_page *page, const char *first, const char *second,
                       const char *third) {
    put_columns(page, PL_FAINT, first, second, third);
    pl_page_end_line(page);
}

static size_t place_columns(const struct pl_page *page, uint32_t frame) {
    PL_AUTO_FREE char *place = pl_label_place(page->model, frame);
    return pl_min(pl_text_columns(place), WIDEST_PLACE);
}

static size_t widest_place(const struct pl_page *page, const struct pl_site *sites, size_t count) {
    size_t columns = 0;
    for (size_t i = 0; i < count; i++)
        columns = pl_max(columns, place_columns(page, sites[i].frame));
    return columns;
}

// The place, a note if there is one, then the source, or else the function. Ends the line.
static void put_place(struct pl_page *page, uint32_t row, size_t columns, const char *note) {
    const struct pl_frame *frame = &page->model->frames[row];
    PL_AUTO_FREE char *place = pl_label_place(page->model, row);
    PL_AUTO_FREE char *source = pl_frame_source(page->model, frame);
    size_t start = page->column;
    pl_page_put(page, frame->flags & PL_FRAME_USER ? PL_ACCENT : PL_PLAIN, "%s", place);
    if (source || note || (frame->file && frame->function)) pl_page_pad(page, start + columns);
    if (note) pl_page_put(page, PL_BOLD, "  %s", note);
    if (source) pl_page_put(page, PL_PLAIN, "  %s", source);
    else if (frame->file && frame->function)
        pl_page_put(page, PL_FAINT, "  in %s", pl_text(page->model, frame->function));
    pl_page_end_line(page);
}

static void put_rest(struct pl_page *page, size_t count, const char *singular, const char *plural) {
    if (!count) return;
    pl_page_pad(page, PLACE_COLUMN);
    pl_page_put(page, PL_FAINT, "%zu more %s", count, count == 1 ? singular : plural);
    pl_page_end_line(page);
}

static void put_remainders(struct pl_page *page, const struct pl_breakdown *breakdown) {
    uint64_t bytes = pl_remainders_sum(breakdown->remainders);
    if (!bytes) return;
    put_columns(page, PL_PLAIN, pl_size_text(bytes).text, "", "");
    for (size_t i = 0; i < PL_REMAINDER_COUNT; i++) {
        if (!breakdown->remainders[i]) continue;
        bytes -= breakdown->remainders[i];
        PL_AUTO_FREE char *part =
            pl_format("%s %s%s", pl_remainder_names[i], pl_size_text(breakdown->remainders[i]).text,
                      bytes ? "," : "");
        for (char *at = part; (at = strchr(at, '_'));) *at = ' ';
        if (page->column + strlen(part) >= pl_page_width(page) && page->column > PLACE_COLUMN)
            pl_page_end_line(page);
        pl_page_pad(page, page->column > PLACE_COLUMN ? page->column + 1 : PLACE_COLUMN);
        pl_page_put(page, PL_FAINT, "%s", part);
    }
    pl_page_end_line(page);
}

// By default the rows go to lines that matter, a large request that was never touched among them.
static bool is_worth_a_row(const struct pl_page *page, const struct pl_site *site,
                           uint64_t total_bytes) {
    bool is_users = page->model->frames[site->frame].flags & PL_FRAME_USER;
    return page->options.top || site->resident_bytes >= total_bytes / (is_users ? 2000 : 100) ||
           site->bytes >= total_bytes / 20;
}

// Other tools and GPUs do not tell requested bytes from resident ones, so their column has the
// blocks.
static struct pl_quantity beside_resident(const struct pl_page *page,
                                          const struct pl_breakdown *breakdown,
                                          const struct pl_site *site) {
    if (!page->model->import.is_imported && !breakdown->is_exact) return pl_size_text(site->bytes);
    struct pl_quantity count = {0};
    if (!page->model->import.counts_no_blocks)
        snprintf(count.text, sizeof count.text, "%" PRIu64, site->count);
    return count;
}

void pl_text_breakdown(struct pl_page *page, const struct pl_breakdown *breakdown,
                       size_t usual_rows) {
    PL_AUTO_ARRAY struct pl_site *shown = NULL;
    PL_AUTO_ARRAY struct pl_site *others = NULL;
    PL_EACH (site, breakdown->sites) {
        if (arrlenu(shown) < pl_page_rows(page, SIZE_MAX, usual_rows) &&
            is_worth_a_row(page, site, breakdown->bytes))
            arrput(shown, *site);
        else arrput(others, *site);
    }
    size_t columns = widest_place(page, shown, arrlenu(shown));
    const struct pl_import *import = &page->model->import;
    if (import->is_imported)
        put_header(page, "Held", import->counts_no_blocks ? "" : "Blocks", "By");
    else if (breakdown->is_exact) put_header(page, "Held", "Blocks", "Line");
    else put_header(page, "Resident", "Requested", "Line");
    PL_EACH (site, shown) {
        PL_AUTO_FREE char *resident =
            pl_format("%s%s", site->estimated ? "~" : "", pl_size_text(site->resident_bytes).text);
        PL_AUTO_FREE char *note =
            site->cow_bytes > pl_max(site->resident_bytes / 10, breakdown->bytes / 100)
                ? pl_format("[%s copied]", pl_size_text(site->cow_bytes).text)
                : NULL;
        put_columns(page, PL_PLAIN, resident, beside_resident(page, breakdown, site).text, "");
        put_place(page, site->frame, columns, note);
    }
    if (others) {
        struct pl_site rest = pl_sites_sum(others, arrlenu(others));
        put_columns(page, PL_PLAIN, pl_size_text(rest.resident_bytes).text,
                    beside_resident(page, breakdown, &rest).text, "");
        put_rest(page, arrlenu(others), import->is_imported ? "holder" : "line",
                 import->is_imported ? "holders" : "lines");
    }
    put_remainders(page, breakdown);
}

static bool passes_through(const struct pl_page *page, const struct pl_call *const *call,
                           const struct pl_call *const *end) {
    // Only the inside of a run of library frames is left out: where it starts and ends says enough.
    if (call + 1 >= end || call[1]->depth != call[0]->depth + 1) return false;
    for (int i = -1; i <= 0; i++)
        if (page->model->frames[call[i]->frame].flags & PL_FRAME_USER) return false;
    return true;
}

// For each call, whether another of its caller's comes after it.
static bool *find_followed(const struct pl_call *const *calls) {
    bool *is_followed = pl_zalloc(arrlenu(calls), sizeof *is_followed);
    PL_AUTO_ARRAY size_t *waiting = NULL; // The latest call and its callers.
    for (size_t i = 0; i < arrlenu(calls); i++) {
        while (arrlen(waiting) && calls[arrlast(waiting)]->depth >= calls[i]->depth) {
            size_t ended = arrpop(waiting);
            is_followed[ended] = calls[ended]->depth == calls[i]->depth;
        }
        arrput(waiting, i);
    }
    return is_followed;
}

// A call is shown if either of its first two weights reaches its `least`.
static void put_tree(struct pl_page *page, const struct pl_call *calls, const uint64_t least[2],
                     struct pl_quantity (*show)(uint64_t)) {
    PL_AUTO_ARRAY const struct pl_call **shown = NULL;
    uint32_t hidden_below = UINT32_MAX;
    PL_EACH (call, calls) {
        if (call->depth > hidden_below) continue;
        bool hidden = (call->weights[0] < least[0] && call->weights[1] < least[1]) ||
                      call->rank >= pl_page_rows(page, SIZE_MAX, USUAL_ROWS);
        hidden_below = hidden ? call->depth : UINT32_MAX;
        if (!hidden) arrput(shown, call);
    }
    // A call is indented only where the stack branches, or deep stacks would leave the page.
    PL_AUTO_ARRAY size_t *indents = NULL;
    PL_AUTO_FREE bool *is_followed = find_followed(shown);
    size_t count = arrlenu(shown), skipped = 0;
    for (size_t i = 0; i < count; i++) {
        const struct pl_call *call = shown[i];
        bool branches = call->rank || is_followed[i];
        PL_EXTEND(indents, (size_t)call->depth + 1);
        size_t indent = indents[call->depth] =
            (call->depth ? indents[call->depth - 1] : 0) + (branches ? 2 : 0);
        size_t column = PLACE_COLUMN + pl_min(indent, DEEPEST_INDENT);
        if (i && !branches && passes_through(page, &shown[i], shown + count)) {
            skipped++;
            continue;
        }
        if (skipped) {
            pl_page_pad(page, column - (branches && indent <= DEEPEST_INDENT ? 2 : 0));
            pl_page_put(page, PL_FAINT, "… %zu library frame%s", skipped, skipped == 1 ? "" : "s");
            pl_page_end_line(page);
            skipped = 0;
        }
        put_columns(page, PL_PLAIN, show(call->weights[0]).text, show(call->weights[1]).text, "");
        pl_page_pad(page, column - (branches ? 2 : 0));
        if (branches) pl_page_put(page, PL_FAINT, "▸ ");
        put_place(page, call->frame, 0, NULL);
    }
}

#define TREE_HEADING "Call stack, outermost first; calls under 1% are left out"

void pl_text_call_tree(struct pl_page *page, const struct pl_view *view) {
    put_header(page, "Resident", "Requested", TREE_HEADING);
    put_tree(page, view->calls, (uint64_t[]){view->breakdown.bytes / 100, UINT64_MAX},
             pl_size_text);
    put_remainders(page, &view->breakdown);
}

static struct pl_quantity time_text(uint64_t time_ns) {
    return time_ns ? pl_duration_text((int64_t)(time_ns & INT64_MAX)) : (struct pl_quantity){0};
}

void pl_text_time_tree(struct pl_page *page, const struct pl_report *report) {
    uint64_t least_ns = (uint64_t)report->profile.busy_ns / 100;
    pl_page_heading(page, "Time by call stack");
    put_header(page, "CPU", "Wait", TREE_HEADING);
    put_tree(page, report->profile.calls, (uint64_t[]){least_ns, least_ns}, time_text);
}

static char *brief_outcome(const struct pl_process *process) {
    if (process->outcome.kind == PL_EXITED)
        return pl_format("exit %" PRIu32, process->outcome.code);
    if (process->outcome.kind == PL_SIGNALED) return pl_label_signal(process->outcome.code);
    if (process->outcome.kind == PL_OOM_KILLED) return pl_format("OOM kill");
    return pl_format(process->ended_ns ? "unknown" : "running");
}

void pl_text_processes(struct pl_page *page, const struct pl_report *report, size_t usual_rows) {
    size_t count = arrlenu(report->processes), shown = pl_page_rows(page, count, usual_rows);
    put_header(page, "Own peak", "Process", "End       Command");
    for (size_t i = 0; i < shown; i++) {
        const struct pl_process_report *result = &report->processes[i];
        const struct pl_process *process = result->process;
        PL_AUTO_FREE char *pid = pl_format("%" PRIu32, process->pid);
        PL_AUTO_FREE char *outcome = brief_outcome(process);
        put_columns(page, PL_PLAIN, result->measured ? pl_size_text(result->peak_bytes).text : "?",
                    pid, "");
        pl_page_put(page, process->outcome.code ? PL_ALARM : PL_PLAIN, "%-9s ", outcome);
        pl_page_put(page, PL_PLAIN, "%s", pl_text(page->model, process->command));
        pl_page_end_line(page);
    }
    put_rest(page, count - shown, "process", "processes");
}

static void put_counted(struct pl_page *page, const struct pl_site *site, size_t columns) {
    PL_AUTO_FREE char *count = pl_format("%" PRIu64, site->count);
    put_columns(page, PL_PLAIN, pl_size_text(site->bytes).text, count, "");
    put_place(page, site->frame, columns, NULL);
}

void pl_text_refusals(struct pl_page *page, const struct pl_refusal_report *refusals) {
    size_t count = arrlenu(refusals), shown = pl_page_rows(page, count, USUAL_ROWS);
    put_header(page, "Largest", "Times", "Line");
    for (size_t i = 0; i < shown; i++) put_counted(page, &refusals[i].site, 0);
    put_rest(page, count - shown, "line", "lines");
}
