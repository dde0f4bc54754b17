#include "analyze/stack_names.h"

#include "analyze/labels.h"
#include "base/text.h"
#include "model/sites.h"

void pl_stack_namer_deinit(struct pl_stack_namer *namer) {
    arrfree(namer->frames);
    arrfree(namer->stacks);
    arrfree(namer->pending);
}

uint32_t pl_stack_name_text(struct pl_stack_profile *profile, const char *text) {
    PL_AUTO_ARRAY char *visible = pl_text_visible(text);
    return pl_model_text(profile->names, visible);
}

static uint32_t add_frame(struct pl_stack_profile *profile, struct pl_frame frame,
                          const char *label) {
    uint32_t row = pl_model_frame(profile->names, frame);
    PL_EXTEND(profile->labels, row + 1);
    profile->labels[row] = pl_stack_name_text(profile, label);
    return row;
}

// Most stacks have one callee at most, and that needs no entry in the model's large index.
static uint32_t add_stack(struct pl_stack_profile *profile, uint32_t caller, uint32_t frame) {
    struct pl_model *names = profile->names;
    PL_EXTEND(profile->first_callees, (size_t)caller + 1);
    uint32_t *first = &profile->first_callees[caller];
    if (!*first) {
        *first = (uint32_t)arrlen(names->stacks);
        arrput(names->stacks, ((struct pl_stack){caller, frame}));
    }
    return names->stacks[*first].frame == frame ? *first : pl_model_stack(names, caller, frame);
}

// Viewers tell functions apart by name alone, and every Python file has a <module>.
static uint32_t name_frame(struct pl_stack_namer *namer, uint32_t row) {
    const struct pl_model *model = namer->model;
    struct pl_stack_profile *profile = namer->profile;
    PL_EXTEND(namer->frames, arrlenu(model->frames));
    if (namer->frames[row]) return namer->frames[row];
    const struct pl_frame *frame = &model->frames[row];
    const char *function = pl_text(model, frame->function);
    PL_AUTO_FREE char *place = pl_label_place(model, row);
    PL_AUTO_FREE char *label = *function && frame->file && frame->line
                                   ? pl_format("%s (%s)", function, place)
                                   : pl_format("%s", place);
    PL_AUTO_FREE char *name =
        *function && frame->file && frame->flags & PL_FRAME_PYTHON
            ? pl_format("%s (%s)", function, pl_label_path(model, frame->file))
            : pl_format("%s", *function ? function : place);
    struct pl_frame named = {
        .function = pl_stack_name_text(profile, name),
        .file =
            pl_stack_name_text(profile, pl_text(model, frame->file ? frame->file : frame->module)),
        .line = frame->line,
        .first_line = frame->first_line};
    return namer->frames[row] = add_frame(profile, named, label);
}

uint32_t pl_stack_name_frame(struct pl_stack_namer *namer, uint32_t frame) {
    return add_stack(namer->profile, namer->root, name_frame(namer, frame));
}

uint32_t pl_stack_name_label(struct pl_stack_namer *namer, const char *label) {
    if (!*label) return pl_stack_name_frame(namer, 0);
    struct pl_frame frame = {.function = pl_stack_name_text(namer->profile, label)};
    return add_stack(namer->profile, namer->root, add_frame(namer->profile, frame, label));
}

// Import machinery is left out, as it is in the report's call trees.
static uint32_t extend(struct pl_stack_namer *namer, uint32_t named, uint32_t frame) {
    size_t waiting = arrlenu(namer->pending);
    do arrput(namer->pending, frame);
    while ((frame = namer->model->frames[frame].inlined_into));
    while (arrlenu(namer->pending) > waiting) {
        frame = arrpop(namer->pending);
        if (named == namer->root || !pl_frame_is_import_machinery(namer->model, frame))
            named = add_stack(namer->profile, named, name_frame(namer, frame));
    }
    return named;
}

uint32_t pl_stack_name(struct pl_stack_namer *namer, uint32_t stack) {
    const struct pl_stack *stacks = namer->model->stacks;
    if (!stack) return pl_stack_name_frame(namer, 0);
    PL_EXTEND(namer->stacks, arrlenu(stacks));
    for (; stack && !namer->stacks[stack]; stack = stacks[stack].caller)
        arrput(namer->pending, stack);
    uint32_t named = stack ? namer->stacks[stack] : namer->root;
    while (arrlen(namer->pending)) {
        stack = arrpop(namer->pending);
        named = namer->stacks[stack] = extend(namer, named, stacks[stack].frame);
    }
    return named;
}
