#include "model/model.h"

#include <sched.h>
#include <unistd.h>

#include "model/lines.h"
#include "model/sites.h"
#include "model/source.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

const char *const pl_phase_names[PL_PHASE_COUNT] = {"", "prefill", "decode", "mixed", "train"};

const uint64_t pl_size_bucket_bounds[PL_SIZE_BUCKETS] = {PL_KIB, 10 * PL_KIB, 100 * PL_KIB,
                                                         PL_MIB, 10 * PL_MIB, 100 * PL_MIB};

struct pl_model *pl_model_create(void) {
    struct pl_model *model = pl_zalloc(1, sizeof *model);
    PL_EXTEND(model->texts, 1);
    PL_EXTEND(model->frames, 1);
    PL_EXTEND(model->stacks, 1);
    PL_EXTEND(model->processes, 1);
    model->source_index = pl_zalloc(1, sizeof *model->source_index);
    model->import.rank = PL_NONE;
    return model;
}

struct pl_model *pl_model_create_imported(void) {
    struct pl_model *model = pl_model_create();
    model->import.is_imported = true;
    PL_EXTEND(model->runs, 1);
    return model;
}

void pl_model_destroy(struct pl_model *model) {
    if (!model) return;
    pl_model_destroy(model->earlier);
    PL_EACH (text, model->texts) free(*text);
    PL_EACH (device, model->devices) arrfree(device->timeline.points);
    PL_EACH (track, model->tracks) arrfree(track->history.points);
    PL_EACH (curve, model->curves) arrfree(curve->series.points);
    PL_EACH (work, model->work) arrfree(work->parts);
    PL_EACH (input, model->inputs) arrfree(input->damage);
    PL_EACH (account, model->accounts) {
        arrfree(account->timeline.points);
        arrfree(account->holdings);
        pl_map_deinit(&account->holding_by_stack);
    }
    for (size_t table = 0; table < PL_TABLE_COUNT; table++) {
        arrfree(model->changes[table].rows);
        arrfree(model->changes[table].listed);
    }
    pl_lines_free(model->lines);
    pl_lines_free(model->functions);
    arrfree(model->import.stated.arguments);
    arrfree(model->import.stated.imports);
    void *arrays[] = {
        model->texts,          model->frames,         model->stacks,       model->sources,
        model->runs,           model->processes,      model->devices,      model->accounts,
        model->holdings,       model->refusals,       model->notices,      model->inputs,
        model->spare_holdings, model->rises,          model->gains,        model->tracks,
        model->extensions,     model->marks,          model->steps,        model->work,
        model->gpus,           model->leaks,          model->old_blocks,   model->plan,
        model->patterns,       model->left_out_steps, model->marking.open, model->cards,
        model->curves,         model->capture,        model->history};
    for (size_t kind = 0; kind < PL_SUBTOTAL_KIND_COUNT; kind++) arrfree(model->subtotals[kind]);
    for (size_t i = 0; i < PL_COUNT(arrays); i++) pl_array_drop(&arrays[i]);
    pl_map_deinit(&model->text_index);
    pl_map_deinit(&model->frame_index);
    pl_map_deinit(&model->stack_index);
    pl_map_deinit(&model->device_index);
    pl_map_deinit(&model->work_index);
    pl_map_deinit(&model->gain_index);
    pl_map_deinit(&model->marking.early_by_family);
    pl_map_deinit(&model->track_index);
    pl_site_finder_clear(&model->finder);
    pl_sources_forget(model);
    free(model->source_index);
    PL_EACH (holdings, model->appended_peaks) arrfree(*holdings);
    arrfree(model->appended_peaks);
    free(model);
}

void pl_model_drop(struct pl_model **model) { pl_model_destroy(*model); }

void pl_model_touch(struct pl_model *model, enum pl_table table, uint32_t row) {
    struct pl_changes *changes = &model->changes[table];
    PL_EXTEND(changes->listed, (size_t)row + 1);
    if (changes->listed[row]) return;
    changes->listed[row] = true;
    arrput(changes->rows, row);
}

void pl_model_clear_changes(struct pl_model *model) {
    PL_EACH (row, model->changes[PL_DEVICES].rows)
        model->devices[*row].timeline.unchanged = arrlenu(model->devices[*row].timeline.points);
    PL_EACH (row, model->changes[PL_ACCOUNTS].rows)
        model->accounts[*row].timeline.unchanged = arrlenu(model->accounts[*row].timeline.points);
    PL_EACH (row, model->changes[PL_CURVES].rows)
        model->curves[*row].series.unchanged = arrlenu(model->curves[*row].series.points);
    PL_EACH (row, model->changes[PL_TRACKS].rows)
        model->tracks[*row].history.unchanged = arrlenu(model->tracks[*row].history.points);
    for (struct pl_changes *table = model->changes; table < model->changes + PL_TABLE_COUNT;
         table++) {
        PL_EACH (row, table->rows) table->listed[*row] = false;
        PL_CLEAR(table->rows);
    }
}

uint64_t pl_text_hash(const char *bytes, size_t length) { return XXH3_64bits(bytes, length); }

