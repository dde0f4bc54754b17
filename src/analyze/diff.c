#include <math.h>

#include "analyze/diff_parts.h"
#include "analyze/doubt.h"
#include "analyze/job.h"
#include "analyze/labels.h"
#include "base/sort.h"
#include "model/translation.h"

// Sums and differences of a damaged file's figures must not overflow.
#define LARGEST_VALUE (INT64_MAX / 4)

const struct pl_diff_heading pl_diff_headings[PL_DIFF_TABLE_COUNT] = {
    [PL_DIFF_DEVICES] = {"devices", "Memory", "Device", PL_IN_BYTES},
    [PL_DIFF_TIMES] = {"times", "Time", "Of", PL_IN_NS},
    [PL_DIFF_HELD] = {"lines", "Memory held, by line", "Line", PL_IN_BYTES},
    [PL_DIFF_LINE_PEAKS] = {"line_peaks", "The most that a line ever held", "Line", PL_IN_BYTES},
    [PL_DIFF_ALLOCATED] = {"line_allocations", "Allocated over the run", "Line", PL_IN_BYTES},
    [PL_DIFF_LEAKS] = {"leaks", "Leaks", "Line", PL_IN_BYTES_PER_S},
    [PL_DIFF_LINE_TIMES] = {"line_times", "Time, by line", "Line", PL_IN_NS},
    [PL_DIFF_LINE_GPU_TIMES] = {"line_gpu_times", "GPU time, by line", "Line", PL_IN_NS},
    [PL_DIFF_CHECKPOINTS] = {"checkpoints", "Memory at checkpoints", "Checkpoint", PL_IN_BYTES},
    [PL_DIFF_TAGS] = {"tags", "Memory by tag", "Tag", PL_IN_BYTES},
    [PL_DIFF_PHASES] = {"phases", "The median step", "Steps", PL_IN_NS},
    [PL_DIFF_STEPS] = {"steps", "Single steps", "Step", PL_IN_NS},
    [PL_DIFF_WORK + PL_KERNEL] = {"kernels", "Kernels", "Kernel", PL_IN_NS},
    [PL_DIFF_WORK + PL_OPERATOR] = {"operators", "Operators, by self time", "Operator", PL_IN_NS},
    [PL_DIFF_WORK + PL_ANNOTATION] = {"annotations", "Annotations", "Annotation", PL_IN_NS},
    [PL_DIFF_WORK + PL_RUNTIME_CALL] = {"runtime_calls", "Runtime calls", "Call", PL_IN_NS},
    [PL_DIFF_WORK + PL_NODE] = {"nodes", "Nodes, by self time", "Node", PL_IN_NS},
    [PL_DIFF_WORK + PL_PYTHON_CALL] = {"python_calls", "Python calls", "Function", PL_IN_NS},
};

static uint64_t hash_of(const char *text) { return text ? pl_string_hash(text) : 0; }

static void describe_line(struct pl_delta *delta) {
    const struct pl_match *line = delta->line;
    enum pl_version latest = line->frames[PL_AFTER] == PL_ABSENT ? PL_BEFORE : PL_AFTER;
    delta->name = pl_label_place(delta->models[latest], line->frames[latest]);
    if (latest == PL_BEFORE || line->frames[PL_BEFORE] == PL_ABSENT) return;
    PL_AUTO_FREE char *earlier = pl_label_place(delta->models[PL_BEFORE], line->frames[PL_BEFORE]);
    delta->is_moved = strcmp(earlier, delta->name) != 0;
    delta->is_edited = line->sources[PL_BEFORE] && line->sources[PL_AFTER] &&
                       strcmp(line->sources[PL_BEFORE], line->sources[PL_AFTER]) != 0;
}

static int64_t add_bounded(int64_t sum, int64_t part) {
    return pl_lower(sum + pl_lower(pl_higher(part, 0), LARGEST_VALUE), LARGEST_VALUE);
}

