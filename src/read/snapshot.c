// cuda-snapshot: the segments and history that torch.cuda.memory._dump_snapshot pickles.
#include <inttypes.h>

#include "base/text.h"
#include "read/allocator_history.h"
#include "read/formats.h"
#include "read/pickle.h"

enum word {
    FILENAME,
    LINE,
    NAME,
    FRAME_KEY_COUNT,
    ACTION = FRAME_KEY_COUNT,
    ADDR,
    ADDRESS,
    BLOCKS,
    DEVICE,
    DEVICE_FREE,
    DEVICE_TRACES,
    FRAMES,
    HISTORY,
    REAL_SIZE,
    REQUESTED_SIZE,
    SEGMENTS,
    SIZE,
    STATE,
    TIME_US,
    TOTAL_SIZE,
    KEY_COUNT,
    INACTIVE = KEY_COUNT,
    ALLOC,
    FREE_COMPLETED,
    SEGMENT_ALLOC,
    SEGMENT_MAP,
    SEGMENT_FREE,
    SEGMENT_UNMAP,
    OOM,
    WORD_COUNT
};
_Static_assert((int)KEY_COUNT <= PL_VALUE_MOST_KEYS, "a value has no room for its key");

static const char *const words[WORD_COUNT] = {
    [FILENAME] = "filename",
    [LINE] = "line",
    [NAME] = "name",
    [ACTION] = "action",
    [ADDR] = "addr",
    [ADDRESS] = "address",
    [BLOCKS] = "blocks",
    [DEVICE] = "device",
    [DEVICE_FREE] = "device_free",
    [DEVICE_TRACES] = "device_traces",
    [FRAMES] = "frames",
    [HISTORY] = "history",
    [REAL_SIZE] = "real_size",
    [REQUESTED_SIZE] = "requested_size",
    [SEGMENTS] = "segments",
    [SIZE] = "size",
    [STATE] = "state",
    [TIME_US] = "time_us",
    [TOTAL_SIZE] = "total_size",
    [INACTIVE] = "inactive",
    [ALLOC] = "alloc",
    [FREE_COMPLETED] = "free_completed",
    [SEGMENT_ALLOC] = "segment_alloc",
    [SEGMENT_MAP] = "segment_map",
    [SEGMENT_FREE] = "segment_free",
    [SEGMENT_UNMAP] = "segment_unmap",
    [OOM] = "oom",
};

#define MOST_BLOCK_BYTES ((int64_t)1 << 48)
#define MOST_TIME_US (INT64_MAX / 2000)

struct gpu {
    pl_value *segments;
    pl_value trace;
};

struct snapshot {
    struct pl_reading *reading;
    struct pl_pickle pickle;
    struct gpu *gpus; // By number.
    struct pl_allocator_history *histories;
    struct pl_map frame_by_dict, stack_by_list;
    bool has_whole_dump, has_all_traces;
};

static void snapshot_deinit(struct snapshot *snapshot) {
    pl_pickle_deinit(&snapshot->pickle);
    PL_EACH (gpu, snapshot->gpus) arrfree(gpu->segments);
    arrfree(snapshot->gpus);
    arrfree(snapshot->histories);
    pl_map_deinit(&snapshot->frame_by_dict);
    pl_map_deinit(&snapshot->stack_by_list);
}

// PL_NONE unless it is a number from 0 to `most`.
static int64_t figure(const struct snapshot *snapshot, pl_value value, int64_t most) {
    int64_t number = pl_values_integer(&snapshot->pickle.values, value);
    return number >= 0 && number <= most ? number : PL_NONE;
}

static int64_t size_of(const struct snapshot *snapshot, pl_value value) {
    return figure(snapshot, value, MOST_BLOCK_BYTES);
}

static uint64_t address_or(const struct snapshot *snapshot, pl_value value, uint64_t otherwise) {
    int64_t address = pl_values_integer(&snapshot->pickle.values, value);
    return address == PL_NONE ? otherwise : (uint64_t)address;
}

