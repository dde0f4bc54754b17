#include "analyze/chronicle.h"

#include "analyze/labels.h"
#include "analyze/stages.h"
#include "base/sort.h"
#include "model/tracks.h"

enum { TOP_LINES = 10, MOST_ROWS_TRIED = 256 };
enum { FIRST_SPARE_ID = 1 << 22 }; // Linux's pids are lower.

struct chronicler {
    struct pl_chronicle chronicle;
    uint32_t spare_id;
    struct pl_map taken_pids, first_rows;
    struct row_use {
        int64_t free_ns;
        uint32_t next; // The row for what overlaps this one's spans, or PL_ABSENT.
    } * uses;
    // Of the run being told.
    const struct pl_report *report;
    const struct pl_model *model;
    uint32_t *groups; // By process. Row 0, which is no process, has the run's.
};

// Takes the name.
static uint32_t add_group(struct chronicler *chronicler, uint32_t pid, char *name) {
    if (!pid || pid >= FIRST_SPARE_ID || pl_map_get(&chronicler->taken_pids, pid) != PL_ABSENT)
        pid = chronicler->spare_id++;
    pl_map_put(&chronicler->taken_pids, pid, 0);
    arrput(chronicler->chronicle.groups, (struct pl_group){pid});
    arrlast(chronicler->chronicle.groups).name = name;
    return pid;
}

static uint32_t add_row(struct chronicler *chronicler, uint32_t group, const char *name) {
    arrput(chronicler->chronicle.rows, ((struct pl_row){group, chronicler->spare_id++, name}));
    arrput(chronicler->uses, ((struct row_use){PL_NONE, PL_ABSENT}));
    return (uint32_t)arrlen(chronicler->uses) - 1;
}

// Viewers drop a span that overlaps another of its row without nesting, so it gets a further row.
static void add_happening(struct chronicler *chronicler, uint32_t group,
                          struct pl_happening happening) {
    uint64_t key = pl_mix(pl_string_hash(happening.category), group);
    uint32_t row = pl_map_get(&chronicler->first_rows, key);
    if (row >= arrlenu(chronicler->uses))
        pl_map_put(&chronicler->first_rows, key,
                   row = add_row(chronicler, group, happening.category));
    for (size_t tried = 0; chronicler->uses[row].free_ns > happening.start_ns; tried++) {
        uint32_t next = chronicler->uses[row].next;
        if (next == PL_ABSENT || tried == MOST_ROWS_TRIED)
            next = add_row(chronicler, group, happening.category);
        row = chronicler->uses[row].next = next;
    }
    if (happening.duration_ns != PL_NONE)
        chronicler->uses[row].free_ns = happening.start_ns + happening.duration_ns;
    happening.row = row;
    arrput(chronicler->chronicle.happenings, happening);
}

static struct pl_happening instant(const char *category, int64_t time_ns, char *name) {
    return (struct pl_happening){category, name, pl_higher(time_ns, 0), PL_NONE};
}

static struct pl_happening span(const char *category, int64_t start_ns, int64_t end_ns,
                                const char *name) {
    struct pl_happening happening = instant(category, start_ns, pl_format("%s", name));
    happening.duration_ns = end_ns > happening.start_ns ? end_ns - happening.start_ns : 0;
    return happening;
}

static void name_line(const struct chronicler *chronicler, struct pl_happening *happening,
                      uint32_t frame) {
    happening->remark_key = "line";
    happening->remark = frame ? pl_label_place(chronicler->model, frame) : NULL;
}

// Takes the name, and copies the points, of which there must be some.
static struct pl_counter *add_counter(struct chronicler *chronicler, uint32_t group, char *name,
                                      const struct pl_point *points, size_t count) {
    struct pl_counter counter = {.group = group, .unit = "bytes"};
    counter.name = name;
    PL_APPEND(counter.points, points, count);
    arrput(chronicler->chronicle.counters, counter);
    return &arrlast(chronicler->chronicle.counters);
}

static int64_t end_of(const struct chronicler *chronicler, const struct pl_process *process) {
    return process->ended_ns ? process->ended_ns : chronicler->report->run.duration_ns;
}

static void tell_process(struct chronicler *chronicler, const struct pl_process_report *result,
                         const char *prefix) {
    const struct pl_process *process = result->process;
    const char *command = pl_text(chronicler->model, process->command);
    if (!*command) command = "process";
    uint32_t group = chronicler->groups[process - chronicler->model->processes] =
        add_group(chronicler, process->pid, pl_format("%s%s", prefix, command));
    struct pl_happening life =
        span("process", process->started_ns, end_of(chronicler, process), command);
    life.facts[0] = (struct pl_fact){"pid", process->pid};
    life.facts[1] = (struct pl_fact){"parent", process->parent_pid ? process->parent_pid : PL_NONE};
    life.facts[2] =
        (struct pl_fact){"peak_bytes", result->measured ? (int64_t)result->peak_bytes : PL_NONE};
    life.remark_key = "outcome";
    life.remark = pl_label_outcome(process->outcome);
    add_happening(chronicler, group, life);
    if (process->outcome.kind == PL_SIGNALED || process->outcome.kind == PL_OOM_KILLED)
        add_happening(chronicler, *chronicler->groups,
                      instant("deaths", end_of(chronicler, process),
                              pl_format("process %u %s", process->pid, life.remark)));
}