struct pl_delta *pl_comparison_enter(struct pl_comparison *comparison, struct pl_entry entry) {
    const struct pl_matching *matching = comparison->matching;
    struct pl_delta **table = &comparison->diff->tables[entry.table];
    uint32_t match =
        entry.name ? PL_ABSENT : pl_matching_find(matching, entry.version, entry.frame);
    if (!entry.name && match == PL_ABSENT) entry.name = "[no stack]";
    uint64_t key =
        pl_mix(pl_mix(hash_of(entry.device), pl_pair(entry.table, match)), hash_of(entry.name));
    uint32_t row = pl_map_get(&comparison->rows, key);
    if (row >= arrlenu(*table)) {
        struct pl_delta delta = {
            .run = comparison->run,
            .device = entry.device,
            .models = {matching->models[PL_BEFORE], matching->models[PL_AFTER]},
            .counts = {PL_NONE, PL_NONE}};
        if (entry.name) delta.name = pl_format("%s", entry.name);
        else {
            delta.line = &matching->matches[match];
            describe_line(&delta);
        }
        pl_map_put(&comparison->rows, key, row = (uint32_t)arrlen(*table));
        arrput(*table, delta);
    }
    struct pl_delta *delta = &(*table)[row];
    delta->values[entry.version] = add_bounded(delta->values[entry.version], entry.value);
    if (entry.count > 0) {
        PL_EACH_VERSION (version) delta->counts[version] = pl_higher(delta->counts[version], 0);
        delta->counts[entry.version] = add_bounded(delta->counts[entry.version], entry.count);
    }
    delta->error = (int64_t)fmin(hypot((double)delta->error, entry.error), (double)LARGEST_VALUE);
    return delta;
}

void pl_notices_add(char ***notices, char *text) {
    PL_EACH (notice, *notices) {
        if (strcmp(*notice, text) != 0) continue;
        free(text);
        return;
    }
    arrput(*notices, text);
}

static bool ranks_higher(const void *left, const void *right) {
    const struct pl_delta *a = left, *b = right;
    return a->is_changed != b->is_changed ? a->is_changed : llabs(a->change) > llabs(b->change);
}

static void judge(struct pl_diff *diff, enum pl_diff_table table) {
    PL_EACH (delta, diff->tables[table]) {
        int64_t before = delta->values[PL_BEFORE], change = delta->values[PL_AFTER] - before;
        delta->change = change;
        delta->change_ppm =
            before ? (int64_t)fmin(1e6 * (double)change / (double)before, 1e18) : PL_NONE;
        delta->is_changed = llabs(change) > delta->error;
        diff->changed[table] += delta->is_changed;
    }
    diff->is_changed |= diff->changed[table] > 0;
    PL_SORT_STABLY(diff->tables[table], ranks_higher);
}

static void find_echoes(struct pl_diff *diff) {
    const struct pl_delta *held = diff->tables[PL_DIFF_HELD];
    PL_AUTO_MAP struct pl_map by_line = {0};
    for (uint32_t row = (uint32_t)diff->changed[PL_DIFF_HELD]; row--;)
        pl_map_put(&by_line, (uintptr_t)held[row].line, row);
    for (enum pl_diff_table table = PL_DIFF_LINE_PEAKS; table <= PL_DIFF_ALLOCATED; table++) {
        PL_EACH (delta, diff->tables[table]) {
            uint32_t row = pl_map_get(&by_line, (uintptr_t)delta->line);
            delta->is_echo = row < arrlenu(held) && llabs(delta->change - held[row].change) <=
                                                        delta->error + llabs(held[row].change) / 10;
        }
    }
}

static const char *name_of(const struct pl_report *run) {
    return pl_text(run->model, run->model->name);
}

// The lowest of a capture's stands for them all; PL_NONE if it has none.
static int64_t rank_of(const struct pl_report *run) {
    PL_AUTO_ARRAY int64_t *ranks = pl_ranks_list(run->model);
    return ranks ? *ranks : PL_NONE;
}

static bool has_same_rank(const struct pl_report *a, const struct pl_report *b) {
    return rank_of(a) != PL_NONE && rank_of(a) == rank_of(b);
}

