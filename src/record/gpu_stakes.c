#include "record/job.h"

// Every change is seen, so the peak is the very moment that it was reached.
static uint32_t add_account(struct pl_job *job, uint32_t process, uint32_t card) {
    struct pl_model *model = job->model;
    if (card == PL_ABSENT && !job->gpus.pinned_device)
        job->gpus.pinned_device = pl_ledger_add_exact_device(model, PL_PINNED_NAME, job->now_ns);
    uint32_t device = card == PL_ABSENT ? job->gpus.pinned_device : model->cards[card].device;
    pl_roster_keep(job, process);
    return pl_ledger_add_account(model, process, device);
}

uint32_t pl_stake_open(struct pl_job *job, const struct pl_tracee *tracee, uint32_t card) {
    struct pl_gpus *gpus = &job->gpus;
    uint32_t row = pl_map_get(&gpus->stake_index, pl_pair(tracee->process, card));
    if (row == PL_ABSENT) {
        struct pl_stake stake = {tracee->process,
                                 add_account(job, tracee->process, card),
                                 card,
                                 tracee->pid,
                                 .unproven = PL_ABSENT,
                                 .last_refusal = PL_ABSENT};
        pl_map_put(&gpus->stake_index, pl_pair(tracee->process, card),
                   row = (uint32_t)arrlen(gpus->stakes));
        arrput(gpus->stakes, stake);
    }
    gpus->stakes[row].is_open = true;
    if (card != PL_ABSENT) gpus->cards[card].changed_ns = job->now_ns;
    return row;
}

void pl_stake_set_framework(struct pl_job *job, struct pl_stake *stake,
                            struct pl_framework_totals totals) {
    if (stake->card == PL_ABSENT) return;
    struct pl_card_books *books = &job->gpus.cards[stake->card];
    struct pl_framework_totals *sum = &books->framework;
    uint64_t reserved_before = sum->reserved_bytes;
    totals.reserved_bytes = pl_max(totals.reserved_bytes, totals.allocated_bytes);
    sum->allocated_bytes += totals.allocated_bytes - stake->framework.allocated_bytes;
    sum->reserved_bytes += totals.reserved_bytes - stake->framework.reserved_bytes;
    stake->framework = totals;
    struct pl_model *model = job->model;
    if (sum->allocated_bytes > model->cards[stake->card].tensor_peak_bytes)
        PL_MODEL_EDIT(model, PL_CARDS, cards, stake->card)->tensor_peak_bytes =
            sum->allocated_bytes;
    if (sum->reserved_bytes == reserved_before) return;
    books->changed_ns = job->now_ns;
    pl_cards_add_point(job, stake->card, PL_CURVE_RESERVED, reserved_before);
    pl_cards_add_point(job, stake->card, PL_CURVE_RESERVED, sum->reserved_bytes);
    int64_t *peak_bytes =
        &PL_MODEL_EDIT(model, PL_DEVICES, devices, model->cards[stake->card].device)
             ->imported.reserved_peak_bytes;
    *peak_bytes = pl_higher(*peak_bytes, (int64_t)sum->reserved_bytes);
}

void pl_stake_add_other(struct pl_job *job, struct pl_stake *stake, int64_t bytes,
                        bool is_managed) {
    *(is_managed ? &stake->managed_bytes : &stake->other_bytes) += (uint64_t)bytes;
    if (stake->card == PL_ABSENT) return;
    struct pl_card_books *books = &job->gpus.cards[stake->card];
    *(is_managed ? &books->managed_bytes : &books->other_bytes) += (uint64_t)bytes;
}

void pl_stake_observe(struct pl_job *job, const struct pl_stake *stake) {
    struct pl_model *model = job->model;
    uint64_t bytes = stake->framework.allocated_bytes + stake->other_bytes + stake->managed_bytes;
    pl_ledger_set_footprint(model, stake->account, (struct pl_footprint){bytes});
    pl_ledger_observe_account(model, stake->account, job->now_ns);
    if (pl_ledger_observe_device(model, model->accounts[stake->account].device, job->now_ns) &&
        stake->card != PL_ABSENT)
        pl_cards_note_level(job, stake->card);
}
