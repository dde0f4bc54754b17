#include "model/replay.h"

#include "base/sort.h"
#include "model/ledger.h"
#include "model/rises.h"
#include "model/sizes.h"

enum { NO_MOMENT = -1 };

uint32_t pl_replay_device(struct pl_model *model, const char *name) {
    uint32_t text = pl_model_text(model, name), row = pl_map_get(&model->device_index, text);
    if (row != PL_ABSENT || arrlen(model->devices) == PL_MOST_DEVICES) return row;
    row = pl_ledger_add_device(model, name);
    pl_map_put(&model->device_index, text, row);
    uint32_t account = pl_ledger_add_account(model, 0, row);
    model->devices[row].timeline.stretch_ns = 1;
    model->devices[row].peak.time_ns = PL_NONE;
    model->devices[row].imported = (struct pl_imported_device){.account = account,
                                                               .reserved_peak_bytes = PL_NONE,
                                                               .end_reserved_bytes = PL_NONE,
                                                               .largest_free_bytes = PL_NONE};
    return row;
}

void pl_replay_state_peak(struct pl_model *model, uint32_t row, int64_t bytes) {
    struct pl_device *device = &model->devices[row];
    device->peak.bytes = (uint64_t)bytes;
    device->imported.measured = true;
    model->accounts[device->imported.account].footprint[PL_NOW].private_bytes = (uint64_t)bytes;
}

void pl_replay_hold(struct pl_model *model, uint32_t account, uint32_t stack,
                    const struct pl_tally *tally) {
    pl_ledger_change(model, pl_ledger_holding(model, account, stack), &(struct pl_tally){0}, tally);
    model->devices[model->accounts[account].device].imported.has_holders = true;
}

void pl_changes_match(struct pl_change *changes, struct pl_map *live) {
    PL_AUTO_MAP struct pl_map shadowed = {0}; // The earlier live block with the same key.
    for (uint32_t index = 0; index < arrlenu(changes); index++) {
        struct pl_change *change = &changes[index];
        if (change->kind != PL_BLOCK || !change->bytes) continue;
        uint64_t key = pl_change_key(change);
        if (change->bytes > 0) {
            uint32_t earlier = change->address ? PL_ABSENT : pl_map_get(live, key);
            if (earlier != PL_ABSENT) pl_map_put(&shadowed, index, earlier);
            pl_map_put(live, key, index);
            continue;
        }
        uint32_t block = pl_map_take(live, key), earlier = pl_map_take(&shadowed, block);
        if (earlier != PL_ABSENT) pl_map_put(live, key, earlier);
        if (block == PL_ABSENT) change->kind = PL_ADJUSTMENT;
        change->stack = block == PL_ABSENT ? 0 : changes[block].stack;
    }
}

static bool is_earlier(const void *a, const void *b) {
    return ((const struct pl_change *)a)->time_ns < ((const struct pl_change *)b)->time_ns;
}

void pl_changes_sort(struct pl_change *changes) { PL_SORT_STABLY(changes, is_earlier); }

struct holder {
    uint32_t device, stack;
    int64_t bytes, count;
    uint64_t allocated_bytes, allocated_count;
    bool by_size;
};

struct track {
    int64_t level, last_known; // PL_NONE until there is one.
    int64_t sum, least_rise;
    ptrdiff_t peak_index, refusal_index;
    uint32_t *holders; // Rows of the replay's.
};

struct replay {
    struct pl_model *model;
    struct track *tracks; // By device.
    struct holder *holders;
    struct pl_map holder_index;
    uint32_t host, gpu; // PL_ABSENT if there is none.
    bool after_checkpoint;
    struct pl_sizes sizes;
    int64_t frees;
};

static bool has_level(const struct pl_change *change) { return change->kind <= PL_ADJUSTMENT; }