static void tell_accounts(struct chronicler *chronicler) {
    const struct pl_model *model = chronicler->model;
    PL_EACH (account, model->accounts) {
        const struct pl_point *points = account->timeline.points;
        uint32_t group = chronicler->groups[account->process];
        if (!arrlen(points) || group == *chronicler->groups) continue;
        struct pl_counter *counter =
            add_counter(chronicler, group,
                        pl_format("%s", pl_text(model, model->devices[account->device].name)),
                        points, arrlenu(points));
        int64_t ended_ns = model->processes[account->process].ended_ns;
        if (ended_ns && arrlast(points).bytes)
            arrput(counter->points,
                   (struct pl_point){pl_higher(ended_ns, arrlast(points).time_ns + 1)});
    }
}

struct ranked_track {
    uint64_t peak_bytes;
    const struct pl_track *track;
};

static bool peaks_higher(const void *a, const void *b) {
    return ((const struct ranked_track *)a)->peak_bytes >
           ((const struct ranked_track *)b)->peak_bytes;
}

static void tell_lines(struct chronicler *chronicler, const struct pl_device_report *device,
                       const struct pl_track *const *tracks) {
    PL_AUTO_ARRAY struct ranked_track *ranked = NULL;
    PL_EACH (track, tracks) {
        if ((*track)->is_rough) continue;
        uint64_t peak_bytes = (*track)->latest.bytes;
        PL_EACH (point, (*track)->history.points) peak_bytes = pl_max(peak_bytes, point->bytes);
        if (peak_bytes) arrput(ranked, ((struct ranked_track){peak_bytes, *track}));
    }
    PL_SORT_STABLY(ranked, peaks_higher);
    // Viewers sort counters by name and join those that have the same, so each has its rank.
    for (size_t i = 0; i < pl_min(arrlenu(ranked), TOP_LINES); i++) {
        PL_AUTO_ARRAY struct pl_point *points = pl_track_points(ranked[i].track);
        PL_AUTO_FREE char *place = pl_label_place(chronicler->model, ranked[i].track->frame);
        add_counter(chronicler, *chronicler->groups,
                    pl_format("%s line %02zu %s", device->name, i + 1, place), points,
                    arrlenu(points));
    }
}

static void tell_card(struct chronicler *chronicler, const struct pl_device_report *device) {
    static const char *const names[PL_CURVE_COUNT] = {[PL_CURVE_RESERVED] = "reserved",
                                                      [PL_CURVE_USED] = "used by all processes",
                                                      [PL_CURVE_UTILIZATION] = "utilization"};
    for (size_t kind = 0; kind < PL_CURVE_COUNT; kind++) {
        const struct pl_point *points = device->card.curves[kind];
        if (!arrlen(points)) continue;
        struct pl_counter *counter =
            add_counter(chronicler, *chronicler->groups,
                        pl_format("%s %s", device->name, names[kind]), points, arrlenu(points));
        if (kind == PL_CURVE_UTILIZATION) counter->unit = "percent";
    }
}

static void tell_device(struct chronicler *chronicler, const struct pl_device_report *device,
                        const struct pl_track *const *tracks) {
    uint32_t group = *chronicler->groups;
    if (!arrlen(device->timeline)) return;
    add_counter(chronicler, group, pl_format("%s", device->name), device->timeline,
                arrlenu(device->timeline));
    if (device->limit_bytes)
        add_counter(chronicler, group, pl_format("%s limit", device->name),
                    &(struct pl_point){0, device->limit_bytes}, 1);
    tell_card(chronicler, device);
    if (!chronicler->report->question.pid) tell_lines(chronicler, device, tracks);
    if (device->peak.time_ns == PL_NONE) return;
    struct pl_happening peak =
        instant("peaks", device->peak.time_ns, pl_format("peak of %s", device->name));
    peak.facts[0] = (struct pl_fact){"bytes", (int64_t)device->peak.breakdown.bytes};
    name_line(chronicler, &peak, device->peak_frame);
    add_happening(chronicler, group, peak);
}

// A recorded step that never ended lasted as long as its process.
static void tell_steps(struct chronicler *chronicler) {
    const struct pl_model *model = chronicler->model;
    PL_EACH (step, model->steps) {
        if (step->start_ns == PL_NONE || !pl_report_covers(chronicler->report, step->process))
            continue;
        int64_t end_ns = step->duration_ns != PL_NONE ? step->start_ns + step->duration_ns
                         : model->import.is_imported
                             ? step->start_ns
                             : end_of(chronicler, &model->processes[step->process]);
        struct pl_happening happening =
            span("steps", step->start_ns, end_ns, pl_text(model, step->name));
        happening.facts[0] = (struct pl_fact){"number", step->number};
        happening.facts[1] = (struct pl_fact){"size", step->size};
        happening.facts[2] = (struct pl_fact){"gpu_ns", step->gpu_ns};
        happening.facts[3] = (struct pl_fact){"peak_bytes", step->peak_bytes};
        happening.facts[4] =
            (struct pl_fact){"unfinished", step->duration_ns == PL_NONE ? 1 : PL_NONE};
        happening.remark_key = "phase";
        happening.remark = pl_format("%s", pl_phase_names[step->phase]);
        add_happening(chronicler, chronicler->groups[step->process], happening);
    }
}