// Values do not remember where they were, so the damage is placed at the start of the file. What
// was being written when the file broke off is no further damage.
static void leave_out(struct snapshot *snapshot, pl_value entry, bool *is_whole) {
    *is_whole = false;
    if (!pl_value_is_cut(entry))
        pl_reading_damage(snapshot->reading, 0,
                          "a segment, block or history entry that makes no sense was left out");
}

// Every C++ stack starts in the code that recorded it.
static bool is_recorders(const char *function) {
    static const char *const prefixes[] = {"torch::unwind::", "torch::CapturedTraceback::",
                                           "torch::cuda::(anonymous namespace)::gather",
                                           "c10::cuda::CUDACachingAllocator::"};
    for (size_t i = 0; function && i < PL_COUNT(prefixes); i++)
        if (pl_text_starts(function, prefixes[i])) return true;
    return false;
}

// 0 for one that says nothing.
static uint32_t frame_of(struct snapshot *snapshot, pl_value dict) {
    uint32_t frame = pl_map_get(&snapshot->frame_by_dict, dict);
    if (frame != PL_ABSENT) return frame;
    struct pl_values *values = &snapshot->pickle.values;
    pl_value fields[KEY_COUNT];
    pl_values_fields(values, dict, fields);
    const char *function = pl_values_string(values, fields[NAME]);
    frame =
        !pl_value_is_dict(dict) || is_recorders(function)
            ? 0
            : pl_reading_frame(snapshot->reading->model, pl_values_string(values, fields[FILENAME]),
                               pl_values_integer(values, fields[LINE]), function);
    pl_map_put(&snapshot->frame_by_dict, dict, frame);
    return frame;
}

static uint32_t stack_of(struct snapshot *snapshot, pl_value list) {
    uint32_t stack = pl_map_get(&snapshot->stack_by_list, list);
    if (stack != PL_ABSENT) return stack;
    PL_AUTO_ARRAY pl_value *frames = pl_values_items(&snapshot->pickle.values, list);
    stack = 0;
    for (size_t i = arrlenu(frames); i--;) {
        uint32_t frame = frame_of(snapshot, frames[i]);
        if (frame) stack = pl_model_stack(snapshot->reading->model, stack, frame);
    }
    pl_map_put(&snapshot->stack_by_list, list, stack);
    return stack;
}

static void add_change(struct snapshot *snapshot, const struct pl_allocator_history *history,
                       enum pl_change_kind kind, int64_t bytes, uint64_t address, uint32_t stack) {
    struct pl_change change = {.time_ns = history->end_ns,
                               .bytes = bytes,
                               .level = PL_NONE,
                               .address = address,
                               .stack = stack,
                               .device = (uint16_t)history->device,
                               .kind = kind};
    arrput(snapshot->reading->changes, change);
}

// In older files, a live block's frames and requested size are in the first of its `history`.
static void adopt_old_layout(struct snapshot *snapshot, pl_value *block) {
    PL_AUTO_ARRAY pl_value *owners = pl_values_items(&snapshot->pickle.values, block[HISTORY]);
    if (!owners) return;
    pl_value owner[KEY_COUNT];
    pl_values_fields(&snapshot->pickle.values, *owners, owner);
    if (!block[FRAMES]) block[FRAMES] = owner[FRAMES];
    if (!block[REQUESTED_SIZE]) block[REQUESTED_SIZE] = owner[REAL_SIZE];
}

