#include "model/ledger.h"

#include "model/marks.h"
#include "model/rises.h"

enum { ACCOUNT_POINTS = 600 };

uint32_t pl_ledger_add_device(struct pl_model *model, const char *name) {
    struct pl_device device = {.name = pl_model_text(model, name)};
    return PL_MODEL_ADD(model, PL_DEVICES, devices, device);
}

uint32_t pl_ledger_add_exact_device(struct pl_model *model, const char *name, int64_t time_ns) {
    uint32_t row = pl_ledger_add_device(model, name);
    struct pl_device *device = &model->devices[row];
    device->is_exact = true;
    device->imported.reserved_peak_bytes = PL_NONE;
    device->climb = (struct pl_climb){.number = 1, .foot = {time_ns}, .top = {time_ns}};
    pl_series_add(&device->timeline, device->climb.foot, PL_DEVICE_POINTS);
    return row;
}

uint32_t pl_ledger_add_account(struct pl_model *model, uint32_t process, uint32_t device) {
    struct pl_account account = {.process = process, .device = device, .changed = model->clock};
    return PL_MODEL_ADD(model, PL_ACCOUNTS, accounts, account);
}

void pl_ledger_reopen_account(struct pl_model *model, uint32_t row, uint32_t process) {
    struct pl_account *account = PL_MODEL_EDIT(model, PL_ACCOUNTS, accounts, row);
    *account =
        (struct pl_account){.process = process, .device = account->device, .changed = model->clock};
}

uint32_t pl_ledger_add_still(struct pl_model *model, uint32_t device, int64_t bytes) {
    uint32_t row = pl_ledger_add_account(model, 0, device);
    model->accounts[row].is_still = true;
    model->accounts[row].footprint[PL_NOW].private_bytes = (uint64_t)bytes;
    return row;
}

uint32_t pl_ledger_holding(struct pl_model *model, uint32_t account_row, uint32_t stack) {
    struct pl_account *account = &model->accounts[account_row];
    uint32_t row = pl_map_get(&account->holding_by_stack, stack);
    if (row != PL_ABSENT) return row;
    struct pl_holding holding = {.account = account_row, .stack = stack, .changed = model->clock};
    if (arrlen(model->spare_holdings)) {
        row = arrpop(model->spare_holdings);
        *PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, row) = holding;
    } else row = PL_MODEL_ADD(model, PL_HOLDINGS, holdings, holding);
    pl_map_put(&account->holding_by_stack, stack, row);
    arrput(account->holdings, row);
    return row;
}

void pl_ledger_take_still(struct pl_model *model, uint32_t still, uint32_t account) {
    PL_EACH (row, model->accounts[still].holdings)
        PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, *row)->tally[PL_NOW] = (struct pl_tally){0};
    PL_EACH (row, model->accounts[account].holdings) {
        if (!model->holdings[*row].tally[PL_NOW].bytes) continue;
        uint32_t copy = pl_ledger_holding(model, still, model->holdings[*row].stack);
        PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, copy)->tally[PL_NOW] =
            model->holdings[*row].tally[PL_NOW];
    }
    PL_MODEL_EDIT(model, PL_ACCOUNTS, accounts, still)->footprint[PL_NOW] =
        model->accounts[account].footprint[PL_NOW];
}

uint64_t pl_ledger_mark(const struct pl_model *model, uint32_t account_row, enum pl_moment moment) {
    const struct pl_account *account = &model->accounts[account_row];
    switch (moment) {
    case PL_AT_JOB_PEAK: return model->devices[account->device].peak.mark;
    case PL_AT_OWN_PEAK: return account->peak.mark;
    case PL_AT_END: return account->end_mark;
    default: return 0;
    }
}

// Which of a row's copies holds its value at the moment.
static enum pl_moment copy_for(const struct pl_model *model, uint32_t account, uint64_t changed,
                               enum pl_moment moment) {
    uint64_t mark = pl_ledger_mark(model, account, moment);
    return mark && changed >= mark ? moment : PL_NOW;
}

