#include "record/annotations.h"

#include "model/marks.h"

static struct pl_occasion occasion_of(const struct pl_job *job) {
    return (struct pl_occasion){job->now_ns, job->device};
}

// So that two checkpoints can be compared by line, however close they are. If this save fails, the
// next regular one has its changes, and says why if it fails too.
static void save_moment(struct pl_job *job) {
    if ((!arrlast(job->model->marks).is_early && job->now_ns < job->next_moment_ns) ||
        !pl_budget_allows(&job->moments_budget, job->now_ns, true))
        return;
    int64_t start_ns = pl_thread_cpu_ns();
    PL_MODEL_EDIT(job->model, PL_RUNS, runs, 0)->duration_ns = job->now_ns;
    pl_error_destroy(pl_capture_save_moment(job->writer, job->model, job->now_ns));
    job->next_moment_ns = job->now_ns + pl_higher(PL_SECOND, job->now_ns / 1000);
    pl_budget_spend(&job->moments_budget, job->now_ns, pl_thread_cpu_ns() - start_ns);
}

void pl_annotations_take_checkpoint(struct pl_job *job, const struct pl_text_record *record) {
    pl_marks_add_checkpoint(job->model, occasion_of(job), record->text);
    save_moment(job);
}

void pl_annotations_take_step(struct pl_job *job, const struct pl_tracee *tracee,
                              const struct pl_step_record *record) {
    uint32_t gpu = pl_marks_gpu(job->model), device = gpu == PL_ABSENT ? job->device : gpu;
    struct pl_step_start start = {.key = pl_mix(pl_mix(0, tracee->id), record->number),
                                  .name = record->name,
                                  .phase = (uint32_t)record->phase,
                                  .process = tracee->process,
                                  .number = (int64_t)record->number,
                                  .size = record->size,
                                  .device = device,
                                  .bytes = job->model->devices[device].held_bytes};
    pl_roster_keep(job, tracee->process);
    pl_marks_begin_step(job->model, occasion_of(job), &start);
}

void pl_annotations_take_step_end(struct pl_job *job, const struct pl_tracee *tracee,
                                  const struct pl_step_end_record *record) {
    pl_marks_end_step(job->model, occasion_of(job), pl_mix(pl_mix(0, tracee->id), record->number));
}

// A process knows its own peak exactly, however brief. The others are taken as they are now.
// Returns whether that makes a new peak of all together, and the table that had its own.
static bool find_peak(struct pl_job *job, struct pl_pool_table *const *tables,
                      const struct pl_pool_table **leader) {
    uint64_t now_bytes = 0, fallen_bytes = 0;
    PL_EACH (member, tables) {
        struct pl_pool_table *table = *member;
        struct pl_gauge total = table->total;
        uint64_t fall = pl_excess(total.most_bytes, total.now.bytes);
        if (total.most_bytes > table->seen_most_bytes && fall >= fallen_bytes) {
            fallen_bytes = fall;
            *leader = table;
        }
        table->seen_most_bytes = total.most_bytes;
        now_bytes += total.now.bytes;
    }
    if (now_bytes + fallen_bytes <= job->pools_peak_bytes) return false;
    job->pools_peak_bytes = now_bytes + fallen_bytes;
    return true;
}

static struct pl_subtotal *subtotal_for(struct pl_job *job, struct pl_subtotal **sums,
                                        const struct pl_pool_row *row) {
    char text[PL_POOL_NAME_BYTES] = "";
    memcpy(text, row->name, sizeof text - 1);
    enum pl_subtotal_kind kind = row->is_device ? PL_BY_DEVICE : PL_BY_TAG;
    uint32_t name = pl_model_text(job->model, text);
    uint32_t place = pl_map_get(&job->pool_index, pl_pair(kind, name));
    if (place == PL_ABSENT) {
        pl_map_put(&job->pool_index, pl_pair(kind, name), place = (uint32_t)arrlen(sums[kind]));
        arrput(sums[kind], ((struct pl_subtotal){.name = name, .has_peaks = true}));
    }
    return &sums[kind][place];
}

static void store(struct pl_model *model, enum pl_subtotal_kind kind, struct pl_subtotal *sums) {
    PL_EXTEND(model->subtotals[kind], arrlenu(sums));
    for (uint32_t row = 0; row < arrlenu(sums); row++) {
        const struct pl_subtotal *old = &model->subtotals[kind][row], *sum = &sums[row];
        if (old->name != sum->name || old->bytes != sum->bytes ||
            old->at_peak_bytes != sum->at_peak_bytes || old->most_bytes != sum->most_bytes)
            *PL_MODEL_EDIT(model, kind == PL_BY_TAG ? PL_TAG_SUBTOTALS : PL_DEVICE_SUBTOTALS,
                           subtotals[kind], row) = *sum;
    }
}

void pl_annotations_take_pools(struct pl_job *job, struct pl_pool_table *const *tables) {
    if (!arrlen(tables)) return;
    const struct pl_pool_table *leader = NULL;
    bool is_peak = find_peak(job, tables, &leader);
    struct pl_subtotal *sums[PL_BY_DEVICE + 1] = {0};
    for (enum pl_subtotal_kind kind = 0; kind < PL_COUNT(sums); kind++) {
        PL_APPEND(sums[kind], job->model->subtotals[kind], arrlenu(job->model->subtotals[kind]));
        PL_EACH (sum, sums[kind]) {
            sum->bytes = 0;
            if (is_peak) sum->at_peak_bytes = 0;
        }
    }
    PL_EACH (table, tables) {
        const struct pl_pool_row *rows = (*table)->rows;
        for (size_t i = 0, count = pl_min((*table)->row_count, PL_POOL_ROWS); i < count; i++) {
            struct pl_subtotal own = pl_subtotal_of(0, &rows[i].gauge, &(*table)->total),
                               *sum = subtotal_for(job, sums, &rows[i]);
            sum->bytes += own.bytes;
            if (is_peak) sum->at_peak_bytes += *table == leader ? own.at_peak_bytes : own.bytes;
            sum->most_bytes = pl_higher(pl_higher(sum->most_bytes, own.most_bytes),
                                        pl_higher(sum->bytes, sum->at_peak_bytes));
        }
    }
    for (enum pl_subtotal_kind kind = 0; kind < PL_COUNT(sums); kind++) {
        store(job->model, kind, sums[kind]);
        arrfree(sums[kind]);
    }
}
