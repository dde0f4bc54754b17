// Reduces one run to what the merged report needs of it.
#include <ctype.h>

#include "analyze/diff.h"
#include "analyze/job_parts.h"
#include "model/sites.h"

enum { MOST_STACKS = 1 << 20, MOST_HOLDINGS = 1 << 17, MOST_NOTICES = 20, FEW_SITES = 8 };

uint32_t pl_intake_process(const struct pl_intake *intake, uint32_t process) {
    return process ? intake->first_process + process : 0;
}

struct pl_point *pl_intake_timeline(const struct pl_intake *intake, const struct pl_point *points) {
    size_t most = intake->job->merger->most_points;
    struct pl_series series = {0};
    if (intake->model->import.is_untimed) return NULL;
    if (arrlenu(points) <= most) PL_APPEND(series.points, points, arrlenu(points));
    else
        PL_EACH (point, points) pl_series_add(&series, *point, most);
    return series.points;
}

// A stack of the line alone.
static uint32_t take_line(struct pl_intake *intake, uint32_t stack) {
    return pl_model_stack(intake->job->model, 0,
                          pl_translate_frame(&intake->translation, intake->run->sites[stack]));
}

// Ranks run the same code, so they share most stacks. If these do not, only the line is kept.
static uint32_t take_stack(struct pl_intake *intake, uint32_t stack) {
    struct pl_model *into = intake->job->model;
    if (arrlen(into->stacks) < MOST_STACKS && arrlen(into->holdings) < MOST_HOLDINGS)
        return pl_translate_stack(&intake->translation, stack);
    intake->job->merger->is_reduced = true;
    return take_line(intake, stack);
}

static struct pl_site take_site(struct pl_intake *intake, const struct pl_site *original) {
    struct pl_site site = *original;
    site.frame = pl_translate_frame(&intake->translation, site.frame);
    site.stack = take_stack(intake, site.stack);
    site.pids = NULL;
    PL_APPEND(site.pids, original->pids, arrlenu(original->pids));
    return site;
}

// The lines that do not fit go to the unknown remainder, so the books still balance.
static struct pl_breakdown take_sites(struct pl_intake *intake, const struct pl_breakdown *original,
                                      size_t most) {
    struct pl_breakdown breakdown = *original;
    breakdown.sites = NULL;
    breakdown.shares = NULL;
    PL_EACH (site, original->sites) {
        if (arrlenu(breakdown.sites) < most) arrput(breakdown.sites, take_site(intake, site));
        else breakdown.remainders[PL_UNKNOWN] += site->resident_bytes;
    }
    return breakdown;
}

static void add_share(struct pl_share *sum, const struct pl_share *part) {
    sum->bytes += part->bytes;
    sum->count += part->count;
    sum->variance_kib2 += part->variance_kib2;
    sum->resident_bytes += part->resident_bytes;
    sum->copied_bytes += part->copied_bytes;
    sum->inferred_bytes += part->inferred_bytes;
}

// Where there is no room for every stack, a line's largest stands for its others.
static struct pl_breakdown take_shares(struct pl_intake *intake,
                                       const struct pl_breakdown *original) {
    struct pl_merger *merger = intake->job->merger;
    struct pl_breakdown breakdown = take_sites(intake, original, 0);
    bool is_whole = merger->keeps_stacks && arrlenu(original->shares) <= merger->most_shares;
    merger->is_reduced |=
        is_whole != merger->keeps_stacks || arrlenu(original->sites) > merger->most_shares;
    PL_AUTO_MAP struct pl_map largest_stacks = {0};
    PL_AUTO_MAP struct pl_map positions = {0};
    for (size_t i = 0; i < pl_min(arrlenu(original->sites), merger->most_shares); i++)
        pl_map_put(&largest_stacks, original->sites[i].frame, original->sites[i].stack);
    PL_EACH (share, original->shares) {
        uint32_t stack =
            is_whole ? share->stack : pl_map_get(&largest_stacks, intake->run->sites[share->stack]);
        if (stack == PL_ABSENT) continue;
        uint32_t account =
            pl_intake_process(intake, intake->model->accounts[share->account].process);
        uint32_t position = pl_map_get(&positions, pl_pair(account, stack));
        if (position >= arrlenu(breakdown.shares)) {
            pl_map_put(&positions, pl_pair(account, stack),
                       position = (uint32_t)arrlen(breakdown.shares));
            arrput(breakdown.shares, ((struct pl_share){take_stack(intake, stack), account}));
        }
        add_share(&breakdown.shares[position], share);
        breakdown.remainders[PL_UNKNOWN] -= share->resident_bytes;
    }
    return breakdown;
}