static void tell_stages(struct chronicler *chronicler, const struct pl_device_report *device) {
    PL_AUTO_ARRAY struct pl_stage *stages = pl_stages_list(chronicler->model, device->row);
    PL_EACH (stage, stages) {
        if (!stage->name || stage->is_step) continue;
        const struct pl_stage *next = stage + 1;
        while (next <= &arrlast(stages) && next->is_step) next++;
        struct pl_happening happening =
            span("stages", stage->start_ns,
                 next <= &arrlast(stages) ? next->start_ns : chronicler->report->run.duration_ns,
                 pl_text(chronicler->model, stage->name));
        int64_t peak_bytes = 0;
        for (const struct pl_stage *part = stage; part < next; part++)
            peak_bytes = pl_higher(peak_bytes, part->peak_bytes);
        happening.facts[0] = (struct pl_fact){"peak_bytes", peak_bytes};
        happening.remark_key = "device";
        happening.remark = pl_format("%s", device->name);
        add_happening(chronicler, *chronicler->groups, happening);
    }
}

static void tell_moments(struct chronicler *chronicler) {
    const struct pl_report *report = chronicler->report;
    const struct pl_model *model = chronicler->model;
    uint32_t group = *chronicler->groups;
    PL_EACH (mark, report->diagnosis.checkpoints) {
        if ((*mark)->continues) continue;
        add_happening(
            chronicler, group,
            instant("marks", (*mark)->time_ns, pl_format("%s", pl_text(model, (*mark)->name))));
    }
    PL_EACH (spike, report->diagnosis.spikes) {
        const struct pl_rise *rise = spike->rise;
        struct pl_happening happening =
            instant("spikes", rise->time_ns,
                    pl_format("spike on %s", pl_text(model, model->devices[rise->device].name)));
        happening.facts[0] = (struct pl_fact){"growth_bytes", (int64_t)rise->growth_bytes};
        happening.facts[1] = (struct pl_fact){"bytes", (int64_t)rise->bytes};
        name_line(chronicler, &happening, spike->frame);
        add_happening(chronicler, group, happening);
    }
    PL_EACH (refusal, report->refusals) {
        if (refusal->latest->time_ns == PL_NONE) continue;
        struct pl_happening happening = instant("refusals", refusal->latest->time_ns,
                                                pl_format("refused on %s", refusal->device));
        happening.facts[0] = (struct pl_fact){"bytes", (int64_t)refusal->site.bytes};
        happening.facts[1] = (struct pl_fact){"count", (int64_t)refusal->site.count};
        name_line(chronicler, &happening, refusal->site.frame);
        add_happening(chronicler, group, happening);
    }
}

static void tell_run(struct chronicler *chronicler, const struct pl_report *report, bool is_alone) {
    const struct pl_model *model = chronicler->model = report->model;
    const char *name = pl_text(model, model->name);
    uint32_t group = add_group(chronicler, 0, pl_format("%s", name));
    chronicler->report = report;
    PL_CLEAR(chronicler->groups);
    do arrput(chronicler->groups, group);
    while (arrlen(chronicler->groups) < arrlen(model->processes));
    PL_AUTO_FREE char *prefix = is_alone ? pl_format("%s", "") : pl_format("%s: ", name);
    PL_CLEANUP(pl_line_tracks_drop) struct pl_line_tracks *lists = pl_line_tracks_list(model);
    PL_EACH (device, report->devices) tell_device(chronicler, device, lists[device->row].tracks);
    if (report->devices) tell_stages(chronicler, report->devices);
    PL_EACH (process, report->processes) tell_process(chronicler, process, prefix);
    tell_accounts(chronicler);
    tell_steps(chronicler);
    tell_moments(chronicler);
}

struct pl_chronicle pl_chronicle_make(const struct pl_report *reports, size_t count) {
    struct chronicler chronicler = {.spare_id = FIRST_SPARE_ID};
    for (const struct pl_report *report = reports; report < reports + count; report++)
        if (!report->model->import.is_untimed) tell_run(&chronicler, report, count == 1);
    pl_map_deinit(&chronicler.taken_pids);
    pl_map_deinit(&chronicler.first_rows);
    arrfree(chronicler.uses);
    arrfree(chronicler.groups);
    return chronicler.chronicle;
}

void pl_chronicle_deinit(struct pl_chronicle *chronicle) {
    PL_EACH (group, chronicle->groups) free(group->name);
    PL_EACH (counter, chronicle->counters) {
        free(counter->name);
        arrfree(counter->points);
    }
    PL_EACH (happening, chronicle->happenings) {
        free(happening->name);
        free(happening->remark);
    }
    arrfree(chronicle->groups);
    arrfree(chronicle->rows);
    arrfree(chronicle->counters);
    arrfree(chronicle->happenings);
}