const struct pl_tally *pl_ledger_tally(const struct pl_model *model,
                                       const struct pl_holding *holding, enum pl_moment moment) {
    return &holding->tally[copy_for(model, holding->account, holding->changed, moment)];
}

const struct pl_footprint *pl_ledger_footprint(const struct pl_model *model, uint32_t account,
                                               enum pl_moment moment) {
    const struct pl_account *row = &model->accounts[account];
    return &row->footprint[copy_for(model, account, row->changed, moment)];
}

static struct pl_holding *edit_holding(struct pl_model *model, uint32_t row) {
    struct pl_holding *holding = PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, row);
    for (enum pl_moment moment = 0; holding->changed != model->clock && moment < PL_NOW; moment++)
        if (holding->changed < pl_ledger_mark(model, holding->account, moment))
            holding->tally[moment] = holding->tally[PL_NOW];
    holding->changed = model->clock;
    return holding;
}

// `sign` is 1 or, wrapping around, -1.
static void accumulate(struct pl_tally *sum, const struct pl_tally *part, uint64_t sign) {
    sum->bytes += sign * part->bytes;
    sum->count += sign * part->count;
    sum->variance_kib2 += sign * part->variance_kib2;
    sum->exact_resident += sign * part->exact_resident;
    sum->sampled_resident += sign * part->sampled_resident;
    sum->shared_resident += sign * part->shared_resident;
    sum->copied += sign * part->copied;
    for (size_t i = 0; i < PL_DOUBT_COUNT; i++) sum->unmeasured[i] += sign * part->unmeasured[i];
}

void pl_tally_add(struct pl_tally *sum, const struct pl_tally *part) { accumulate(sum, part, 1); }

void pl_ledger_change(struct pl_model *model, uint32_t row, const struct pl_tally *before,
                      const struct pl_tally *after) {
    struct pl_tally change = *after;
    accumulate(&change, before, UINT64_MAX);
    struct pl_holding *holding = edit_holding(model, row);
    struct pl_account *account = &model->accounts[holding->account];
    pl_tally_add(&holding->tally[PL_NOW], &change);
    pl_tally_add(&account->sum, &change);
    model->devices[account->device].requested_bytes += change.bytes;
    pl_rises_credit(model, row, &change);
}

void pl_ledger_count_allocation(struct pl_model *model, uint32_t row, uint64_t bytes,
                                uint64_t count) {
    struct pl_holding *holding = PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, row);
    holding->allocated_bytes += bytes;
    holding->allocated_count += count;
}

void pl_ledger_use(struct pl_model *model, uint32_t row, enum pl_usage usage, uint64_t amount) {
    PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, row)->usage[usage] += amount;
}

void pl_ledger_rule_out(struct pl_model *model, uint32_t holding, enum pl_moment moment,
                        enum pl_doubt doubt, uint64_t bytes) {
    uint64_t *unmeasured = &edit_holding(model, holding)->tally[moment].unmeasured[doubt];
    *unmeasured = pl_excess(*unmeasured, bytes);
}

void pl_ledger_set_footprint(struct pl_model *model, uint32_t row, struct pl_footprint footprint) {
    struct pl_footprint *copies = model->accounts[row].footprint;
    if (!memcmp(&copies[PL_NOW], &footprint, sizeof footprint)) return;
    struct pl_account *account = PL_MODEL_EDIT(model, PL_ACCOUNTS, accounts, row);
    for (enum pl_moment moment = 0; moment < PL_NOW; moment++)
        if (account->changed < pl_ledger_mark(model, row, moment)) copies[moment] = copies[PL_NOW];
    account->changed = model->clock;
    model->devices[account->device].held_bytes +=
        pl_footprint_bytes(&footprint) - pl_footprint_bytes(&copies[PL_NOW]);
    copies[PL_NOW] = footprint;
}