static const char *take_words(struct pl_intake *intake, const char *words) {
    return pl_text(intake->job->model, pl_model_text(intake->job->model, words));
}

static void take_devices(struct pl_intake *intake) {
    struct pl_translation *translation = &intake->translation;
    bool has_host = intake->job->parts[intake->part].host;
    PL_EACH (device, intake->run->report.devices) {
        struct pl_stake stake = {
            intake->part,
            pl_model_text(translation->into, device->name),
            device->card.card ? pl_translate_text(translation, device->card.card->uuid) : 0,
            .device = {.limit_source = take_words(intake, device->limit_source),
                       .limit_bytes = device->limit_bytes,
                       .file_backed_bytes = device->file_backed_bytes,
                       .profiler_bytes = device->profiler_bytes,
                       .severity = device->severity,
                       .has_holders = device->has_holders,
                       .peak_frame = pl_translate_frame(translation, device->peak_frame),
                       .reserved_peak_bytes = device->reserved_peak_bytes,
                       .growth_bytes_per_s = device->growth_bytes_per_s,
                       .utilization_percent = device->utilization_percent,
                       .is_exact = device->is_exact},
            .timeline = pl_intake_timeline(intake, device->timeline),
            .peak = take_shares(intake, &device->peak.breakdown),
            .peak_ns = device->peak.time_ns};
        stake.is_shared = has_host && stake.timeline &&
                          (stake.uuid || !pl_device_is_gpu(intake->model, device->row));
        arrput(intake->job->merger->stakes, stake);
    }
}

static void take_processes(struct pl_intake *intake) {
    struct pl_model *into = intake->job->model;
    struct pl_merger *merger = intake->job->merger;
    const struct pl_model *model = intake->model;
    for (uint32_t row = 1; row < arrlenu(model->processes); row++) {
        struct pl_process process = model->processes[row];
        process.command = pl_translate_text(&intake->translation, process.command);
        process.unfollowed_because =
            pl_translate_text(&intake->translation, process.unfollowed_because);
        process.exception.type = pl_translate_text(&intake->translation, process.exception.type);
        process.exception.frame = pl_translate_frame(&intake->translation, process.exception.frame);
        pl_ledger_add_account(into, (uint32_t)arrlen(into->processes), 0);
        arrput(into->processes, process);
        arrput(intake->job->process_parts, intake->part);
    }
    PL_EXTEND(merger->processes, arrlenu(into->processes) - 1);
    size_t room = merger->most_shares / 4;
    PL_EACH (original, intake->run->report.processes) {
        uint32_t row = pl_intake_process(intake, (uint32_t)(original->process - model->processes));
        if (!row) continue;
        struct pl_process_report *result = &merger->processes[row - 1];
        *result = *original;
        result->at_end =
            take_sites(intake, &original->at_end,
                       original->process->outcome.code ? pl_max(room, FEW_SITES) : room);
        room = pl_excess(room, arrlenu(result->at_end.sites));
    }
}

static void take_usage(struct pl_intake *intake) {
    struct pl_model *into = intake->job->model;
    const struct pl_model *model = intake->model;
    PL_EACH (holding, model->holdings) {
        bool took_time = false;
        for (size_t i = PL_PYTHON_NS; i <= PL_WAIT_NS; i++) took_time |= holding->usage[i] > 0;
        if (model->devices[model->accounts[holding->account].device].is_exact ||
            !(took_time || holding->allocated_bytes || holding->usage[PL_COPIED_BYTES]))
            continue;
        uint32_t row = pl_ledger_holding(into, 0,
                                         took_time || intake->job->merger->keeps_stacks
                                             ? take_stack(intake, holding->stack)
                                             : take_line(intake, holding->stack));
        pl_ledger_count_allocation(into, row, holding->allocated_bytes, holding->allocated_count);
        for (size_t i = 0; i < PL_USAGE_COUNT; i++)
            into->holdings[row].usage[i] += holding->usage[i];
    }
}

