#include "track/stacks.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include "base/origin.h"
#include "record/natives.h"

void pl_stack_trace(struct pl_trace_of_block *trace, peakline_stack_reader *read_stack,
                    const void *caller) {
    static __thread bool is_tracing;
    trace->first = trace->end = 0;
    trace->is_native = !read_stack;
    if (is_tracing) return;
    is_tracing = true;
    trace->end =
        read_stack ? pl_min(read_stack(trace->frames, PL_MOST_TRACED_FRAMES), PL_MOST_TRACED_FRAMES)
                   : (size_t)backtrace(trace->addresses, PL_MOST_TRACED_FRAMES);
    while (trace->is_native && trace->first < trace->end &&
           trace->addresses[trace->first] != caller)
        trace->first++;
    is_tracing = false;
}

// Good enough to tell one spike's line from another's until the frames are named.
static uint32_t guess_origin(const char *path) {
    return path && !pl_path_is_installed(path) ? PL_FRAME_USER : 0;
}

// 0 for code that is in no module.
static uint32_t native_frame(struct pl_book *book, void *address) {
    struct dl_find_object found;
    if (_dl_find_object(address, &found)) return 0;
    // Another library may come to lie where one was unloaded.
    const struct link_map *module = found.dlfo_link_map;
    uint64_t key = pl_mix(pl_string_hash(module->l_name), (uintptr_t)address);
    uint32_t row = pl_map_get(&book->address_index, key);
    if (row != PL_ABSENT) return row;
    PL_AUTO_FREE char *path = realpath(*module->l_name ? module->l_name : "/proc/self/exe", NULL);
    const char *name = path ? path : module->l_name;
    struct pl_frame frame = {.module = pl_model_text(book->model, name),
                             .flags = guess_origin(name),
                             .offset = (uint32_t)((uintptr_t)address - module->l_addr)};
    pl_map_put(&book->address_index, key, row = pl_model_frame(book->model, frame));
    return row;
}

static uint32_t given_frame(struct pl_model *model, const peakline_frame *given) {
    struct pl_frame frame = {.file = pl_model_text(model, given->file),
                             .line = given->line,
                             .function = pl_model_text(model, given->function),
                             .flags = PL_FRAME_PYTHON | guess_origin(given->file)};
    return pl_model_frame(model, frame);
}

uint32_t pl_stack_enter(struct pl_book *book, uint32_t stack,
                        const struct pl_trace_of_block *trace) {
    for (size_t depth = trace->end; depth-- > trace->first;) {
        uint32_t frame = trace->is_native ? native_frame(book, trace->addresses[depth])
                                          : given_frame(book->model, &trace->frames[depth]);
        if (frame) stack = pl_model_stack(book->model, stack, frame);
    }
    return stack;
}

void pl_stacks_name(struct pl_model *model) {
    struct pl_sources sources = {0};
    struct pl_natives *natives = pl_natives_create(model, &sources);
    PL_AUTO_ARRAY uint32_t *named = NULL; // By frame.
    for (uint32_t row = 0, count = (uint32_t)arrlen(model->frames); row < count; row++) {
        struct pl_frame frame = model->frames[row];
        if (frame.module)
            pl_natives_add_module(natives, frame.module, pl_text(model, frame.module), false);
        if (frame.flags & PL_FRAME_PYTHON)
            model->frames[row].flags =
                PL_FRAME_PYTHON |
                pl_sources_admit(&sources, model, frame.file, (struct pl_source_user){getpid()});
        arrput(named,
               frame.module ? pl_natives_add_frame(natives, frame.module, frame.offset) : row);
    }
    pl_natives_finish(natives);
    pl_natives_destroy(natives);
    pl_map_deinit(&sources.is_user_by_text);
    PL_EACH (stack, model->stacks) {
        if (stack->frame < arrlenu(named)) stack->frame = named[stack->frame];
    }
}