// `address` is where the block starts unless it says otherwise, or 0. Returns where the next does.
static uint64_t read_block(struct snapshot *snapshot, struct pl_allocator_history *history,
                           pl_value dict, uint64_t address) {
    pl_value block[KEY_COUNT];
    pl_values_fields(&snapshot->pickle.values, dict, block);
    adopt_old_layout(snapshot, block);
    address = address_or(snapshot, block[ADDRESS], address);
    int64_t size = size_of(snapshot, block[SIZE]);
    int64_t requested = block[REQUESTED_SIZE] ? size_of(snapshot, block[REQUESTED_SIZE]) : size;
    if (pl_value_word(block[STATE]) == INACTIVE) {
        if (size > history->largest_free_bytes) history->largest_free_bytes = size;
    } else if (pl_value_is_cut(dict) || !block[STATE] || requested == PL_NONE)
        leave_out(snapshot, dict, &history->has_whole_dump);
    else
        add_change(snapshot, history, PL_ADJUSTMENT, requested, address,
                   stack_of(snapshot, block[FRAMES]));
    return address && size != PL_NONE ? address + (uint64_t)size : 0;
}

static void read_segment(struct snapshot *snapshot, struct pl_allocator_history *history,
                         pl_value dict) {
    pl_value segment[KEY_COUNT];
    pl_values_fields(&snapshot->pickle.values, dict, segment);
    int64_t size = size_of(snapshot, segment[TOTAL_SIZE]);
    if (size == PL_NONE || !pl_value_is_list(segment[BLOCKS]))
        leave_out(snapshot, dict, &history->has_whole_dump);
    else history->reserved_bytes += size;
    uint64_t address = address_or(snapshot, segment[ADDRESS], 0);
    PL_AUTO_ARRAY pl_value *blocks = pl_values_items(&snapshot->pickle.values, segment[BLOCKS]);
    PL_EACH (block, blocks) address = read_block(snapshot, history, *block, address);
}

static void add_refusal(struct snapshot *snapshot, const struct pl_allocator_history *history,
                        const pl_value *event, int64_t bytes) {
    struct pl_model *model = snapshot->reading->model;
    struct pl_refusal refusal = {.account = model->devices[history->device].imported.account,
                                 .stack = stack_of(snapshot, event[FRAMES]),
                                 .bytes = (uint64_t)bytes,
                                 .count = 1,
                                 .reserved_bytes = history->reserved_change,
                                 .free_bytes = size_of(snapshot, event[DEVICE_FREE])};
    uint32_t row = PL_MODEL_ADD(model, PL_REFUSALS, refusals, refusal);
    add_change(snapshot, history, PL_REFUSAL, 0, row, 0);
}

static void reserve(struct pl_allocator_history *history, int64_t bytes) {
    int64_t change = history->reserved_change += bytes;
    if (change < history->lowest_reserved_change) history->lowest_reserved_change = change;
    if (change > history->highest_reserved_change) history->highest_reserved_change = change;
}

// The order of the entries is what happened, so a clock that steps back is held still.
static void advance_clock(struct pl_allocator_history *history, int64_t time_us) {
    if (time_us == PL_NONE) return;
    if (time_us * 1000 > history->end_ns) history->end_ns = time_us * 1000;
    if (history->start_ns == PL_NONE) history->start_ns = history->end_ns;
}

// False if the entry lacks something that it needs.
static bool read_event(struct snapshot *snapshot, struct pl_allocator_history *history,
                       const pl_value *event) {
    uint32_t action = pl_value_word(event[ACTION]);
    if (action < ALLOC || action > OOM) return action != PL_ABSENT;
    int64_t bytes = figure(snapshot, event[SIZE], action == OOM ? INT64_MAX : MOST_BLOCK_BYTES);
    if (bytes == PL_NONE) return false;
    uint64_t address = address_or(snapshot, event[ADDR], 0);
    switch (action) {
    case ALLOC:
        add_change(snapshot, history, PL_BLOCK, bytes, address, stack_of(snapshot, event[FRAMES]));
        break;
    case FREE_COMPLETED: add_change(snapshot, history, PL_BLOCK, -bytes, address, 0); break;
    case SEGMENT_ALLOC:
    case SEGMENT_MAP: reserve(history, bytes); break;
    case SEGMENT_FREE:
    case SEGMENT_UNMAP: reserve(history, -bytes); break;
    default: add_refusal(snapshot, history, event, bytes);
    }
    return true;
}