// Allocators keep what is freed, so the level often creeps up by a page long after the blocks that
// raised it are gone. Blaming slack for that peak would be true and useless. So figures are taken
// anew only at a clearly higher level, or at the same level with as much still allocated.
// An exact device has no slack, so its figures are those of the very peak.
static bool observe_peak(struct pl_model *model, struct pl_high_water *peak, struct pl_point level,
                         uint64_t requested_bytes, bool is_exact) {
    if (is_exact && level.bytes <= peak->bytes) return false;
    if (level.bytes > peak->bytes) {
        peak->bytes = level.bytes;
        peak->time_ns = level.time_ns;
    }
    bool higher = is_exact || pl_peak_is_outgrown(peak, level.bytes);
    bool as_telling = level.bytes >= peak->bytes - peak->bytes / 500 &&
                      requested_bytes + peak->bytes / 200 >= peak->marked_requested_bytes;
    if (!higher && !as_telling) return false;
    peak->mark = ++model->clock;
    peak->marked_bytes = level.bytes;
    peak->marked_requested_bytes =
        pl_max(requested_bytes, higher ? 0 : peak->marked_requested_bytes);
    return true;
}

void pl_ledger_observe_account(struct pl_model *model, uint32_t row, int64_t time_ns) {
    struct pl_account *account = PL_MODEL_EDIT(model, PL_ACCOUNTS, accounts, row);
    struct pl_point level = {time_ns, pl_footprint_bytes(&account->footprint[PL_NOW])};
    pl_series_add(&account->timeline, level, ACCOUNT_POINTS);
    observe_peak(model, &account->peak, level, account->sum.bytes,
                 model->devices[account->device].is_exact);
}

bool pl_ledger_observe_device(struct pl_model *model, uint32_t row, int64_t time_ns) {
    struct pl_device *device = PL_MODEL_EDIT(model, PL_DEVICES, devices, row);
    struct pl_point level = {time_ns, device->held_bytes};
    pl_series_add(&device->timeline, level, PL_DEVICE_POINTS);
    pl_rises_observe(model, row, level);
    pl_marks_observe(model, row, level.bytes);
    return observe_peak(model, &device->peak, level, device->requested_bytes, device->is_exact);
}

void pl_ledger_mark_end(struct pl_model *model, uint32_t account) {
    PL_MODEL_EDIT(model, PL_ACCOUNTS, accounts, account)->end_mark = ++model->clock;
}

static void fold_totals(struct pl_model *model, const struct pl_holding *from, uint32_t account) {
    static const uint64_t unused[PL_USAGE_COUNT];
    if (!from->allocated_bytes && !memcmp(from->usage, unused, sizeof unused)) return;
    uint32_t row = pl_ledger_holding(model, account, from->stack);
    pl_ledger_count_allocation(model, row, from->allocated_bytes, from->allocated_count);
    struct pl_holding *into = &model->holdings[row];
    for (size_t i = 0; i < PL_USAGE_COUNT; i++) into->usage[i] += from->usage[i];
    into->held.peak_bytes = pl_max(into->held.peak_bytes, from->held.peak_bytes);
    into->held.timed_changes += from->held.timed_changes;
}

void pl_ledger_fold(struct pl_model *model, uint32_t row, uint32_t into) {
    struct pl_account *account = PL_MODEL_EDIT(model, PL_ACCOUNTS, accounts, row);
    PL_EACH (holding_row, account->holdings) {
        struct pl_holding holding = model->holdings[*holding_row];
        *PL_MODEL_EDIT(model, PL_HOLDINGS, holdings, *holding_row) =
            (struct pl_holding){.account = into};
        arrput(model->spare_holdings, *holding_row);
        fold_totals(model, &holding, into);
    }
    arrfree(account->holdings);
    arrfree(account->timeline.points);
    account->timeline.unchanged = 0;
    pl_map_deinit(&account->holding_by_stack);
    memset(account->footprint, 0, sizeof account->footprint);
    account->folded = true;
}
