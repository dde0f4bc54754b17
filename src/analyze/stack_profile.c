#include "analyze/stack_profile.h"

#include "analyze/job.h"
#include "analyze/stack_names.h"
#include "base/sort.h"

static const struct {
    const char *name;
    enum pl_unit unit;
} kinds[PL_MEASURE_KIND_COUNT] = {
    [PL_MEASURE_RESIDENT] = {"resident", PL_UNIT_BYTES},
    [PL_MEASURE_REQUESTED] = {"requested", PL_UNIT_BYTES},
    [PL_MEASURE_AT_END] = {"at_end", PL_UNIT_BYTES},
    [PL_MEASURE_LINE_PEAK] = {"line_peak", PL_UNIT_BYTES},
    [PL_MEASURE_ALLOCATED] = {"allocated", PL_UNIT_BYTES},
    [PL_MEASURE_ALLOCATIONS] = {"allocations", PL_UNIT_COUNT},
    [PL_MEASURE_COPIED] = {"copied", PL_UNIT_BYTES},
    [PL_MEASURE_CPU] = {"cpu", PL_UNIT_NANOSECONDS},
    [PL_MEASURE_PYTHON] = {"python", PL_UNIT_NANOSECONDS},
    [PL_MEASURE_NATIVE] = {"native", PL_UNIT_NANOSECONDS},
    [PL_MEASURE_SYSTEM] = {"system", PL_UNIT_NANOSECONDS},
    [PL_MEASURE_WAIT] = {"wait", PL_UNIT_NANOSECONDS},
    [PL_MEASURE_HOST] = {"host", PL_UNIT_NANOSECONDS},
    [PL_MEASURE_GPU] = {"gpu", PL_UNIT_NANOSECONDS},
};

struct gathering {
    struct pl_stack_profile *profile;
    bool by_process;
    struct pl_map sample_index, measure_index;
    struct pl_stack_namer namer; // Of the run being gathered.
};

// Where a figure belongs. Both are rows of the profile's names; the host has no name.
struct place {
    uint32_t stack, device, pid;
};

static uint32_t device_called(const struct gathering *gathering, const char *name) {
    bool is_host = !strcmp(name, "cpu") || !strcmp(name, "total");
    return is_host ? 0 : pl_stack_name_text(gathering->profile, name);
}

static struct place place_of(struct gathering *gathering, uint32_t account_row, uint32_t stack) {
    const struct pl_model *model = gathering->namer.model;
    const struct pl_account *account = &model->accounts[account_row];
    return (struct place){
        pl_stack_name(&gathering->namer, stack),
        device_called(gathering, pl_text(model, model->devices[account->device].name)),
        gathering->by_process ? model->processes[account->process].pid : 0};
}

static struct pl_measure *measure_of(struct gathering *gathering, enum pl_measure_kind kind,
                                     uint32_t device) {
    struct pl_stack_profile *profile = gathering->profile;
    uint32_t row = pl_map_get(&gathering->measure_index, pl_pair(kind, device));
    if (row >= arrlenu(profile->measures)) {
        pl_map_put(&gathering->measure_index, pl_pair(kind, device),
                   row = (uint32_t)arrlen(profile->measures));
        char *name = pl_format("%s%s%s", kinds[kind].name, device ? ":" : "",
                               pl_text(profile->names, device));
        arrput(profile->measures, ((struct pl_measure){name, kind, kinds[kind].unit}));
    }
    return &profile->measures[row];
}

static void add(struct gathering *gathering, struct place place, enum pl_measure_kind kind,
                int64_t value) {
    if (value <= 0) return;
    struct pl_stack_profile *profile = gathering->profile;
    uint64_t key = pl_pair(place.stack, place.pid);
    uint32_t sample = pl_map_get(&gathering->sample_index, key);
    if (sample == PL_ABSENT) {
        pl_map_put(&gathering->sample_index, key, sample = (uint32_t)arrlen(profile->samples));
        arrput(profile->samples, ((struct pl_stack_sample){place.stack, place.pid}));
    }
    struct pl_measure *measure = measure_of(gathering, kind, place.device);
    value = pl_lower(value, INT64_MAX - measure->total);
    if (value) arrput(measure->weights, ((struct pl_sample_weight){sample, value}));
    measure->total += value;
}