// The first pass. Everything else depends on the peaks.
static void find_levels(struct replay *replay, struct pl_change *changes) {
    struct pl_model *model = replay->model;
    PL_EACH (change, changes) {
        if (change->kind == PL_REFUSAL)
            replay->tracks[change->device].refusal_index = change - changes;
        if (!has_level(change) || (change->kind == PL_LEVEL && change->level == PL_NONE)) continue;
        struct track *track = &replay->tracks[change->device];
        track->sum = change->level == PL_NONE ? track->sum + change->bytes : change->level;
        change->level = track->sum > 0 ? track->sum : 0;
        if (track->peak_index == NO_MOMENT || change->level > changes[track->peak_index].level)
            track->peak_index = change - changes;
    }
    for (uint32_t row = 0; row < arrlenu(model->devices); row++) {
        if (replay->tracks[row].peak_index == NO_MOMENT) continue;
        const struct pl_change *peak = &changes[replay->tracks[row].peak_index];
        pl_replay_state_peak(model, row, peak->level);
        model->devices[row].peak.time_ns = peak->time_ns;
        if (!pl_device_is_gpu(model, row)) replay->host = row;
        else if (replay->gpu == PL_ABSENT ||
                 model->devices[row].peak.bytes > model->devices[replay->gpu].peak.bytes)
            replay->gpu = row;
    }
}

static void credit(struct replay *replay, const struct pl_change *change) {
    uint64_t key = pl_pair(change->device, change->stack);
    uint32_t row = pl_map_get(&replay->holder_index, key);
    if (row >= arrlenu(replay->holders)) {
        pl_map_put(&replay->holder_index, key, row = (uint32_t)arrlen(replay->holders));
        arrput(replay->holders, ((struct holder){change->device, change->stack}));
        arrput(replay->tracks[change->device].holders, row);
    }
    struct holder *holder = &replay->holders[row];
    holder->bytes += change->bytes;
    holder->count += change->bytes > 0 ? 1 : -1;
    if (change->kind != PL_BLOCK || change->bytes < 0) return;
    holder->allocated_bytes += (uint64_t)change->bytes;
    holder->allocated_count++;
    holder->by_size |= !change->address;
}

static void count_block(struct replay *replay, int64_t bytes) {
    if (bytes > 0) pl_sizes_reach(&replay->sizes, (uint64_t)bytes)->count++;
    replay->frees += bytes < 0;
}

static void write_holders(struct replay *replay, uint32_t account) {
    uint32_t device = replay->model->accounts[account].device;
    PL_EACH (row, replay->tracks[device].holders) {
        const struct holder *holder = &replay->holders[*row];
        if (!replay->holders || holder->bytes <= 0) continue;
        struct pl_tally tally = {(uint64_t)holder->bytes, holder->count > 0 ? holder->count : 1};
        *(holder->by_size ? &tally.sampled_resident : &tally.exact_resident) = tally.bytes;
        pl_replay_hold(replay->model, account, holder->stack, &tally);
    }
}

// 0 if the level is not known.
static uint32_t take_still(struct replay *replay, uint32_t device) {
    if (replay->tracks[device].last_known == PL_NONE) return 0;
    uint32_t account =
        pl_ledger_add_still(replay->model, device, replay->tracks[device].last_known);
    write_holders(replay, account);
    return account;
}

static void add_mark(struct replay *replay, const struct pl_change *change) {
    struct pl_model *model = replay->model;
    struct pl_mark mark = {.name = change->name,
                           .step =
                               change->kind == PL_STEP_EDGE ? (uint32_t)change->address : PL_ABSENT,
                           .time_ns = change->time_ns};
    mark.continues = replay->after_checkpoint && arrlast(model->marks).name == mark.name;
    const uint32_t devices[PL_SIDE_COUNT] = {[PL_HOST] = replay->host, [PL_GPU] = replay->gpu};
    for (size_t side = 0; side < PL_SIDE_COUNT; side++) {
        const struct track *track =
            devices[side] == PL_ABSENT ? NULL : &replay->tracks[devices[side]];
        int64_t level = track ? track->level : PL_NONE;
        mark.levels[side] = (struct pl_mark_level){
            devices[side], track ? track->last_known : PL_NONE, level, level};
    }
    arrput(model->marks, mark);
}

static void add_rise(struct replay *replay, const struct pl_change *change, int64_t growth) {
    struct pl_model *model = replay->model;
    uint32_t other = change->device == replay->host ? replay->gpu : replay->host;
    struct pl_rise rise = {.device = change->device,
                           .stack = change->bytes >= growth / 2 ? change->stack : 0,
                           .time_ns = change->time_ns,
                           .growth_bytes = (uint64_t)growth,
                           .bytes = (uint64_t)change->level,
                           .checkpoint = arrlen(model->marks) ? arrlast(model->marks).name : 0};
    if (other != PL_ABSENT && replay->tracks[other].level != PL_NONE) {
        rise.other_name = model->devices[other].name;
        rise.other_bytes = (uint64_t)replay->tracks[other].level;
    }
    pl_rises_add(model, rise, PL_MOST_RISES);
}