// A capture's usual name has its host and pid, which another rank may get the next time.
static bool has_same_name(const struct pl_report *a, const struct pl_report *b) {
    return !strcmp(name_of(a), name_of(b)) && rank_of(a) == rank_of(b);
}

static bool has_same_format(const struct pl_report *a, const struct pl_report *b) {
    return !strcmp(a->model->inputs->format, b->model->inputs->format);
}

// For each run of the earlier side, the one of the later that it is compared with, or NULL.
static const struct pl_report **pair_runs(struct pl_diff *diff) {
    static bool (*const rules[])(const struct pl_report *, const struct pl_report *) = {
        has_same_name, has_same_rank, has_same_format};
    struct pl_diff_side old = diff->sides[PL_BEFORE], new = diff->sides[PL_AFTER];
    const struct pl_report **partners = pl_zalloc(old.count, sizeof(const struct pl_report *));
    PL_AUTO_FREE bool *is_taken = pl_zalloc(new.count, sizeof *is_taken);
    if (old.count == 1 && new.count == 1) {
        *partners = new.runs;
        return partners;
    }
    // The mere order of the files says something only if there are as many.
    for (size_t rule = 0; rule < PL_COUNT(rules) - (old.count != new.count); rule++)
        for (size_t i = 0; i < old.count; i++)
            for (size_t j = 0; j < new.count && !partners[i]; j++)
                if (!is_taken[j] && (is_taken[j] = rules[rule](&old.runs[i], &new.runs[j])))
                    partners[i] = &new.runs[j];
    for (size_t i = 0; i < old.count; i++)
        if (!partners[i])
            pl_notices_add(&diff->notices,
                           pl_format("only %s has the run %s", old.name, name_of(&old.runs[i])));
    for (size_t j = 0; j < new.count; j++)
        if (!is_taken[j])
            pl_notices_add(&diff->notices,
                           pl_format("only %s has the run %s", new.name, name_of(&new.runs[j])));
    return partners;
}

static void note_doubts(struct pl_comparison *comparison) {
    struct pl_diff *diff = comparison->diff;
    const struct pl_report *const *reports = comparison->reports;
    if (!has_same_format(reports[PL_BEFORE], reports[PL_AFTER]))
        pl_notices_add(
            &diff->notices,
            pl_format("the inputs are of different kinds (%s and %s), which may not measure alike",
                      reports[PL_BEFORE]->model->inputs->format,
                      reports[PL_AFTER]->model->inputs->format));
    for (enum pl_version version = 0; version < PL_VERSION_COUNT && !diff->is_one_run; version++) {
        const char *doubt = pl_report_doubt(reports[version]);
        if (doubt)
            pl_notices_add(&diff->notices,
                           pl_format("%s may not show all: %s", diff->sides[version].name, doubt));
    }
}

// Makes the latest pair's lines refer to the diff's own frames, so that its runs can go.
static void keep_places(struct pl_diff *diff, enum pl_version version) {
    struct pl_matching *matching = &arrlast(diff->matchings);
    const struct pl_model *model = matching->models[version];
    struct pl_model *places = diff->places[version];
    PL_CLEANUP(pl_translation_deinit)
    struct pl_translation translation = pl_translation_make(places, model);
    if (!places->runs && model->runs)
        arrput(places->runs, ((struct pl_run){.directory = pl_translate_text(
                                                  &translation, model->runs->directory)}));
    PL_EACH (match, matching->matches) {
        if (match->frames[version] != PL_ABSENT)
            match->frames[version] = pl_translate_frame(&translation, match->frames[version]);
    }
    matching->models[version] = places;
    pl_map_deinit(&matching->by_line[version]);
}