// With its remainders, so that it adds up to the report's total.
static void add_breakdown(struct gathering *gathering, const struct pl_breakdown *breakdown,
                          struct place whole, enum pl_measure_kind kind) {
    PL_EACH (share, breakdown->shares) {
        struct place place = place_of(gathering, share->account, share->stack);
        place.device = whole.device; // The accounts of a merged job are on no device.
        add(gathering, place, kind, (int64_t)share->resident_bytes);
        if (kind == PL_MEASURE_RESIDENT)
            add(gathering, place, PL_MEASURE_REQUESTED, (int64_t)share->bytes);
    }
    // A merged job keeps only the lines of each process's end.
    for (size_t i = 0; !breakdown->shares && i < arrlenu(breakdown->sites); i++) {
        whole.stack = pl_stack_name(&gathering->namer, breakdown->sites[i].stack);
        add(gathering, whole, kind, (int64_t)breakdown->sites[i].resident_bytes);
    }
    for (size_t i = 0; i < PL_REMAINDER_COUNT; i++) {
        if (!breakdown->remainders[i]) continue;
        PL_AUTO_FREE char *label = pl_format("[%s]", pl_remainder_names[i]);
        whole.stack = pl_stack_name_label(&gathering->namer, label);
        add(gathering, whole, kind, (int64_t)breakdown->remainders[i]);
    }
}

static void add_holders(struct gathering *gathering, const struct pl_report *report) {
    bool has_holders = false;
    PL_EACH (device, report->devices) {
        if (!device->has_holders) continue;
        has_holders = true;
        struct place whole = {.device = device_called(gathering, device->name)};
        const struct pl_view *view =
            report->question.at_ns == PL_NONE ? &device->peak : &device->chosen;
        add_breakdown(gathering, &view->breakdown, whole, PL_MEASURE_RESIDENT);
        add_breakdown(gathering, &device->end.breakdown, whole, PL_MEASURE_AT_END);
    }
    PL_EACH (process, report->processes) {
        struct place whole = {.pid = gathering->by_process ? process->process->pid : 0};
        if (process->detailed) add_breakdown(gathering, &process->at_end, whole, PL_MEASURE_AT_END);
    }
    if (has_holders) return;
    PL_EACH (tag, report->rankings.subtotals[PL_BY_TAG]) {
        uint32_t stack = pl_stack_name_label(&gathering->namer, pl_text(report->model, tag->name));
        add(gathering, (struct place){stack}, PL_MEASURE_AT_END, tag->bytes);
    }
}

static void add_figures(struct gathering *gathering, struct place place,
                        const struct pl_line *line) {
    static const struct {
        enum pl_line_figure figure;
        enum pl_measure_kind kind;
    } sources[] = {{PL_LINE_ALLOCATED_BYTES, PL_MEASURE_ALLOCATED},
                   {PL_LINE_ALLOCATIONS, PL_MEASURE_ALLOCATIONS},
                   {PL_LINE_PEAK_BYTES, PL_MEASURE_LINE_PEAK},
                   {PL_LINE_COPIED_BYTES, PL_MEASURE_COPIED},
                   {PL_LINE_PYTHON_NS, PL_MEASURE_PYTHON},
                   {PL_LINE_NATIVE_NS, PL_MEASURE_NATIVE},
                   {PL_LINE_SYSTEM_NS, PL_MEASURE_SYSTEM},
                   {PL_LINE_WAIT_NS, PL_MEASURE_WAIT}};
    for (size_t i = 0; i < PL_COUNT(sources); i++)
        add(gathering, place, sources[i].kind, line->figures[sources[i].figure]);
    add(gathering, place, PL_MEASURE_CPU, pl_line_cpu_ns(line));
    place.device = 0; // The time of several GPUs does add up.
    add(gathering, place, PL_MEASURE_GPU, line->figures[PL_LINE_GPU_NS]);
}

static void add_usage(struct gathering *gathering, const struct pl_report *report) {
    const struct pl_model *model = report->model;
    PL_EACH (holding, model->holdings) {
        if (!pl_report_covers(report, model->accounts[holding->account].process)) continue;
        struct pl_line used = {
            .figures = {[PL_LINE_ALLOCATED_BYTES] = (int64_t)holding->allocated_bytes,
                        [PL_LINE_ALLOCATIONS] = (int64_t)holding->allocated_count}};
        for (size_t i = 0; i < PL_USAGE_COUNT; i++) used.figures[i] = (int64_t)holding->usage[i];
        struct place place = place_of(gathering, holding->account, holding->stack);
        if (pl_report_is_merged(report)) place.device = 0; // They are of all hosts together.
        add_figures(gathering, place, &used);
    }
    PL_EACH (line, model->lines) {
        struct place place = {pl_stack_name_frame(&gathering->namer, line->frame)};
        add_figures(gathering, place, line);
        place.device = device_called(gathering, "gpu");
        add(gathering, place, PL_MEASURE_LINE_PEAK, line->figures[PL_LINE_GPU_PEAK_BYTES]);
    }
}

