#include "model/merge.h"

#include "model/ledger.h"
#include "model/replay.h"
#include "model/rises.h"

struct merge {
    struct pl_model *model;
    const struct pl_model *part;
    uint32_t *stacks, *devices; // The model's row for each of the part's.
    int64_t shift_ns;
};

static uint32_t text_of(const struct merge *merge, uint32_t text) {
    return pl_model_text(merge->model, pl_text(merge->part, text));
}

void pl_model_append_inputs(struct pl_model *model, const struct pl_model *part) {
    PL_EACH (original, part->inputs) {
        struct pl_input input = *original;
        input.path = pl_model_text(model, pl_text(part, input.path));
        input.damage = NULL;
        PL_APPEND(input.damage, original->damage, arrlenu(original->damage));
        arrput(model->inputs, input);
    }
    PL_EACH (notice, part->notices) pl_model_notice(model, pl_text(part, notice->text));
}

static void append_stacks(struct merge *merge) {
    const struct pl_model *part = merge->part;
    arrput(merge->stacks, 0);
    for (size_t row = 1; row < arrlenu(part->stacks); row++) {
        struct pl_frame frame = part->frames[part->stacks[row].frame];
        frame.file = text_of(merge, frame.file);
        frame.function = text_of(merge, frame.function);
        uint32_t stack = pl_model_stack(merge->model, merge->stacks[part->stacks[row].caller],
                                        pl_model_frame(merge->model, frame));
        arrput(merge->stacks, stack);
    }
}

static void copy_holders(const struct merge *merge, uint32_t from, uint32_t into) {
    PL_EACH (row, merge->part->accounts[from].holdings) {
        const struct pl_holding *holding = &merge->part->holdings[*row];
        pl_replay_hold(merge->model, into, merge->stacks[holding->stack], &holding->tally[PL_NOW]);
    }
}

static uint32_t copy_still(const struct merge *merge, uint32_t still) {
    if (!still) return 0;
    const struct pl_account *original = &merge->part->accounts[still];
    uint32_t copy = pl_ledger_add_still(merge->model, merge->devices[original->device],
                                        (int64_t)original->footprint[PL_NOW].private_bytes);
    copy_holders(merge, still, copy);
    return copy;
}

// Any part may bring a new peak, so this must not visit all the stacks of those before it.
static void replace_peak_holders(const struct merge *merge, uint32_t from, uint32_t device) {
    struct pl_model *model = merge->model;
    uint32_t account = model->devices[device].imported.account;
    PL_EXTEND(model->appended_peaks, (size_t)device + 1);
    uint32_t **filled = &model->appended_peaks[device];
    PL_EACH (row, *filled) {
        struct pl_tally held = model->holdings[*row].tally[PL_NOW];
        pl_ledger_change(model, *row, &held, &(struct pl_tally){0});
    }
    PL_CLEAR(*filled);
    copy_holders(merge, from, account);
    PL_EACH (row, merge->part->accounts[from].holdings) {
        uint32_t stack = merge->stacks[merge->part->holdings[*row].stack];
        arrput(*filled, pl_ledger_holding(model, account, stack));
    }
}

static void append_device(const struct merge *merge, const struct pl_device *from, uint32_t row) {
    struct pl_model *model = merge->model;
    struct pl_device *device = &model->devices[row];
    uint32_t account = device->imported.account;
    if (from->imported.measured &&
        (!device->imported.measured || from->peak.bytes > device->peak.bytes)) {
        replace_peak_holders(merge, from->imported.account, row);
        pl_replay_state_peak(model, row, (int64_t)from->peak.bytes);
        device->peak.time_ns = from->peak.time_ns + merge->shift_ns;
    }
    PL_EACH (index, merge->part->accounts[from->imported.account].holdings) {
        const struct pl_holding *holding = &merge->part->holdings[*index];
        pl_ledger_count_allocation(model,
                                   pl_ledger_holding(model, account, merge->stacks[holding->stack]),
                                   holding->allocated_bytes, holding->allocated_count);
    }
    PL_EACH (point, from->timeline.points)
        pl_series_add(&device->timeline,
                      (struct pl_point){point->time_ns + merge->shift_ns, point->bytes},
                      PL_DEVICE_POINTS);
    if (from->imported.reserved_peak_bytes > device->imported.reserved_peak_bytes)
        device->imported.reserved_peak_bytes = from->imported.reserved_peak_bytes;
    if (!from->limit_bytes) return;
    device->limit_bytes = from->limit_bytes;
    device->limit_source = text_of(merge, from->limit_source);
}