static struct pl_error *compare(struct pl_diff *diff, const struct pl_report *const *runs) {
    PL_CLEANUP(pl_loan_return) struct pl_loan earlier = {0};
    PL_CLEANUP(pl_loan_return) struct pl_loan later = {0};
    struct pl_error *error = pl_shelf_lend(diff->sides[PL_BEFORE].shelf, runs[PL_BEFORE], &earlier);
    if (error || (error = pl_shelf_lend(diff->sides[PL_AFTER].shelf, runs[PL_AFTER], &later)))
        return error;
    const struct pl_report *before = earlier.report, *after = later.report;
    size_t known[PL_DIFF_TABLE_COUNT];
    for (enum pl_diff_table table = 0; table < PL_DIFF_TABLE_COUNT; table++)
        known[table] = arrlenu(diff->tables[table]);
    arrput(diff->matchings, pl_matching_make(before->model, after->model));
    bool has_several = diff->sides[PL_BEFORE].count > 1 || diff->sides[PL_AFTER].count > 1;
    struct pl_comparison comparison = {diff,
                                       {before, after},
                                       &arrlast(diff->matchings),
                                       has_several ? name_of(runs[PL_AFTER]) : NULL};
    PL_EACH_VERSION (version)
        comparison.devices[version] = pl_device_index_make(comparison.reports[version]);
    note_doubts(&comparison);
    pl_compare_levels(&comparison);
    if (!diff->is_one_run) {
        pl_compare_memory(&comparison);
        pl_compare_times(&comparison);
        pl_compare_steps(&comparison);
    }
    pl_map_deinit(&comparison.rows);
    PL_EACH_VERSION (version) pl_map_deinit(&comparison.devices[version].by_name);
    PL_EACH_VERSION (version) keep_places(diff, version);
    bool is_before_whole = !pl_report_doubt(before);
    struct pl_model *places = diff->places[PL_AFTER];
    for (enum pl_diff_table table = 0; table < PL_DIFF_TABLE_COUNT; table++)
        for (size_t row = known[table]; row < arrlenu(diff->tables[table]); row++) {
            struct pl_delta *delta = &diff->tables[table][row];
            PL_EACH_VERSION (version) delta->models[version] = diff->places[version];
            if (delta->device)
                delta->device = pl_text(places, pl_model_text(places, delta->device));
            delta->after = runs[PL_AFTER];
            delta->is_before_whole = is_before_whole;
        }
    return NULL;
}

struct pl_error *pl_diff_make(struct pl_diff_side before, struct pl_diff_side after,
                              bool is_one_run, struct pl_diff *diff) {
    *diff = (struct pl_diff){
        {before, after}, is_one_run, .places = {pl_model_create(), pl_model_create()}};
    PL_AUTO_FREE const struct pl_report **partners = pair_runs(diff);
    for (size_t i = 0; i < before.count; i++) {
        const struct pl_report *runs[] = {&before.runs[i], partners[i]};
        struct pl_error *error = partners[i] ? compare(diff, runs) : NULL;
        if (error) return error;
    }
    if (!diff->matchings)
        return pl_error_hint(pl_error_create("no run of %s has the name or rank of one in %s",
                                             before.name, after.name),
                             "name one file of each");
    bool has_rows = false;
    for (enum pl_diff_table table = 0; table < PL_DIFF_TABLE_COUNT; table++) {
        judge(diff, table);
        has_rows |= diff->tables[table] != NULL;
    }
    find_echoes(diff);
    if (has_rows) return NULL;
    return is_one_run
               ? pl_error_create("%s does not say what was held at both moments", before.name)
               : pl_error_create("%s and %s have no figure in common", before.name, after.name);
}

void pl_diff_deinit(struct pl_diff *diff) {
    for (enum pl_diff_table table = 0; table < PL_DIFF_TABLE_COUNT; table++) {
        PL_EACH (delta, diff->tables[table]) free(delta->name);
        arrfree(diff->tables[table]);
    }
    PL_EACH (notice, diff->notices) free(*notice);
    PL_EACH (matching, diff->matchings) pl_matching_deinit(matching);
    arrfree(diff->notices);
    arrfree(diff->matchings);
    PL_EACH_VERSION (version) pl_model_drop(&diff->places[version]);
}