// Leaves the hash at the key that the text has, or would get.
static uint32_t probe_texts(const struct pl_model *model, const char *bytes, size_t length,
                            uint64_t *hash) {
    if (!length) return 0;
    uint32_t row;
    for (; (row = pl_map_get(&model->text_index, *hash)) != PL_ABSENT; ++*hash)
        if (!strncmp(model->texts[row], bytes, length) && !model->texts[row][length]) break;
    return row;
}

uint32_t pl_model_find_text(const struct pl_model *model, const char *bytes, size_t length) {
    return probe_texts(model, bytes, length, &(uint64_t){pl_text_hash(bytes, length)});
}

uint32_t pl_model_hashed_text(struct pl_model *model, const char *bytes, size_t length,
                              uint64_t hash) {
    uint32_t row = probe_texts(model, bytes, length, &hash);
    if (row != PL_ABSENT) return row;
    char *copy = memcpy(pl_realloc(NULL, length + 1), bytes, length);
    copy[length] = 0;
    row = PL_MODEL_ADD(model, PL_TEXTS, texts, copy);
    pl_map_put(&model->text_index, hash, row);
    return row;
}

uint32_t pl_model_text(struct pl_model *model, const char *text) {
    size_t length = text ? strlen(text) : 0;
    return length ? pl_model_hashed_text(model, text, length, pl_text_hash(text, length)) : 0;
}

void pl_model_rewrite_text(struct pl_model *model, uint32_t *row, const char *text) {
    if (!*row && !*text) return;
    if (!*row) *row = PL_MODEL_ADD(model, PL_TEXTS, texts, NULL);
    char **own = PL_MODEL_EDIT(model, PL_TEXTS, texts, *row);
    size_t bytes = strlen(text) + 1;
    *own = memcpy(pl_realloc(*own, bytes), text, bytes);
}

uint32_t pl_model_frame(struct pl_model *model, struct pl_frame frame) {
    uint64_t key = XXH3_64bits(&frame, sizeof frame);
    uint32_t row;
    for (; (row = pl_map_get(&model->frame_index, key)) != PL_ABSENT; key++)
        if (!memcmp(&model->frames[row], &frame, sizeof frame)) return row;
    row = PL_MODEL_ADD(model, PL_FRAMES, frames, frame);
    pl_map_put(&model->frame_index, key, row);
    return row;
}

uint32_t pl_model_stack(struct pl_model *model, uint32_t caller, uint32_t frame) {
    uint32_t row = pl_map_get(&model->stack_index, pl_pair(caller, frame));
    if (row != PL_ABSENT) return row;
    row = PL_MODEL_ADD(model, PL_STACKS, stacks, (struct pl_stack){caller, frame});
    pl_map_put(&model->stack_index, pl_pair(caller, frame), row);
    return row;
}

uint32_t pl_model_label(struct pl_model *model, uint32_t caller, uint32_t name) {
    struct pl_frame frame = {.function = name, .flags = PL_FRAME_LABEL};
    return pl_model_stack(model, caller, pl_model_frame(model, frame));
}

uint32_t pl_model_work(struct pl_model *model, uint32_t name, enum pl_work_kind kind) {
    uint32_t row = pl_map_get(&model->work_index, pl_pair(kind, name));
    if (row != PL_ABSENT) return row;
    pl_map_put(&model->work_index, pl_pair(kind, name), row = (uint32_t)arrlen(model->work));
    arrput(model->work, ((struct pl_work){name, kind}));
    return row;
}

struct pl_gpu *pl_model_gpu(struct pl_model *model, const char *name) {
    uint32_t text = pl_model_text(model, name);
    PL_EACH (gpu, model->gpus) {
        if (gpu->name == text) return gpu;
    }
    arrput(model->gpus, (struct pl_gpu){text});
    return &arrlast(model->gpus);
}

void pl_run_describe(struct pl_model *model, struct pl_run *run, const char *command) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    PL_AUTO_FREE char *directory = getcwd(NULL, 0);
    run->command = pl_model_text(model, command);
    run->host = pl_model_text(model, host);
    run->directory = pl_model_text(model, directory);
    cpu_set_t cores;
    if (!sched_getaffinity(0, sizeof cores, &cores)) run->cores = (uint32_t)CPU_COUNT(&cores);
}

bool pl_device_is_gpu(const struct pl_model *model, uint32_t device) {
    return strchr(pl_text(model, model->devices[device].name), ':');
}

void pl_damage_note(struct pl_damage **list, struct pl_damage damage) {
    damage.count = pl_max(damage.count, 1);
    PL_EACH (earlier, *list) {
        if (strcmp(earlier->what, damage.what) != 0) continue;
        earlier->offset = pl_min(earlier->offset, damage.offset);
        earlier->count += damage.count;
        return;
    }
    arrput(*list, damage);
}

void pl_model_notice(struct pl_model *model, const char *text) {
    struct pl_notice notice = {pl_model_text(model, text)};
    PL_EACH (earlier, model->notices) {
        if (earlier->text == notice.text) return;
    }
    (void)PL_MODEL_ADD(model, PL_NOTICES, notices, notice);
}