static void read_trace(struct snapshot *snapshot, struct pl_allocator_history *history,
                       pl_value list) {
    struct pl_model *model = snapshot->reading->model;
    size_t unrecovered = arrlenu(model->refusals);
    PL_AUTO_ARRAY pl_value *entries = pl_values_items(&snapshot->pickle.values, list);
    arrsetcap(snapshot->reading->changes, arrlenu(snapshot->reading->changes) + arrlenu(entries));
    PL_EACH (entry, entries) {
        if (pl_value_is_cut(*entry)) break;
        pl_value event[KEY_COUNT];
        pl_values_fields(&snapshot->pickle.values, *entry, event);
        snapshot->reading->input->events++;
        advance_clock(history, figure(snapshot, event[TIME_US], MOST_TIME_US));
        if (!read_event(snapshot, history, event))
            leave_out(snapshot, *entry, &history->has_whole_history);
        while (pl_value_word(event[ACTION]) == ALLOC && unrecovered < arrlenu(model->refusals))
            model->refusals[unrecovered++].recovered = true;
    }
}

static void read_gpu(struct snapshot *snapshot, const struct gpu *gpu) {
    bool has_events = pl_value_is_list(gpu->trace) && pl_value_depth(gpu->trace);
    if (!gpu->segments && !has_events) return;
    struct pl_reading *reading = snapshot->reading;
    PL_AUTO_FREE char *name = pl_format("cuda:%td", gpu - snapshot->gpus);
    struct pl_allocator_history history = {.device = pl_replay_device(reading->model, name),
                                           .first = arrlenu(reading->changes),
                                           .start_ns = PL_NONE,
                                           .end_ns = PL_NONE,
                                           .has_whole_dump = snapshot->has_whole_dump,
                                           .has_whole_history =
                                               gpu->trace ? pl_value_is_list(gpu->trace) &&
                                                                !pl_value_is_cut(gpu->trace)
                                                          : snapshot->has_all_traces};
    add_change(snapshot, &history, PL_ADJUSTMENT, 0, 0, 0);
    PL_EACH (segment, gpu->segments) read_segment(snapshot, &history, *segment);
    history.first_event = arrlenu(reading->changes);
    read_trace(snapshot, &history, gpu->trace);
    history.end = arrlenu(reading->changes);
    arrput(snapshot->histories, history);
}

static struct gpu *gpu_numbered(struct snapshot *snapshot, size_t number) {
    PL_EXTEND(snapshot->gpus, number + 1);
    return &snapshot->gpus[number];
}

static void deal_segments(struct snapshot *snapshot, pl_value list) {
    snapshot->has_whole_dump = pl_value_is_list(list) && !pl_value_is_cut(list);
    PL_AUTO_ARRAY pl_value *segments = pl_values_items(&snapshot->pickle.values, list);
    PL_EACH (dict, segments) {
        pl_value segment[KEY_COUNT];
        pl_values_fields(&snapshot->pickle.values, *dict, segment);
        int64_t number = figure(snapshot, segment[DEVICE], PL_MOST_DEVICES - 1);
        if (number == PL_NONE) {
            leave_out(snapshot, *dict, &snapshot->has_whole_dump);
            continue;
        }
        struct gpu *gpu = gpu_numbered(snapshot, (size_t)number);
        arrput(gpu->segments, *dict);
    }
}

static void deal_traces(struct snapshot *snapshot, pl_value list) {
    snapshot->has_all_traces = !pl_value_is_cut(list ? list : snapshot->pickle.root);
    PL_AUTO_ARRAY pl_value *traces = pl_values_items(&snapshot->pickle.values, list);
    for (size_t number = 0; number < arrlenu(traces); number++) {
        if (number < PL_MOST_DEVICES) gpu_numbered(snapshot, number)->trace = traces[number];
        if (number >= PL_MOST_DEVICES || !pl_value_is_list(traces[number]))
            leave_out(snapshot, traces[number], &snapshot->has_all_traces);
    }
}

