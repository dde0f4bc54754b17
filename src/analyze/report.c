#include "analyze/report.h"

#include <inttypes.h>

#include "analyze/devices.h"
#include "analyze/findings.h"
#include "analyze/leaks.h"
#include "base/clock.h"
#include "model/sites.h"

const char *const pl_severity_names[] = {
    [PL_MODERATE] = "moderate", [PL_HIGH] = "high", [PL_CRITICAL] = "critical"};

static int by_peak(const void *left, const void *right) {
    const struct pl_process_report *a = left, *b = right;
    int order = pl_compare(b->peak_bytes, a->peak_bytes);
    return order ? order : pl_compare((uintptr_t)a->process, (uintptr_t)b->process);
}

static void add_processes(struct pl_report *report, const struct pl_books *books, uint32_t only) {
    const struct pl_model *model = report->model;
    PL_AUTO_FREE uint32_t **accounts = pl_zalloc(arrlenu(model->processes), sizeof *accounts);
    for (uint32_t row = 0; row < arrlenu(model->accounts); row++)
        if (!model->accounts[row].device) arrput(accounts[model->accounts[row].process], row);
    for (uint32_t row = 0; row < arrlenu(model->processes); row++) {
        PL_AUTO_ARRAY uint32_t *own = accounts[row];
        if (!model->processes[row].pid || (only && row != only)) continue;
        struct pl_process_report result = {.process = &model->processes[row]};
        if (own) {
            result.measured = model->accounts[*own].peak.mark;
            result.detailed = !model->accounts[*own].folded && !result.process->unfollowed_because;
            result.peak_bytes = model->accounts[*own].peak.bytes;
            result.at_end = pl_breakdown_make(books, own, PL_AT_END, 0);
        }
        arrput(report->processes, result);
    }
    PL_SORT(report->processes, by_peak);
}

static int by_request(const void *left, const void *right) {
    const struct pl_refusal_report *a = left, *b = right;
    int order = pl_compare(b->site.bytes, a->site.bytes);
    return order ? order : pl_compare(a->site.frame, b->site.frame);
}

static void add_refusals(struct pl_report *report, const struct pl_books *books, uint32_t only) {
    const struct pl_model *model = report->model;
    PL_AUTO_MAP struct pl_map index = {0};
    PL_AUTO_MAP struct pl_map listed = {0};
    PL_EACH (refusal, model->refusals) {
        const struct pl_account *account = &model->accounts[refusal->account];
        if (only && account->process != only) continue;
        uint32_t frame = books->sites[refusal->stack], pid = model->processes[account->process].pid;
        uint32_t position = pl_map_get(&index, pl_pair(account->device, frame));
        if (position == PL_ABSENT) {
            pl_map_put(&index, pl_pair(account->device, frame),
                       position = (uint32_t)arrlen(report->refusals));
            struct pl_refusal_report first = {
                .site.frame = frame,
                .device = pl_text(model, model->devices[account->device].name)};
            arrput(report->refusals, first);
        }
        struct pl_refusal_report *result = &report->refusals[position];
        if (refusal->bytes >= result->site.bytes) result->site.stack = refusal->stack;
        if (!result->latest || refusal->time_ns >= result->latest->time_ns)
            result->latest = refusal;
        result->site.bytes = pl_max(result->site.bytes, refusal->bytes);
        result->site.count += refusal->count;
        if (pl_map_get(&listed, pl_pair(position, pid)) == PL_ABSENT)
            arrput(result->site.pids, pid);
        pl_map_put(&listed, pl_pair(position, pid), 0);
    }
    PL_SORT(report->refusals, by_request);
    PL_EACH (result, report->refusals) {
        result->held = pl_view_of_still(report, books, result->latest->holders, PL_NONE);
        uint32_t device = model->accounts[result->latest->account].device;
        result->is_on_gpu = pl_device_is_recorded_gpu(model, device);
        if (result->is_on_gpu)
            result->shortage =
                pl_shortage_explain(result->latest, model->devices[device].limit_bytes);
    }
}

// A small helper that came and went, such as the ldconfig that importing PyTorch runs, is listed
// among the processes but is not worth a note. Nor is a child that was killed as it started.
static bool needs_notice(const struct pl_report *report, const struct pl_process_report *result) {
    const struct pl_process *process = result->process;
    bool is_over = process->outcome.kind == PL_EXITED || process->outcome.kind == PL_SIGNALED;
    bool slight = process != report->subject && is_over &&
                  process->ended_ns - process->started_ns < PL_SECOND &&
                  result->peak_bytes < 4 * PL_MIB;
    return process->unfollowed_because && !slight;
}

// PyTorch names each Python call once, and never follows it from line to line.
static bool has_rough_lines(const struct pl_report *report) {
    if (!report->rankings.work[PL_PYTHON_CALL]) return false;
    PL_EACH (line, report->profile.rows[PL_SCOPE_LINE]) {
        if (report->model->frames[line->frame].line) return true;
    }
    return false;
}

