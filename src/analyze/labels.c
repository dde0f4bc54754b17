#include "analyze/labels.h"

#include <inttypes.h>

#include "base/text.h"

const char *pl_label_path(const struct pl_model *model, uint32_t file) {
    const char *path = pl_text(model, file);
    static const char *const roots[] = {"-packages/", "/lib/python3", "/include/"};
    for (size_t i = 0; i < PL_COUNT(roots); i++) {
        const char *root = strstr(path, roots[i]);
        const char *slash = root ? strchr(root + strlen(roots[i]) - 1, '/') : NULL;
        if (slash) return slash + 1;
    }
    const char *directory = arrlen(model->runs) ? pl_text(model, model->runs[0].directory) : "";
    size_t length = strlen(directory);
    if (length && pl_text_starts(path, directory) && path[length] == '/' && !strstr(path, "/../"))
        return path + length + 1;
    // Elsewhere, the file and its folder are enough to recognise it. The JSON has the rest.
    const char *name = pl_path_name(path),
               *folder = name > path + 1 ? memrchr(path, '/', (size_t)(name - path - 1)) : NULL;
    return folder && folder != path ? folder + 1 : path;
}

char *pl_label_place(const struct pl_model *model, uint32_t row) {
    const struct pl_frame *frame = &model->frames[row];
    const char *function = pl_text(model, frame->function),
               *module = pl_path_name(pl_text(model, frame->module));
    if (frame->file && (frame->line || !*function))
        return pl_format("%s:%" PRIu32, pl_label_path(model, frame->file), frame->line);
    const char *parameters = frame->flags & PL_FRAME_LABEL ? NULL : strchr(function, '(');
    if (!frame->module && parameters && parameters > function && parameters[-1] != ':')
        return pl_format("%.*s", (int)(parameters - function), function);
    if (!frame->module) return pl_format("%s", *function ? function : "[no stack]");
    return *function ? pl_format("%s (%s)", function, module)
                     : pl_format("%s+0x%" PRIx32, module, frame->offset);
}

char *pl_label_signal(uint32_t number) {
    const char *name = sigabbrev_np((int)number);
    return name ? pl_format("SIG%s", name) : pl_format("signal %" PRIu32, number);
}

char *pl_label_outcome(struct pl_outcome outcome) {
    if (outcome.kind == PL_EXITED) return pl_format("exited with status %" PRIu32, outcome.code);
    if (outcome.kind == PL_OOM_KILLED)
        return pl_format("was killed by the kernel for lack of memory");
    if (outcome.kind != PL_SIGNALED) return NULL;
    PL_AUTO_FREE char *signal = pl_label_signal(outcome.code);
    return pl_format("was killed by %s", signal);
}

int64_t pl_process_failed_ns(const struct pl_model *model, const struct pl_process *process) {
    if (process->exception.type) return process->exception.time_ns;
    return process->ended_ns || !model->runs ? process->ended_ns : model->runs->duration_ns;
}

// The SIGKILL that follows a scheduler's SIGTERM would otherwise pass for a crash.
char *pl_label_cause(const struct pl_model *model, const struct pl_process *process) {
    const struct pl_exception *exception = &process->exception;
    int64_t asked_ns = model->runs ? model->runs->asked_to_end_ns : 0;
    bool was_asked = asked_ns && asked_ns <= pl_process_failed_ns(model, process);
    const char *request = was_asked ? "The job had been sent SIGTERM." : "";
    if (!exception->type) return was_asked ? pl_format("%s", request) : NULL;
    PL_AUTO_FREE char *place = exception->frame ? pl_label_place(model, exception->frame) : NULL;
    return pl_format("%s%sIt raised %s%s%s.", request, was_asked ? " " : "",
                     pl_text(model, exception->type), place ? " at " : "", place ? place : "");
}