static void take_lines(struct pl_intake *intake) {
    struct pl_model *into = intake->job->model;
    struct pl_merger *merger = intake->job->merger;
    PL_EACH (line, intake->run->report.profile.rows[PL_SCOPE_LINE]) {
        uint32_t frame = pl_translate_frame(&intake->translation, line->frame);
        uint64_t key = pl_scope_key(&into->frames[frame], PL_SCOPE_LINE);
        uint32_t position = pl_map_get(&merger->line_index, key);
        if (position >= arrlenu(merger->lines)) {
            pl_map_put(&merger->line_index, key, position = (uint32_t)arrlen(merger->lines));
            arrput(merger->lines, pl_line_unknown(frame));
        }
        pl_line_add(&merger->lines[position], line);
    }
    PL_EACH (source, intake->model->sources) {
        uint32_t file = pl_translate_text(&intake->translation, source->file);
        if (pl_map_get(&merger->source_index, file) != PL_ABSENT) continue;
        pl_map_put(&merger->source_index, file, 0);
        struct pl_source copy = {file, pl_translate_text(&intake->translation, source->text)};
        arrput(into->sources, copy);
    }
}

// Thinning goes by number, so that all ranks keep the same steps.
static void take_steps(struct pl_intake *intake) {
    struct pl_model *into = intake->job->model;
    const struct pl_model *model = intake->model;
    size_t most = intake->job->merger->most_steps, count = arrlenu(model->steps), stride = 1;
    while (count / stride > most) stride *= 2;
    intake->job->merger->is_reduced |= stride > 1;
    if (stride > 1 || model->left_out_steps) PL_EXTEND(into->left_out_steps, PL_PHASE_COUNT);
    for (size_t row = 0; row < count; row++) {
        struct pl_step step = model->steps[row];
        if ((step.number == PL_NONE ? row : (uint64_t)step.number) % stride ||
            arrlenu(into->steps) - intake->job->parts[intake->part].first_step > 2 * most) {
            PL_EXTEND(into->left_out_steps, PL_PHASE_COUNT);
            pl_step_tally_add(&into->left_out_steps[step.phase], &step);
            continue;
        }
        step.name = pl_translate_text(&intake->translation, step.name);
        step.process = pl_intake_process(intake, step.process);
        step.part = intake->part;
        arrput(into->steps, step);
    }
    for (size_t i = 0; i < pl_min(arrlenu(model->left_out_steps), PL_PHASE_COUNT); i++) {
        struct pl_step_tally *sum = &into->left_out_steps[i], *part = &model->left_out_steps[i];
        *sum = (struct pl_step_tally){
            sum->count + part->count, sum->timed_count + part->timed_count,
            sum->total_ns + part->total_ns, sum->size + part->size, sum->sized_ns + part->sized_ns};
    }
}

static void take_work(struct pl_intake *intake) {
    struct pl_model *into = intake->job->model;
    PL_EACH (original, intake->model->work) {
        uint32_t row = pl_model_work(into, pl_translate_text(&intake->translation, original->name),
                                     original->kind);
        struct pl_work *work = &into->work[row];
        work->count += original->count;
        work->total_ns += original->total_ns;
        work->self_ns += original->self_ns;
        PL_EACH (part, original->parts)
            arrput(work->parts,
                   ((struct pl_work_part){take_stack(intake, part->stack), part->time_ns}));
    }
    PL_EACH (original, intake->model->gpus) {
        struct pl_gpu gpu = *original;
        gpu.name = pl_translate_text(&intake->translation, gpu.name);
        arrput(into->gpus, gpu);
        arrput(intake->job->merger->gpu_parts, intake->part);
    }
}

