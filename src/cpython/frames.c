#include "cpython/frames.h"

#include "base/macros.h"

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

// Since 3.14 a frame's reference to its code carries flags in the low bits.
#define REFERENCE_FLAGS ((uintptr_t)3)

struct pl_python_walk pl_python_walk_start(const struct pl_python_layout *layout,
                                           const void *code_type, const void *thread_state) {
    struct pl_python_walk walk = {.layout = layout, .code_type = code_type};
    if (layout->thread_cframe) walk.eval_call = FIELD(char *, thread_state, layout->thread_cframe);
    if (layout->thread_frame) walk.frame = FIELD(char *, thread_state, layout->thread_frame);
    return walk;
}

static bool marks_eval_call(const struct pl_python_layout *layout, const char *frame) {
    return layout->frame_owner && frame[layout->frame_owner] >= layout->first_entry_owner;
}

static const char *previous_frame(const struct pl_python_layout *layout, const char *frame) {
    return FIELD(char *, frame, layout->frame_previous);
}

static void step_out(struct pl_python_walk *walk) {
    const struct pl_python_layout *layout = walk->layout;
    const char *frame = walk->frame;
    walk->frame = previous_frame(layout, frame);
    if (layout->frame_owner) {
        if (marks_eval_call(layout, frame) || !walk->frame) walk->eval_call = NULL;
    } else if (walk->eval_call && (!layout->frame_is_entry || frame[layout->frame_is_entry])) {
        // Greenlets leave links into stacks that were swapped out; a live one leads upward.
        const char *outer = FIELD(char *, walk->eval_call, layout->cframe_previous);
        if (outer > walk->eval_call) walk->eval_call = outer;
    }
    if (!walk->frame) walk->eval_call = NULL;
}

// Negative for a frame that has not begun to run, which tracebacks leave out too.
static ptrdiff_t instruction_index(const struct pl_python_layout *layout, const char *frame,
                                   const char *code) {
    if (!layout->code_bytecode) return FIELD(int, frame, layout->frame_instruction);
    const char *bytecode = code + layout->code_bytecode;
    if (layout->frame_bytecode_copy) {
        const char *copies = FIELD(char *, code, layout->code_bytecode_copies);
        size_t copy = FIELD(uint32_t, frame, layout->frame_bytecode_copy);
        if (copy >= FIELD(size_t, copies, 0)) return -1;
        bytecode = FIELD(char *, copies, sizeof(size_t) + copy * sizeof(char *));
    }
    ptrdiff_t index = (FIELD(char *, frame, layout->frame_instruction) - bytecode) / 2;
    return index < FIELD(int, code, layout->code_first_traceable) ? -1 : index;
}

bool pl_python_walk_next(struct pl_python_walk *walk, struct pl_python_frame *found) {
    const struct pl_python_layout *layout = walk->layout;
    if (!walk->frame && walk->eval_call && !layout->thread_frame)
        walk->frame = FIELD(char *, walk->eval_call, layout->cframe_frame);
    while (walk->frame) {
        const char *frame = walk->frame;
        for (const char *outer = frame; outer && !walk->eval_call && layout->frame_owner;
             outer = previous_frame(layout, outer))
            if (marks_eval_call(layout, outer)) walk->eval_call = outer;
        uintptr_t stack_address = (uintptr_t)walk->eval_call;
        step_out(walk);
        if (marks_eval_call(layout, frame)) continue;
        const char *code = (char *)(FIELD(uintptr_t, frame, layout->frame_code) & ~REFERENCE_FLAGS);
        if (!code || FIELD(void *, code, layout->object_type) != walk->code_type) continue;
        ptrdiff_t index = instruction_index(layout, frame, code);
        if (index < 0) continue;
        *found = (struct pl_python_frame){code, (uint32_t)index, stack_address};
        return true;
    }
    return false;
}

static struct pl_python_text read_text(const struct pl_python_layout *layout, const char *text) {
    uint32_t state = text ? FIELD(uint32_t, text, layout->text_state) : 0;
    if (!(state >> layout->text_compact_bit & 1)) return (struct pl_python_text){"", 0, 1};
    uint16_t unit = state >> layout->text_kind_bit & 7;
    bool ascii = state >> layout->text_ascii_bit & 1;
    size_t length = pl_min(FIELD(size_t, text, layout->text_length), 4096);
    return (struct pl_python_text){
        text + (ascii ? layout->text_ascii_data : layout->text_compact_data),
        (uint32_t)length * unit, unit};
}

struct pl_python_code pl_python_code_read(const struct pl_python_layout *layout, const void *code) {
    const char *table = FIELD(char *, code, layout->code_line_table);
    return (struct pl_python_code){
        .file = read_text(layout, FIELD(char *, code, layout->code_file)),
        .name = read_text(layout, FIELD(char *, code, layout->code_name)),
        .line_table = {table + layout->bytes_data, FIELD(uint32_t, table, layout->bytes_length), 1},
        .first_line = FIELD(uint32_t, code, layout->code_first_line),
    };
}