static void append_moments(const struct merge *merge) {
    struct pl_model *model = merge->model;
    PL_EACH (original, merge->part->marks) {
        struct pl_mark mark = *original;
        mark.name = text_of(merge, mark.name);
        mark.step += (uint32_t)arrlen(model->steps);
        mark.time_ns += merge->shift_ns;
        for (size_t side = 0; side < PL_SIDE_COUNT; side++)
            if (mark.levels[side].device != PL_ABSENT)
                mark.levels[side].device = merge->devices[mark.levels[side].device];
        arrput(model->marks, mark);
    }
    PL_EACH (original, merge->part->rises) {
        struct pl_rise rise = *original;
        rise.device = merge->devices[rise.device];
        rise.stack = merge->stacks[rise.stack];
        rise.checkpoint = text_of(merge, rise.checkpoint);
        rise.other_name = text_of(merge, rise.other_name);
        rise.time_ns += merge->shift_ns;
        pl_rises_add(model, rise, PL_MOST_RISES);
    }
    PL_EACH (original, merge->part->refusals) {
        struct pl_refusal refusal = *original;
        uint32_t device = merge->devices[merge->part->accounts[refusal.account].device];
        refusal.account = model->devices[device].imported.account;
        refusal.stack = merge->stacks[refusal.stack];
        refusal.holders = copy_still(merge, refusal.holders);
        refusal.time_ns += merge->shift_ns;
        arrput(model->refusals, refusal);
    }
}

static void append_history(const struct merge *merge) {
    if (!merge->part->history) return;
    arrput(merge->model->history, ((struct pl_change){merge->shift_ns, .kind = PL_RESTART}));
    PL_EACH (original, merge->part->history) {
        if (original->kind > PL_ADJUSTMENT) continue;
        struct pl_change change = *original;
        change.time_ns += merge->shift_ns;
        change.device = (uint16_t)merge->devices[change.device];
        change.stack = merge->stacks[change.stack];
        arrput(merge->model->history, change);
    }
}

static void append_activity(const struct merge *merge) {
    struct pl_model *model = merge->model;
    PL_EACH (original, merge->part->steps) {
        struct pl_step step = *original;
        step.name = text_of(merge, step.name);
        if (step.start_ns != PL_NONE) step.start_ns += merge->shift_ns;
        arrput(model->steps, step);
    }
    PL_EACH (original, merge->part->work) {
        uint32_t row = pl_model_work(model, text_of(merge, original->name), original->kind);
        model->work[row].count += original->count;
        model->work[row].total_ns += original->total_ns;
        model->work[row].self_ns += original->self_ns;
        model->work[row].collective_ns += original->collective_ns;
        PL_EACH (part, original->parts)
            arrput(model->work[row].parts,
                   ((struct pl_work_part){merge->stacks[part->stack], part->time_ns}));
    }
    PL_EACH (original, merge->part->gpus) {
        struct pl_gpu *gpu = pl_model_gpu(model, pl_text(merge->part, original->name));
        for (size_t i = 0; i < PL_GPU_TIME_COUNT; i++) gpu->time_ns[i] += original->time_ns[i];
    }
}

void pl_model_append(struct pl_model *model, const struct pl_model *part) {
    struct merge merge = {.model = model, .part = part, .shift_ns = model->runs->duration_ns};
    pl_model_append_inputs(model, part);
    append_stacks(&merge);
    bool has_room = true;
    PL_EACH (device, part->devices) {
        uint32_t row = pl_replay_device(model, pl_text(part, device->name));
        arrput(merge.devices, row);
        if (row != PL_ABSENT) append_device(&merge, device, row);
        else has_room = false;
    }
    if (has_room && merge.devices) {
        append_moments(&merge);
        append_history(&merge);
    }
    append_activity(&merge);
    arrfree(merge.stacks);
    arrfree(merge.devices);
    model->runs->duration_ns += part->runs->duration_ns;
    model->import.has_spans |= part->import.has_spans;
    model->import.has_history |= part->import.has_history;
    if (model->import.rank != PL_NONE) return;
    model->import.rank = part->import.rank;
    model->runs->world_size = part->runs->world_size;
    model->runs->host = pl_model_text(model, pl_text(part, part->runs->host));
}