static void take_troubles(struct pl_intake *intake, uint32_t first_stake) {
    const struct pl_report *report = &intake->run->report;
    struct pl_merger *merger = intake->job->merger;
    PL_EACH (original, report->leaks) {
        if (!original->device) continue;
        struct pl_kept_leak kept = {*original,
                                    first_stake + (uint32_t)(original->device - report->devices)};
        kept.leak.leak.frame = pl_translate_frame(&intake->translation, original->leak.frame);
        kept.leak.step = pl_translate_text(&intake->translation, original->step);
        kept.leak.part = intake->part;
        arrput(merger->leaks, kept);
    }
    for (size_t i = 0; i < pl_min(arrlenu(report->refusals), merger->most_shares / FEW_SITES);
         i++) {
        const struct pl_refusal_report *original = &report->refusals[i];
        struct pl_kept_refusal kept = {*original, PL_ABSENT};
        PL_EACH (device, report->devices) {
            if (!strcmp(device->name, original->device))
                kept.stake = first_stake + (uint32_t)(device - report->devices);
        }
        kept.report.part = intake->part;
        kept.report.site = take_site(intake, &original->site);
        kept.report.device = take_words(intake, original->device);
        kept.report.held =
            (struct pl_view){original->held.is_known, PL_NONE,
                             take_sites(intake, &original->held.breakdown, FEW_SITES)};
        struct pl_refusal latest = *original->latest;
        latest.account = latest.holders = 0;
        latest.stack = kept.report.site.stack;
        arrput(intake->job->model->refusals, latest);
        arrput(merger->refusals, kept);
    }
}

// Two ranks' findings are the same if only their figures differ. A line's number is no figure.
static uint64_t gist_of(const struct pl_finding *finding) {
    uint64_t gist = finding->severity;
    bool is_in_file = false, is_place = false;
    for (const char *at = finding->title; *at; at++) {
        bool is_figure = isdigit((unsigned char)*at) || *at == '.';
        if (!is_figure || is_place) gist = pl_mix(gist, (unsigned char)*at);
        is_in_file = *at == '.' || (is_in_file && *at != ' ');
        is_place = (*at == ':' && is_in_file) || (is_place && is_figure);
    }
    return gist;
}

static void take_findings(struct pl_intake *intake) {
    struct pl_merger *merger = intake->job->merger;
    PL_AUTO_MAP struct pl_map own = {0};
    PL_EACH (finding, intake->run->report.findings) {
        uint64_t gist = gist_of(finding);
        while (pl_map_get(&own, gist) != PL_ABSENT) gist++;
        pl_map_put(&own, gist, 0);
        uint32_t position = pl_map_get(&merger->finding_index, gist);
        if (position < arrlenu(merger->findings)) {
            merger->findings[position].others++;
            continue;
        }
        pl_map_put(&merger->finding_index, gist, (uint32_t)arrlen(merger->findings));
        struct pl_shared_finding shared = {{finding->severity, pl_format("%s", finding->title),
                                            pl_format("%s", finding->evidence),
                                            pl_format("%s", finding->advice)},
                                           intake->part};
        arrput(merger->findings, shared);
    }
    PL_EACH (notice, intake->run->report.notices) {
        if (arrlen(merger->notices) < MOST_NOTICES)
            pl_notices_add(&merger->notices, pl_format("%s", *notice));
    }
}

void pl_intake_run(struct pl_intake *intake) {
    uint32_t first_stake = (uint32_t)arrlen(intake->job->merger->stakes);
    take_processes(intake);
    take_devices(intake);
    take_troubles(intake, first_stake);
    take_usage(intake);
    take_lines(intake);
    take_steps(intake);
    take_work(intake);
    take_findings(intake);
}

// What the report took over is NULL by now.
void pl_merger_destroy(struct pl_merger *merger) {
    if (!merger) return;
    PL_EACH (stake, merger->stakes) {
        arrfree(stake->timeline);
        pl_breakdown_deinit(&stake->peak);
    }
    PL_EACH (result, merger->processes) pl_breakdown_deinit(&result->at_end);
    PL_EACH (kept, merger->refusals) {
        arrfree(kept->report.site.pids);
        pl_breakdown_deinit(&kept->report.held.breakdown);
    }
    PL_EACH (shared, merger->findings) {
        free(shared->finding.title);
        free(shared->finding.evidence);
        free(shared->finding.advice);
    }
    PL_EACH (notice, merger->notices) free(*notice);
    void *arrays[] = {merger->stakes,   merger->processes,        merger->leaks,
                      merger->refusals, merger->gpu_parts,        merger->findings,
                      merger->lines,    merger->unreadable_ranks, merger->notices};
    for (size_t i = 0; i < PL_COUNT(arrays); i++) pl_array_drop(&arrays[i]);
    pl_map_deinit(&merger->line_index);
    pl_map_deinit(&merger->finding_index);
    pl_map_deinit(&merger->source_index);
    free(merger);
}