static void add_work(struct gathering *gathering, const struct pl_model *model) {
    PL_EACH (work, model->work) {
        PL_EACH (part, work->parts)
            add(gathering, (struct place){pl_stack_name(&gathering->namer, part->stack)},
                work->kind == PL_KERNEL ? PL_MEASURE_GPU : PL_MEASURE_HOST, part->time_ns);
    }
}

// Of the measures of a kind, the largest; PL_ABSENT if there is none.
static size_t find_largest(const struct pl_measure *measures, enum pl_measure_kind kind) {
    size_t found = PL_ABSENT;
    PL_EACH (measure, measures) {
        if (measure->kind == kind && (found == PL_ABSENT || measure->total > measures[found].total))
            found = (size_t)(measure - measures);
    }
    return found;
}

// What the input was made for: a trace for time, a capture or a snapshot for memory.
static size_t choose_usual(const struct pl_measure *measures, bool is_trace) {
    static const enum pl_measure_kind order[] = {PL_MEASURE_GPU, PL_MEASURE_HOST,
                                                 PL_MEASURE_RESIDENT, PL_MEASURE_CPU};
    for (size_t i = is_trace ? 0 : 2; i < PL_COUNT(order); i++) {
        size_t found = find_largest(measures, order[i]);
        if (found != PL_ABSENT) return found;
    }
    return 0;
}

static bool is_listed_earlier(const void *left, const void *right) {
    const struct pl_measure *a = left, *b = right;
    return a->kind != b->kind ? a->kind < b->kind : strverscmp(a->name, b->name) < 0;
}

static bool is_of_earlier_sample(const void *a, const void *b) {
    return ((const struct pl_sample_weight *)a)->sample <
           ((const struct pl_sample_weight *)b)->sample;
}

static void add_up(struct pl_sample_weight *weights) {
    PL_SORT_STABLY(weights, is_of_earlier_sample);
    size_t kept = 0;
    PL_EACH (weight, weights) {
        if (kept && weights[kept - 1].sample == weight->sample)
            weights[kept - 1].value += weight->value;
        else weights[kept++] = *weight;
    }
    PL_TRUNCATE(weights, kept);
}

struct pl_stack_profile pl_stack_profile_make(const struct pl_report *reports, size_t count,
                                              bool by_process) {
    struct pl_stack_profile profile = {.names = pl_model_create()};
    struct gathering gathering = {&profile, by_process};
    for (const struct pl_report *report = reports; report < reports + count; report++) {
        const struct pl_model *model = report->model;
        gathering.namer = (struct pl_stack_namer){&profile, model};
        if (count > 1)
            gathering.namer.root =
                pl_stack_name_label(&gathering.namer, pl_text(model, model->name));
        add_holders(&gathering, report);
        add_usage(&gathering, report);
        add_work(&gathering, model);
        pl_stack_namer_deinit(&gathering.namer);
    }
    pl_map_deinit(&gathering.sample_index);
    pl_map_deinit(&gathering.measure_index);
    PL_EACH (measure, profile.measures) add_up(measure->weights);
    PL_SORT_STABLY(profile.measures, is_listed_earlier);
    const struct pl_model *first = reports->model;
    profile.usual = choose_usual(profile.measures,
                                 first->import.has_spans && reports->question.at_ns == PL_NONE);
    PL_AUTO_FREE char *title =
        count > 1 ? pl_format("%zu runs", count) : pl_format("%s", pl_text(first, first->name));
    profile.title = pl_stack_name_text(&profile, title);
    if (count == 1 && !first->import.is_untimed) {
        profile.started_unix_ns = reports->run.started_unix_ns;
        profile.duration_ns = reports->run.duration_ns;
    }
    return profile;
}

static void measure_deinit(struct pl_measure *measure) {
    free(measure->name);
    arrfree(measure->weights);
}

void pl_stack_profile_deinit(struct pl_stack_profile *profile) {
    PL_EACH (measure, profile->measures) measure_deinit(measure);
    arrfree(profile->measures);
    arrfree(profile->samples);
    arrfree(profile->labels);
    arrfree(profile->first_callees);
    pl_model_destroy(profile->names);
}

bool pl_stack_profile_keep(struct pl_stack_profile *profile, const char *name) {
    size_t found = PL_ABSENT;
    for (enum pl_measure_kind kind = 0; kind < PL_MEASURE_KIND_COUNT; kind++)
        if (!strcmp(kinds[kind].name, name)) found = find_largest(profile->measures, kind);
    PL_EACH (measure, profile->measures) {
        if (!strcmp(measure->name, name)) found = (size_t)(measure - profile->measures);
    }
    if (found == PL_ABSENT) return false;
    PL_EACH (measure, profile->measures) {
        if (measure != &profile->measures[found]) measure_deinit(measure);
    }
    profile->measures[profile->usual = 0] = profile->measures[found];
    PL_TRUNCATE(profile->measures, 1);
    return true;
}