// `change` is the device's last in its sample.
static void observe(struct replay *replay, const struct pl_change *change) {
    struct pl_model *model = replay->model;
    struct track *track = &replay->tracks[change->device];
    int64_t before = track->last_known != PL_NONE ? track->last_known
                     : change->kind == PL_BLOCK   ? change->level - change->bytes
                                                  : change->level;
    if (change->level - before > track->least_rise)
        add_rise(replay, change, change->level - before);
    track->last_known = change->level;
    pl_series_add(&model->devices[change->device].timeline,
                  (struct pl_point){change->time_ns, (uint64_t)change->level}, PL_DEVICE_POINTS);
    for (size_t side = 0; arrlen(model->marks) && side < PL_SIDE_COUNT; side++) {
        struct pl_mark_level *stage = &arrlast(model->marks).levels[side];
        if (stage->device == change->device && change->level > stage->peak_bytes)
            stage->peak_bytes = change->level;
    }
}

// Returns where the next sample starts.
static size_t play_sample(struct replay *replay, const struct pl_change *changes, size_t first) {
    struct pl_model *model = replay->model;
    const struct pl_change *mark = NULL;
    size_t end = first;
    do {
        const struct pl_change *change = &changes[end];
        if (!has_level(change)) {
            if (change->kind != PL_REFUSAL) mark = change;
            else if (replay->tracks[change->device].refusal_index == (ptrdiff_t)end)
                model->refusals[change->address].holders = take_still(replay, change->device);
            continue;
        }
        replay->tracks[change->device].level = change->level;
        if (change->kind == PL_BLOCK) count_block(replay, change->bytes);
        if (change->stack && change->bytes) credit(replay, change);
        if (replay->tracks[change->device].peak_index == (ptrdiff_t)end)
            write_holders(replay, model->devices[change->device].imported.account);
    } while (++end < arrlenu(changes) && changes[end].with_previous);
    if (mark) add_mark(replay, mark);
    replay->after_checkpoint = mark && mark->kind == PL_CHECKPOINT;
    for (const struct pl_change *change = changes + first; change < changes + end; change++)
        if (has_level(change) && change->level != PL_NONE &&
            !(change + 1 < changes + end && has_level(change + 1) &&
              change[1].device == change->device))
            observe(replay, change);
    return end;
}

void pl_replay(struct pl_model *model, struct pl_change *changes,
               struct pl_replay_options options) {
    uint32_t devices = (uint32_t)arrlen(model->devices);
    model->import.has_history = true;
    PL_AUTO_FREE struct track *tracks = pl_zalloc(devices, sizeof *tracks);
    for (uint32_t row = 0; row < devices; row++)
        tracks[row] = (struct track){PL_NONE, PL_NONE, 0, 0, NO_MOMENT, NO_MOMENT};
    struct replay replay = {.model = model, .tracks = tracks, .host = PL_ABSENT, .gpu = PL_ABSENT};
    find_levels(&replay, changes);
    for (uint32_t row = 0; row < devices; row++)
        tracks[row].least_rise =
            pl_threshold(model, row, options.spike_bytes, PL_USUAL_SPIKE_BYTES);
    size_t next = 0;
    while (next < arrlenu(changes) && changes[next].time_ns <= options.at_ns)
        next = play_sample(&replay, changes, next);
    for (uint32_t row = 0; row < devices; row++)
        model->devices[row].imported.chosen = take_still(&replay, row);
    while (next < arrlenu(changes)) next = play_sample(&replay, changes, next);
    for (uint32_t row = 0; row < devices; row++)
        model->devices[row].imported.end = take_still(&replay, row);
    PL_EACH (holder, replay.holders) {
        uint32_t account = model->devices[holder->device].imported.account;
        pl_ledger_count_allocation(model, pl_ledger_holding(model, account, holder->stack),
                                   holder->allocated_bytes, holder->allocated_count);
    }
    if (replay.sizes.rows && !model->import.counts_no_blocks) {
        pl_sizes_enter(&replay.sizes, model);
        model->patterns->frees = replay.frees;
    }
    if (options.keeps_history && replay.holders)
        PL_APPEND(model->history, changes, arrlenu(changes));
    pl_sizes_deinit(&replay.sizes);
    for (uint32_t row = 0; row < devices; row++) arrfree(tracks[row].holders);
    arrfree(replay.holders);
    pl_map_deinit(&replay.holder_index);
}
