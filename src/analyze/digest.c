#include "analyze/digest.h"

#include "base/sort.h"
#include "model/source.h"

// At the finest.
enum { ROWS = 320, STEPS = 1600, POINTS = 3200, MOMENTS = 640, FLAME_BARS = 4000 };
enum { DEVICES = 64, CHARTED_PROCESSES = 16, CHARTED_LINES = 48, LISTED_LINES = 8000 };
enum { FEWEST_CHARTED_LINES = 8, DETAILED_DEATHS = 4, CONTEXT_LINES = 2 };

typedef double scorer(const void *row, const struct pl_report *report);

struct scored {
    double score;
    size_t position;
};

static bool scores_higher(const void *a, const void *b) {
    return ((const struct scored *)a)->score > ((const struct scored *)b)->score;
}

static int rising(const void *a, const void *b) {
    return pl_compare(*(const size_t *)a, *(const size_t *)b);
}

struct rows {
    const char *first;
    size_t count, row_bytes;
};
#define ROWS_OF(array) ((struct rows){(const char *)(array), arrlenu(array), sizeof *(array)})

static size_t *best_of_all(struct rows rows, size_t most, scorer *score,
                           const struct pl_report *report) {
    PL_AUTO_ARRAY struct scored *order = NULL;
    for (size_t i = 0; i < rows.count; i++)
        arrput(order, ((struct scored){score(rows.first + i * rows.row_bytes, report), i}));
    PL_SORT_STABLY(order, scores_higher);
    size_t *positions = NULL;
    for (size_t i = 0; i < pl_min(arrlenu(order), most); i++) arrput(positions, order[i].position);
    PL_SORT(positions, rising);
    return positions;
}

// For a list that follows time.
static size_t *best_of_each_stretch(struct rows rows, size_t most, scorer *score,
                                    const struct pl_report *report) {
    size_t *positions = NULL, stretch = (rows.count + most - 1) / most;
    for (size_t start = 0; start < rows.count; start += stretch) {
        size_t best = start;
        for (size_t i = start + 1; i < pl_min(start + stretch, rows.count); i++)
            if (score(rows.first + i * rows.row_bytes, report) >
                score(rows.first + best * rows.row_bytes, report))
                best = i;
        arrput(positions, best);
    }
    return positions;
}

// Replaces a borrowed array by a new one with only the rows at those positions.
#define KEEP(array, positions)                                                                     \
    do {                                                                                           \
        __typeof__(array) all_ = (array);                                                          \
        (array) = NULL;                                                                            \
        PL_EACH (position_, positions) arrput(array, all_[*position_]);                            \
    } while (0)
#define CHOOSE(array, choose, most, score, report)                                                 \
    do {                                                                                           \
        PL_AUTO_ARRAY size_t *chosen_ = choose(ROWS_OF(array), most, score, report);               \
        KEEP(array, chosen_);                                                                      \
    } while (0)

#define SCORER(name, type, expression)                                                             \
    static double name(const void *pointer, const struct pl_report *report) {                      \
        __typeof__(type) const *row = pointer;                                                     \
        (void)report;                                                                              \
        return (double)(expression);                                                               \
    }

static bool has_died(const struct pl_process_report *result) {
    return result->process->outcome.kind >= PL_SIGNALED;
}
static double highest_peak(const struct pl_report *report) {
    uint64_t bytes = 0;
    PL_EACH (device, report->devices) bytes = pl_max(bytes, device->peak.breakdown.bytes);
    return (double)bytes;
}

SCORER(step_time, struct pl_step, row->duration_ns)
SCORER(input_damage, struct pl_input, arrlen(row->damage))
SCORER(device_peak, struct pl_device_report, row->peak.breakdown.bytes)
SCORER(spike_growth, struct pl_spike, row->rise->growth_bytes)
SCORER(jump_growth, struct pl_jump, row->growth_bytes)
SCORER(checkpoint_level, const struct pl_mark *, (*row)->levels[PL_HOST].bytes)
SCORER(process_gravity, struct pl_process_report,
       (row->process == report->subject) * 2 + has_died(row))
SCORER(line_weight, struct pl_line, !pl_line_is_slight(report->model, &report->profile, row))
SCORER(finding_severity, struct pl_finding, row->severity)
SCORER(run_gravity, struct pl_report, highest_peak(row) * (1 + 1e6 * row->severity))

size_t *pl_digest_choose_runs(const struct pl_report *runs, size_t count, size_t most) {
    return best_of_all((struct rows){(const char *)runs, count, sizeof *runs}, most, run_gravity,
                       NULL);
}

