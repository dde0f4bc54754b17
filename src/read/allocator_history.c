#include "read/allocator_history.h"

#include "model/ledger.h"

static bool is_whole(const struct pl_allocator_history *history) {
    return history->has_whole_dump && history->has_whole_history;
}

// The level that a history starts from, if it is to end at the dump's and never be negative.
static int64_t starting_level(struct pl_model *model, int64_t at_dump, int64_t change,
                              int64_t lowest_change) {
    if (at_dump - change >= -lowest_change) return at_dump - change;
    pl_model_notice(model, "The snapshot's history allocates more than its segments hold, so "
                           "the levels before the dump are lower bounds.");
    return -lowest_change;
}

// Returns the bytes reserved at the start, or PL_NONE.
static int64_t settle_reserved(struct pl_model *model, const struct pl_allocator_history *history) {
    struct pl_imported_device *imported = &model->devices[history->device].imported;
    if (history->has_whole_dump) {
        imported->end_reserved_bytes = history->reserved_bytes;
        imported->largest_free_bytes = history->largest_free_bytes;
    }
    if (!is_whole(history)) return PL_NONE;
    int64_t start = starting_level(model, history->reserved_bytes, history->reserved_change,
                                   history->lowest_reserved_change);
    imported->reserved_peak_bytes = start + history->highest_reserved_change;
    return start;
}

static void settle_refusals(struct pl_reading *reading, const struct pl_allocator_history *history,
                            int64_t reserved_at_start) {
    for (size_t row = history->first_event; row < history->end; row++) {
        const struct pl_change *change = &reading->changes[row];
        if (change->kind != PL_REFUSAL) continue;
        struct pl_refusal *refusal = &reading->model->refusals[change->address];
        refusal->time_ns = change->time_ns;
        refusal->reserved_bytes =
            reserved_at_start == PL_NONE ? PL_NONE : reserved_at_start + refusal->reserved_bytes;
    }
}

// Returns a copy of the blocks at the dump, and leaves in the changes only those that are known to
// be older than the history.
static struct pl_change *take_dump(struct pl_change *changes, const struct pl_map *live,
                                   const struct pl_allocator_history *history) {
    struct pl_change *dump = NULL;
    for (size_t row = history->first + 1; row < history->first_event; row++) {
        struct pl_change *block = &changes[row];
        uint32_t birth = is_whole(history) ? pl_map_get(live, pl_change_key(block)) : PL_ABSENT;
        if (birth != PL_ABSENT && !block->stack) block->stack = changes[birth].stack;
        arrput(dump, *block);
        if (birth != PL_ABSENT || !is_whole(history)) block->bytes = 0;
    }
    return dump;
}

static int64_t sum_of(const struct pl_change *changes, size_t first, size_t end) {
    int64_t bytes = 0;
    for (size_t row = first; row < end; row++) bytes += changes[row].bytes;
    return bytes;
}

// Makes one sample of what was held at the start. With part of the file missing, all that is known
// of that is the blocks that the history frees without having allocated them.
static void open_history(struct pl_reading *reading, const struct pl_allocator_history *history,
                         int64_t dump_bytes, int64_t start_ns) {
    struct pl_change *changes = reading->changes;
    int64_t change = 0, lowest_change = 0, freed_unseen = 0;
    for (size_t row = history->first_event; row < history->end; row++) {
        if ((change += changes[row].bytes) < lowest_change) lowest_change = change;
        if (changes[row].kind == PL_ADJUSTMENT) freed_unseen -= changes[row].bytes;
    }
    int64_t start = is_whole(history)
                        ? starting_level(reading->model, dump_bytes, change, lowest_change)
                        : freed_unseen;
    changes[history->first].bytes = start - sum_of(changes, history->first, history->first_event);
    for (size_t row = history->first; row < history->end && changes[row].time_ns == PL_NONE;
         row++) {
        changes[row].time_ns = start_ns;
        changes[row].with_previous = row > history->first && row < history->first_event;
    }
}

// Adds a sample at the dump. After a gap, the dump's blocks replace the history's.
static void close_history(struct pl_reading *reading, const struct pl_allocator_history *history,
                          const struct pl_change *dump, int64_t dump_ns) {
    struct pl_change closing = {.time_ns = dump_ns,
                                .level = PL_NONE,
                                .device = (uint16_t)history->device,
                                .kind = PL_ADJUSTMENT};
    arrput(reading->changes, closing);
    if (is_whole(history) || (!history->has_whole_dump && history->first_event < history->end))
        return;
    closing.with_previous = true;
    PL_AUTO_MAP struct pl_map freed = {0};
    for (size_t row = history->end; row-- > history->first_event;) {
        struct pl_change event = reading->changes[row];
        if (event.kind != PL_BLOCK) continue;
        if (event.bytes < 0) pl_map_put(&freed, pl_change_key(&event), 0);
        else if (pl_map_take(&freed, pl_change_key(&event)) == PL_ABSENT) {
            closing.stack = event.stack;
            closing.bytes = -event.bytes;
            arrput(reading->changes, closing);
        }
    }
    arrlast(reading->changes).level = 0; // Even if entries that were left out unbalanced it.
    PL_EACH (block, dump) {
        closing.stack = block->stack;
        closing.bytes = block->bytes;
        arrput(reading->changes, closing);
    }
}

static uint32_t still_of(struct pl_model *model, uint32_t device, const struct pl_change *dump) {
    uint32_t still =
        pl_ledger_add_still(model, device, pl_higher(sum_of(dump, 0, arrlenu(dump)), 0));
    PL_EACH (block, dump) {
        struct pl_tally tally = {(uint64_t)block->bytes, 1,
                                 .exact_resident = (uint64_t)block->bytes};
        if (block->stack) pl_replay_hold(model, still, block->stack, &tally);
    }
    return still;
}

// The step from a history that broke off to the dump is no spike.
static void drop_rises_at(struct pl_model *model, int64_t time_ns) {
    size_t kept = 0;
    PL_EACH (rise, model->rises) {
        if (rise->time_ns != time_ns) model->rises[kept++] = *rise;
    }
    arrsetlen(model->rises, kept);
}

void pl_allocator_histories_replay(struct pl_reading *reading,
                                   const struct pl_allocator_history *histories) {
    struct pl_model *model = reading->model;
    int64_t dump_ns = 0;
    bool has_gap = false;
    PL_EACH (history, histories) {
        dump_ns = pl_higher(dump_ns, history->end_ns);
        has_gap |= !is_whole(history);
    }
    dump_ns += has_gap;
    PL_AUTO_MAP struct pl_map live = {0};
    pl_changes_match(reading->changes, &live);
    PL_AUTO_ARRAY uint32_t *stills = NULL;
    PL_EACH (history, histories) {
        PL_AUTO_ARRAY struct pl_change *dump = take_dump(reading->changes, &live, history);
        open_history(reading, history, sum_of(dump, 0, arrlenu(dump)),
                     history->start_ns == PL_NONE ? dump_ns : history->start_ns);
        close_history(reading, history, dump, dump_ns);
        settle_refusals(reading, history, settle_reserved(model, history));
        arrput(stills, history->has_whole_dump ? still_of(model, history->device, dump) : 0);
    }
    pl_reading_replay(reading);
    PL_EACH (refusal, model->refusals) refusal->time_ns -= model->import.epoch_ns;
    PL_EACH (still, stills) model->devices[histories[still - stills].device].imported.end = *still;
    if (has_gap) drop_rises_at(model, dump_ns - model->import.epoch_ns);
}