// Without any times, each entry is given its place in the order.
static void number_events(struct snapshot *snapshot) {
    bool is_untimed = true;
    PL_EACH (history, snapshot->histories) is_untimed &= history->end_ns == PL_NONE;
    if (!(snapshot->reading->model->import.is_untimed = is_untimed)) return;
    PL_EACH (history, snapshot->histories) {
        history->start_ns = history->end_ns = 0;
        for (size_t row = history->first_event; row < history->end; row++)
            snapshot->reading->changes[row].time_ns = history->end_ns += 1000;
    }
}

static void note_what_is_missing(struct snapshot *snapshot) {
    static const char *const ends[] = {
        [PL_PICKLE_FOLLOWED] = "bytes after the end of the pickle were ignored",
        [PL_PICKLE_CUT] = PL_CUT_SHORT,
        [PL_PICKLE_INVALID] = "the pickle is not valid; what came before has been read"};
    struct pl_reading *reading = snapshot->reading;
    struct pl_model *model = reading->model;
    if (snapshot->pickle.end)
        pl_reading_damage(reading, snapshot->pickle.end_offset, ends[snapshot->pickle.end]);
    bool has_whole_history = true;
    model->import.has_dump = snapshot->has_whole_dump;
    PL_EACH (history, snapshot->histories) {
        model->import.has_dump &= history->has_whole_dump;
        has_whole_history &= history->has_whole_history;
    }
    if (!model->import.has_dump)
        pl_model_notice(model, "Segments are missing from the snapshot, so the state at the dump "
                               "is unknown, and the peak and the levels are lower bounds.");
    else if (!has_whole_history)
        pl_model_notice(model, "Part of the snapshot's history is missing. The state at the dump "
                               "is exact, but the peak and the levels before it are lower bounds.");
    else if (!reading->input->events)
        pl_model_notice(model, "The snapshot has no history, so its peak is only the state at the "
                               "dump. torch.cuda.memory._record_memory_history() records one.");
}

static struct pl_error *no_snapshot(const struct pl_pickle *pickle) {
    if (pickle->end < PL_PICKLE_CUT)
        return pl_error_hint(pl_error_create("it is a pickle, but not a memory snapshot"),
                             "torch.cuda.memory._dump_snapshot(FILE) writes one");
    return pl_error_create("byte %" PRIu64 ": the pickle %s before any memory is described",
                           pickle->end_offset,
                           pickle->end == PL_PICKLE_CUT ? "is cut short" : "stops being valid");
}

bool pl_sniff_snapshot(const struct pl_stream *head) { return pl_pickle_sniff(head); }

struct pl_error *pl_read_snapshot(struct pl_reading *reading) {
    PL_CLEANUP(snapshot_deinit) struct snapshot snapshot = {reading};
    struct pl_pickle *pickle = &snapshot.pickle;
    struct pl_vocabulary vocabulary = {words, WORD_COUNT, KEY_COUNT, FRAME_KEY_COUNT};
    struct pl_error *error = pl_pickle_read(reading->stream, vocabulary, pickle);
    if (error) return error;
    pl_value root[KEY_COUNT];
    pl_values_fields(&pickle->values, pickle->root, root);
    // torch.cuda.memory_snapshot() returns the segments alone.
    deal_segments(&snapshot, pl_value_is_list(pickle->root) ? pickle->root : root[SEGMENTS]);
    deal_traces(&snapshot, root[DEVICE_TRACES]);
    PL_EACH (gpu, snapshot.gpus) read_gpu(&snapshot, gpu);
    if ((error = pl_pickle_check_expansion(pickle))) return error;
    if (!snapshot.histories && !(root[SEGMENTS] && snapshot.has_whole_dump))
        return no_snapshot(pickle);
    note_what_is_missing(&snapshot);
    number_events(&snapshot);
    pl_pickle_deinit(pickle); // Replaying can use its memory.
    pl_allocator_histories_replay(reading, snapshot.histories);
    return NULL;
}