static void add_notices(struct pl_report *report) {
    const struct pl_model *model = report->model;
    PL_EACH (notice, model->notices) {
        if (notice->text) arrput(report->notices, pl_format("%s", pl_text(model, notice->text)));
    }
    if (report->run.dropped_records)
        arrput(report->notices,
               pl_format("%" PRIu64 " records were dropped because the recorder "
                         "fell behind, so figures by line%s may be off",
                         report->run.dropped_records, model->steps ? " and counts of steps" : ""));
    if (report->run.unlisted_processes)
        arrput(report->notices,
               pl_format(
                   "%" PRIu64
                   " ended processes are not listed; their time and allocations are in the lines",
                   report->run.unlisted_processes));
    if (has_rough_lines(report))
        arrput(report->notices,
               pl_format("a line here stands for its whole function: a trace gives "
                         "where that begins, or where it was when profiling began"));
    if (report->diagnosis.misses_spikes)
        arrput(report->notices,
               pl_format("there are too many spikes to list; these are the %td largest",
                         arrlen(report->diagnosis.spikes)));
    PL_AUTO_MAP struct pl_map counts = {0};
    PL_EACH (result, report->processes) {
        if (!needs_notice(report, result)) continue;
        uint32_t reason = result->process->unfollowed_because;
        pl_map_put(&counts, reason,
                   pl_map_get(&counts, reason) + 1); // Counts from 0 for the first.
    }
    PL_EACH (result, report->processes) {
        const struct pl_process *process = result->process;
        if (!needs_notice(report, result)) continue;
        uint32_t others = pl_map_take(&counts, process->unfollowed_because);
        if (others == PL_ABSENT) continue;
        const char *command = pl_text(model, process->command);
        PL_AUTO_FREE char *more =
            others ? pl_format(" and %" PRIu32 " more", others) : pl_format("%s", "");
        arrput(report->notices,
               pl_format("no allocation data for process %" PRIu32 " (%.40s)%s: %s", process->pid,
                         *command ? command : "command unknown", more,
                         pl_text(model, process->unfollowed_because)));
    }
}

// A pid can recur in a long job. The process with the highest peak is the one worth asking about.
static uint32_t find_process(const struct pl_model *model, uint32_t pid) {
    uint32_t found = 0;
    uint64_t highest = 0;
    for (uint32_t row = 1; row < arrlenu(model->processes); row++)
        if (model->processes[row].pid == pid) found = row;
    PL_EACH (account, model->accounts) {
        if (model->processes[account->process].pid != pid || account->peak.bytes <= highest)
            continue;
        highest = account->peak.bytes;
        found = account->process;
    }
    return found;
}

struct pl_error *pl_report_make(const struct pl_model *model, struct pl_question question,
                                struct pl_report *report) {
    uint32_t only = question.pid ? find_process(model, question.pid) : 0;
    if (question.pid && !only)
        return pl_error_hint(pl_error_create("the job had no process %" PRIu32, question.pid),
                             "the report without --pid lists them");
    uint32_t root = arrlen(model->processes) > PL_ROOT_PROCESS ? PL_ROOT_PROCESS : 0;
    *report = (struct pl_report){
        .model = model, .question = question, .subject = &model->processes[only ? only : root]};
    if (arrlen(model->runs)) report->run = model->runs[0];
    PL_AUTO_ARRAY uint32_t *sites = pl_sites_find(model);
    PL_CLEANUP(pl_books_close) struct pl_books books = pl_books_open(model, sites);
    report->rankings = pl_rankings_make(model);
    report->steps = pl_step_summary_make(model, only);
    pl_devices_add(report, &books, only);
    report->has_history = model->import.is_imported ? model->import.has_history : !only;
    if (report->has_history)
        report->diagnosis =
            pl_diagnosis_make(model, sites, question.spike_bytes, question.jump_bytes);
    add_processes(report, &books, only);
    add_refusals(report, &books, only);
    report->profile = pl_profile_make(&books, only, question.by_stack);
    report->excerpts = pl_excerpts_make(model, &report->profile);
    pl_leaks_add(report, &books);
    add_notices(report);
    pl_findings_make(report);
    return NULL;
}

void pl_report_deinit(struct pl_report *report) {
    PL_EACH (device, report->devices) {
        pl_view_deinit(&device->peak);
        pl_view_deinit(&device->chosen);
        pl_view_deinit(&device->end);
    }
    PL_EACH (process, report->processes) pl_breakdown_deinit(&process->at_end);
    PL_EACH (refusal, report->refusals) {
        arrfree(refusal->site.pids);
        pl_view_deinit(&refusal->held);
    }
    PL_EACH (notice, report->notices) free(*notice);
    pl_findings_free(report->findings);
    pl_diagnosis_deinit(&report->diagnosis);
    pl_rankings_deinit(&report->rankings);
    arrfree(report->steps.phases);
    pl_excerpts_free(report->excerpts);
    pl_profile_deinit(&report->profile);
    arrfree(report->leaks);
    arrfree(report->devices);
    arrfree(report->processes);
    arrfree(report->refusals);
    arrfree(report->notices);
}