static void shorten_lists(struct pl_digest *digest, size_t coarseness) {
    struct pl_report *report = &digest->report;
    const struct pl_report *whole = digest->whole;
    size_t rows = digest->rows, fitting = ROWS / coarseness;
    digest->step_positions =
        best_of_each_stretch(ROWS_OF(digest->model.steps), STEPS / coarseness, step_time, whole);
    KEEP(digest->model.steps, digest->step_positions);
    CHOOSE(digest->model.inputs, best_of_all, fitting, input_damage, whole);
    CHOOSE(report->devices, best_of_all, DEVICES / coarseness, device_peak, whole);
    CHOOSE(report->findings, best_of_all, fitting, finding_severity, whole);
    CHOOSE(report->processes, best_of_all, rows, process_gravity, whole);
    CHOOSE(report->diagnosis.spikes, best_of_all, rows, spike_growth, whole);
    CHOOSE(report->diagnosis.jumps, best_of_all, rows, jump_growth, whole);
    CHOOSE(report->diagnosis.checkpoints, best_of_each_stretch, fitting, checkpoint_level, whole);
    for (size_t scope = 0; scope < PL_SCOPE_COUNT; scope++)
        CHOOSE(report->profile.rows[scope], best_of_all, rows, line_weight, whole);
    size_t deaths = 0;
    PL_EACH (result, report->processes)
        result->detailed = result->detailed && has_died(result) && deaths++ < DETAILED_DEATHS;
}

static struct pl_source_listing list_file(const struct pl_digest *digest, uint32_t file,
                                          uint32_t context, size_t *room) {
    const struct pl_model *model = &digest->model;
    const struct pl_source_line *source = pl_source_lines(model, file);
    PL_AUTO_FREE bool *is_shown = pl_zalloc(arrlenu(source) + 1, sizeof *is_shown);
    PL_EACH (line, digest->report.profile.rows[PL_SCOPE_LINE]) {
        const struct pl_frame *frame = &model->frames[line->frame];
        if (frame->file != file || !pl_line_is_excerpted(model, line)) continue;
        for (size_t i = pl_excess(frame->line - 1, context);
             i < pl_min((size_t)frame->line + context, arrlenu(source)); i++)
            is_shown[i] = true;
    }
    struct pl_source_listing listing = {file};
    for (uint32_t i = 0; i < arrlenu(source) && *room; i++) {
        if (!is_shown[i]) continue;
        arrput(listing.lines, ((struct pl_listed_line){i + 1, source[i].start, source[i].length}));
        --*room;
    }
    return listing;
}

void pl_digest_init(struct pl_digest *digest, const struct pl_report *whole,
                    struct pl_digest_wishes wishes) {
    size_t coarseness = pl_min(wishes.coarseness, PL_COARSEST);
    *digest = (struct pl_digest){whole, *whole, *whole->model,
                                 pl_min(wishes.rows ? wishes.rows : ROWS, ROWS / coarseness),
                                 FLAME_BARS / coarseness};
    struct pl_report *report = &digest->report;
    report->model = &digest->model;
    report->profile.stacks = NULL;
    report->profile.calls = NULL;
    shorten_lists(digest, coarseness);
    digest->charts = pl_charts_make(
        report, (struct pl_chart_limits){CHARTED_PROCESSES / coarseness, POINTS / coarseness,
                                         MOMENTS / coarseness,
                                         pl_max(CHARTED_LINES / coarseness, FEWEST_CHARTED_LINES)});
    PL_EACH (device, report->devices) {
        device->timeline = NULL;
        memset(device->card.curves, 0, sizeof device->card.curves);
    }
    size_t room = LISTED_LINES / coarseness;
    PL_EACH (excerpt, whole->excerpts) {
        if (arrlenu(digest->listings) == digest->rows) break;
        arrput(digest->listings, list_file(digest, excerpt->file,
                                           wishes.all_lines ? LISTED_LINES : CONTEXT_LINES, &room));
    }
}

void pl_digest_deinit(struct pl_digest *digest) {
    struct pl_report *report = &digest->report;
    PL_EACH (listing, digest->listings) arrfree(listing->lines);
    arrfree(digest->listings);
    pl_charts_free(digest->charts);
    for (size_t scope = 0; scope < PL_SCOPE_COUNT; scope++) arrfree(report->profile.rows[scope]);
    arrfree(report->diagnosis.checkpoints);
    arrfree(report->diagnosis.jumps);
    arrfree(report->diagnosis.spikes);
    arrfree(report->processes);
    arrfree(report->findings);
    arrfree(report->devices);
    arrfree(digest->model.inputs);
    arrfree(digest->model.steps);
    arrfree(digest->step_positions);
}
