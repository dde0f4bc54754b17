#include "record/names.h"

#include "base/text.h"
#include "cpython/lines.h"
#include "ring/ring.h"

enum { STACKS_PER_HALVING = 1 << 17 };

struct pl_code {
    struct pl_frame frame; // Without a line.
    struct pl_line_table lines;
};

void pl_names_init(struct pl_names *names, struct pl_model *model) {
    *names =
        (struct pl_names){.model = model, .natives = pl_natives_create(model, &names->sources)};
}

void pl_names_deinit(struct pl_names *names) {
    pl_natives_destroy(names->natives);
    PL_EACH (code, names->codes) arrfree(code->lines.bytes);
    arrfree(names->codes);
    pl_map_deinit(&names->sources.is_user_by_text);
    pl_map_deinit(&names->code_index);
    pl_map_deinit(&names->cell_names);
    pl_map_deinit(&names->frame_index);
    pl_map_deinit(&names->stack_index);
}

static uint32_t add_text(struct pl_model *model, const uint8_t *data, uint32_t bytes,
                         uint16_t unit) {
    PL_AUTO_ARRAY char *text = NULL;
    arrsetcap(text, bytes + 1);
    for (uint32_t at = 0; unit && unit <= 4 && at + unit <= bytes; at += unit) {
        int32_t character = data[at];
        if (unit > 1) memcpy(&character, data + at, unit);
        // Python keeps the undecodable bytes of a path as these surrogates.
        if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff))
            arrput(text, (char)character);
        else pl_text_append(&text, character);
    }
    arrput(text, 0);
    return pl_model_text(model, text);
}

void pl_names_add_code(struct pl_names *names, const struct pl_code_record *record,
                       struct pl_source_user user) {
    uint64_t data_bytes =
        (uint64_t)record->file_bytes + record->name_bytes + record->line_table_bytes;
    if (sizeof *record + data_bytes > pl_record_bytes(&record->header) ||
        pl_map_get(&names->code_index, record->key) != PL_ABSENT)
        return;
    const uint8_t *name = record->data + record->file_bytes;
    struct pl_code code = {.lines = {.length = record->line_table_bytes,
                                     .python_minor = record->python_minor,
                                     .first_line = record->first_line}};
    code.frame.file = add_text(names->model, record->data, record->file_bytes, record->file_unit);
    code.frame.function = add_text(names->model, name, record->name_bytes, record->name_unit);
    code.frame.flags =
        PL_FRAME_PYTHON | pl_sources_admit(&names->sources, names->model, code.frame.file, user);
    PL_APPEND(code.lines.bytes, name + record->name_bytes, record->line_table_bytes);
    pl_map_put(&names->code_index, record->key, (uint32_t)arrlen(names->codes));
    arrput(names->codes, code);
}

static uint32_t add_frame(struct pl_names *names, struct pl_raw_frame raw) {
    if (raw.kind == PL_RAW_NATIVE)
        return pl_natives_add_frame(names->natives, raw.owner, raw.offset);
    if (raw.kind == PL_RAW_GAP)
        return pl_model_frame(
            names->model,
            (struct pl_frame){.function = pl_model_text(names->model, "[frames left out]"),
                              .flags = PL_FRAME_GAP});
    uint32_t index = pl_map_get(&names->code_index, raw.owner);
    if (index == PL_ABSENT) return 0;
    struct pl_code *code = &names->codes[index];
    struct pl_frame frame = code->frame;
    uint32_t cell = pl_map_get(&names->cell_names, frame.file);
    if (cell != PL_ABSENT) frame.file = cell;
    frame.line = frame.first_line = code->lines.first_line;
    frame.definition = pl_model_frame(names->model, frame);
    frame.line = pl_python_line(&code->lines, raw.offset);
    return pl_model_frame(names->model, frame);
}

static uint32_t find_frame(struct pl_names *names, struct pl_raw_frame raw) {
    uint64_t key = pl_stack_key(0, raw);
    uint32_t frame = pl_map_get(&names->frame_index, key);
    if (frame == PL_ABSENT && (frame = add_frame(names, raw)))
        pl_map_put(&names->frame_index, key, frame);
    return frame;
}

void pl_names_add_stack(struct pl_names *names, const struct pl_stack_record *record) {
    if (record->count >
        (pl_record_bytes(&record->header) - sizeof *record) / sizeof *record->frames)
        return;
    // Between two wakes the job has emptied the caches, so the misses are made to overlap.
    uint64_t key = record->parent;
    for (size_t i = 0; i < record->count; i++) {
        pl_map_prefetch(&names->frame_index, pl_stack_key(0, record->frames[i]));
        pl_map_prefetch(&names->stack_index, key = pl_stack_key(key, record->frames[i]));
    }
    uint32_t stack = pl_names_stack(names, key = record->parent);
    for (size_t i = 0; i < record->count; i++) {
        key = pl_stack_key(key, record->frames[i]);
        uint32_t known = pl_map_get(&names->stack_index, key);
        if (known == PL_ABSENT || !names->model->stacks[known].frame) {
            known = pl_model_stack(names->model, stack, find_frame(names, record->frames[i]));
            pl_map_put(&names->stack_index, key, known);
        }
        stack = known;
    }
}

uint32_t pl_names_stack(const struct pl_names *names, uint64_t key) {
    uint32_t stack = pl_map_get(&names->stack_index, key);
    return stack == PL_ABSENT ? 0 : stack;
}

uint32_t pl_names_sampled_stack(struct pl_names *names, const struct pl_time_record *record) {
    uint32_t stack = pl_names_stack(names, record->stack);
    struct pl_raw_frame leaf = {record->leaf.owner, record->leaf.offset, PL_RAW_NATIVE};
    if (record->leaf.kind == PL_RAW_GAP)
        return pl_model_label(names->model, stack, pl_model_text(names->model, "[generated code]"));
    if (!leaf.owner) return stack;
    if (!pl_natives_is_users(names->natives, leaf.owner)) leaf.offset = record->leaf_function;
    return pl_model_stack(names->model, stack, find_frame(names, leaf));
}

uint32_t pl_names_depth_halvings(const struct pl_names *names) {
    return (uint32_t)pl_excess(
        pl_max(names->stack_index.count, arrlenu(names->model->stacks)) / STACKS_PER_HALVING, 3);
}
