#include "analyze/activity.h"

#include "base/text.h"
#include "model/sites.h"
#include "model/source.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// By whole words, so that `read_csv` reads, and `thread` and `DataLoader` do not.
static bool speaks_of_reading(const char *text) {
    static const char *const words[] = {"load",     "loads",  "loadtxt",   "read",      "readline",
                                        "fromfile", "imread", "readlines", "pretrained"};
    for (size_t length; *(text += strcspn(text, LETTERS)); text += length) {
        length = strspn(text, LETTERS);
        for (size_t i = 0; i < PL_COUNT(words); i++)
            if (strlen(words[i]) == length && !strncasecmp(text, words[i], length)) return true;
    }
    return false;
}

static enum pl_activity activity_of_frame(const struct pl_model *model, uint32_t row) {
    const struct pl_frame *frame = &model->frames[row];
    const char *function = pl_text(model, frame->function), *file = pl_text(model, frame->file);
    if (pl_frame_is_import_machinery(model, row)) return PL_IMPORTING;
    if (pl_text_ends(file, "torch/multiprocessing/reductions.py")) return PL_SENDING_TENSORS;
    PL_AUTO_FREE char *source = frame->flags & PL_FRAME_USER ? pl_frame_source(model, frame) : NULL;
    if (source) source[strcspn(source, "#")] = 0;
    if ((!frame->module && speaks_of_reading(function)) || (source && speaks_of_reading(source)))
        return PL_READING_DATA;
    return pl_text_starts(function, "torch::autograd::VariableType::") || strstr(file, "torch/nn/")
               ? PL_RUNNING_A_MODEL
               : PL_ANY_ACTIVITY;
}

// The outermost decides: loading a model runs operators too.
enum pl_activity pl_activity_of(const struct pl_model *model, uint32_t stack, uint32_t site) {
    const struct pl_frame *line = &model->frames[site];
    PL_AUTO_ARRAY uint32_t *frames = pl_stack_frames(model, stack);
    enum pl_activity outermost = PL_ANY_ACTIVITY;
    PL_EACH (frame, frames) {
        enum pl_activity activity = activity_of_frame(model, *frame);
        if (activity == PL_IMPORTING) return activity;
        if (activity) outermost = activity;
        if (line->flags & PL_FRAME_USER && pl_scope_key(&model->frames[*frame], PL_SCOPE_LINE) ==
                                               pl_scope_key(line, PL_SCOPE_LINE))
            break;
    }
    return outermost;
}

uint32_t pl_activity_of_worker(const struct pl_model *model, uint32_t stack) {
    PL_AUTO_ARRAY uint32_t *frames = pl_stack_frames(model, stack);
    uint32_t innermost = 0;
    PL_EACH (row, frames) {
        const struct pl_frame *frame = &model->frames[*row];
        if (frame->flags & PL_FRAME_USER) break;
        if (frame->module || !frame->file) continue;
        if (!innermost) innermost = *row;
        if (!strcmp(pl_text(model, frame->function), "_bootstrap") &&
            pl_text_ends(pl_text(model, frame->file), "multiprocessing/process.py"))
            return innermost;
    }
    return 0;
}
