#include "agent/stack.h"

#include "agent/channel.h"
#include "agent/python.h"
#include "agent/unwind.h"

// A deeper stack loses its middle: the innermost frames say what allocated, the outermost for whom.
enum { INNER_FRAMES = 384, OUTER_FRAMES = 128, MOST_FRAMES = INNER_FRAMES + OUTER_FRAMES };
enum { MOST_WALKED = 20000, WORKSPACES = 64, MOST_DEPTH_HALVINGS = 6 };

// Not on the thread's stack, which may be tiny.
struct workspace {
    size_t inner_room, outer_room, walked;
    struct pl_raw_frame frames[MOST_FRAMES + 1];
    struct pl_raw_frame ordered[MOST_FRAMES + 1];
    uint64_t keys[MOST_FRAMES + 2];
};

static struct workspace workspaces[WORKSPACES];
static _Atomic uint64_t sent_stacks[1 << 15];

static struct workspace *claim_workspace(struct pl_process_state *process) {
    for (uint64_t busy = process->busy_workspaces; ~busy;) {
        int index = __builtin_ctzll(~busy);
        if (atomic_compare_exchange_weak(&process->busy_workspaces, &busy,
                                         busy | (uint64_t)1 << index))
            return &workspaces[index];
    }
    return NULL;
}

static struct pl_raw_frame *frame_at(struct workspace *work, size_t depth) {
    if (depth < work->inner_room) return &work->frames[depth];
    return &work->frames[work->inner_room + ((depth - work->inner_room) & (work->outer_room - 1))];
}

static void push(struct workspace *work, uint64_t owner, uintptr_t offset,
                 enum pl_frame_kind kind) {
    *frame_at(work, work->walked++) = (struct pl_raw_frame){owner, (uint32_t)offset, kind};
}

static PL_NOINLINE void walk(struct workspace *work, struct pl_python_walk *python_walk,
                             enum pl_stack_detail detail) {
    struct pl_unwinder unwinder = pl_unwind_start();
    struct pl_native_frame native;
    struct pl_python_frame python;
    bool more_python = python_walk && pl_python_walk_next(python_walk, &python);
    bool more_native = pl_unwind_next(&unwinder, &native), under_python = more_python;
    for (size_t steps = 0; (more_python || more_native) && steps < MOST_WALKED; steps++) {
        if (more_native && (!more_python || native.stack_end <= python.stack_address)) {
            // The interpreter's own frames only repeat what the Python frames say.
            if (!native.module->is_agent && !(under_python && native.module->is_interpreter))
                push(work, native.module->key, native.address - native.module->bias, PL_RAW_NATIVE);
            more_native = pl_unwind_next(&unwinder, &native);
            continue;
        }
        push(work, pl_python_code_key(python.code), python.instruction, PL_RAW_PYTHON);
        more_python = pl_python_walk_next(python_walk, &python);
        // Beyond the outermost Python frame there is only start-up code.
        if (detail == PL_STACK_INNERMOST_NATIVE || !more_python) more_native = false;
    }
}

static size_t order_outermost_first(struct workspace *work) {
    size_t count = 0, depth = work->walked;
    if (depth > work->inner_room + work->outer_room) {
        while (count < work->outer_room) work->ordered[count++] = *frame_at(work, --depth);
        work->ordered[count++] = (struct pl_raw_frame){.kind = PL_RAW_GAP};
        depth = work->inner_room;
    }
    while (depth) work->ordered[count++] = *frame_at(work, --depth);
    return count;
}

static _Atomic uint64_t *sent_slot(uint64_t key) {
    return &sent_stacks[(key >> 8) % PL_COUNT(sent_stacks)];
}

// Stacks form a tree, so only the frames below the deepest known ancestor are sent.
static uint64_t send(struct workspace *work) {
    size_t count = order_outermost_first(work), known = count;
    uint64_t *keys = work->keys;
    for (size_t i = 0; i < count; i++) keys[i + 1] = pl_stack_key(keys[i], work->ordered[i]);
    while (known && *sent_slot(keys[known]) != keys[known]) known--;
    if (known == count) return keys[count];
    struct pl_stack_record *record = pl_channel_reserve(
        PL_RECORD_STACK, sizeof *record + (count - known) * sizeof *record->frames);
    if (!record) return 0;
    record->parent = keys[known];
    record->count = count - known;
    for (size_t i = known; i < count; i++) {
        record->frames[i - known] = work->ordered[i];
        atomic_store_explicit(sent_slot(keys[i + 1]), keys[i + 1], memory_order_release);
    }
    pl_ring_commit(record);
    return keys[count];
}

uint64_t pl_stack_capture(enum pl_stack_detail detail) {
    struct pl_process_state *process = pl_channel_process();
    struct workspace *work = claim_workspace(process);
    if (!work) return 0;
    uint64_t halvings = pl_min(process->ring->depth_halvings, MOST_DEPTH_HALVINGS);
    work->inner_room = INNER_FRAMES >> halvings;
    work->outer_room = OUTER_FRAMES >> halvings;
    work->walked = 0;
    struct pl_python_walk python_walk;
    bool in_python = pl_python_begin_walk(process, &python_walk);
    walk(work, in_python ? &python_walk : NULL, detail);
    if (in_python) pl_python_end_walk(process);
    uint64_t key = send(work);
    process->busy_workspaces &= ~((uint64_t)1 << (work - workspaces));
    return key;
}
