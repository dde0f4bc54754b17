#include "model/ledger.h"
#include "unit.h"

enum { ACCOUNTS = 3, STACKS = 8 };

static struct pl_model *create_model(void) {
    struct pl_model *model = pl_model_create();
    pl_ledger_add_device(model, "cpu");
    for (uint32_t i = 0; i < ACCOUNTS; i++) pl_ledger_add_account(model, 0, 0);
    return model;
}

// The account's footprint follows its holdings, as if the allocator kept nothing.
static void hold(struct pl_model *model, uint32_t account, uint32_t stack, uint64_t bytes) {
    uint32_t row = pl_ledger_holding(model, account, stack);
    struct pl_tally before = model->holdings[row].tally[PL_NOW];
    pl_ledger_change(model, row, &before, &(struct pl_tally){.bytes = bytes});
    pl_ledger_set_footprint(
        model, account, (struct pl_footprint){.private_bytes = model->accounts[account].sum.bytes});
}

static uint64_t held(const struct pl_model *model, uint32_t account, uint32_t stack,
                     enum pl_moment moment) {
    uint32_t row = pl_map_get(&model->accounts[account].holding_by_stack, stack);
    return row == PL_ABSENT ? 0 : pl_ledger_tally(model, &model->holdings[row], moment)->bytes;
}

TEST(the_peak_counts_only_what_was_live_together) {
    PL_AUTO_MODEL struct pl_model *model = create_model();
    hold(model, 0, 1, 300);
    hold(model, 1, 2, 500);
    assert_true(pl_ledger_observe_device(model, 0, 20));
    hold(model, 0, 1, 0);
    hold(model, 0, 3, 200);
    assert_false(pl_ledger_observe_device(model, 0, 40));
    assert_int_equal(model->devices[0].peak.bytes, 800);
    assert_int_equal(model->devices[0].peak.time_ns, 20);
    assert_int_equal(held(model, 0, 1, PL_AT_JOB_PEAK), 300);
    assert_int_equal(held(model, 1, 2, PL_AT_JOB_PEAK), 500);
    assert_int_equal(held(model, 0, 3, PL_AT_JOB_PEAK), 0);
    assert_int_equal(held(model, 0, 3, PL_NOW), 200);
}

TEST(slack_creeping_up_does_not_take_the_blame) {
    PL_AUTO_MODEL struct pl_model *model = create_model();
    hold(model, 0, 1, 100 * PL_MIB);
    pl_ledger_observe_device(model, 0, 10);
    hold(model, 0, 1, 0);
    pl_ledger_set_footprint(model, 0, (struct pl_footprint){.private_bytes = 100 * PL_MIB + 4096});
    pl_ledger_observe_device(model, 0, 20);
    assert_int_equal(model->devices[0].peak.bytes, 100 * PL_MIB + 4096);
    assert_int_equal(held(model, 0, 1, PL_AT_JOB_PEAK), 100 * PL_MIB);
}

TEST(ruling_out_alters_only_the_moment_named) {
    PL_AUTO_MODEL struct pl_model *model = create_model();
    uint32_t row = pl_ledger_holding(model, 0, 1);
    pl_ledger_change(model, row, &(struct pl_tally){0},
                     &(struct pl_tally){.unmeasured[PL_FRESH] = 900});
    hold(model, 0, 2, 1000);
    pl_ledger_observe_device(model, 0, 10);
    pl_ledger_rule_out(model, row, PL_AT_JOB_PEAK, PL_FRESH, 600);
    const struct pl_holding *holding = &model->holdings[row];
    assert_int_equal(pl_ledger_tally(model, holding, PL_AT_JOB_PEAK)->unmeasured[PL_FRESH], 300);
    assert_int_equal(pl_ledger_tally(model, holding, PL_NOW)->unmeasured[PL_FRESH], 900);
}

TEST(folding_keeps_the_totals_and_reuses_the_rows) {
    PL_AUTO_MODEL struct pl_model *model = create_model();
    pl_ledger_count_allocation(model, pl_ledger_holding(model, 0, 1), 100, 1);
    pl_ledger_count_allocation(model, pl_ledger_holding(model, 1, 1), 20, 2);
    pl_ledger_count_allocation(model, pl_ledger_holding(model, 1, 2), 3, 4);
    pl_ledger_fold(model, 1, 0);
    uint32_t merged = pl_ledger_holding(model, 0, 1), moved = pl_ledger_holding(model, 0, 2);
    uint32_t reused = pl_ledger_holding(model, 2, 5);
    assert_int_equal(model->holdings[merged].allocated_bytes, 120);
    assert_int_equal(model->holdings[merged].allocated_count, 3);
    assert_int_equal(model->holdings[moved].allocated_bytes, 3);
    assert_int_equal(model->holdings[reused].allocated_bytes, 0);
    assert_int_equal(arrlen(model->holdings), 3);
}

// The naive ledger: it copies everything at each moment.
struct copies {
    uint64_t bytes[PL_MOMENT_COUNT][STACKS];
    bool taken[PL_MOMENT_COUNT];
};

static void take_copy(struct copies *copies, enum pl_moment moment) {
    memcpy(copies->bytes[moment], copies->bytes[PL_NOW], sizeof copies->bytes[moment]);
    copies->taken[moment] = true;
}

static void expect_same(const struct pl_model *model, uint32_t account,
                        const struct copies *copies) {
    for (enum pl_moment moment = 0; moment < PL_MOMENT_COUNT; moment++) {
        const uint64_t *expected = copies->bytes[copies->taken[moment] ? moment : PL_NOW];
        uint64_t total = 0;
        for (uint32_t stack = 0; stack < STACKS; total += expected[stack++])
            assert_int_equal(held(model, account, stack, moment), expected[stack]);
        assert_int_equal(pl_ledger_footprint(model, account, moment)->private_bytes, total);
    }
}

static void compare_with_copies(uint64_t seed) {
    PL_AUTO_MODEL struct pl_model *model = create_model();
    struct copies copies[ACCOUNTS] = {0};
    uint64_t level = 0, highest = 0;
    for (int64_t turn = 1; turn <= 300; turn++) {
        uint32_t account = (uint32_t)random_below(&seed, ACCOUNTS);
        uint32_t stack = (uint32_t)random_below(&seed, STACKS);
        uint64_t *bytes = &copies[account].bytes[PL_NOW][stack];
        uint64_t own_mark = pl_ledger_mark(model, account, PL_AT_OWN_PEAK);
        switch (random_below(&seed, 10)) {
        case 0:
        case 1:
            highest = pl_max(highest, level);
            if (pl_ledger_observe_device(model, 0, turn))
                for (size_t i = 0; i < ACCOUNTS; i++) take_copy(&copies[i], PL_AT_JOB_PEAK);
            break;
        case 2:
            pl_ledger_observe_account(model, account, turn);
            if (pl_ledger_mark(model, account, PL_AT_OWN_PEAK) != own_mark)
                take_copy(&copies[account], PL_AT_OWN_PEAK);
            break;
        case 3:
            pl_ledger_mark_end(model, account);
            take_copy(&copies[account], PL_AT_END);
            break;
        default:
            level -= *bytes;
            level += *bytes = random_below(&seed, PL_MIB);
            hold(model, account, stack, *bytes);
        }
        for (uint32_t i = 0; i < ACCOUNTS; i++) expect_same(model, i, &copies[i]);
        assert_int_equal(model->devices[0].peak.bytes, highest);
    }
    uint64_t explained = 0;
    for (uint32_t i = 0; i < ACCOUNTS; i++)
        explained += pl_ledger_footprint(model, i, PL_AT_JOB_PEAK)->private_bytes;
    assert_in_range(explained, highest - highest / 100, highest);
}

TEST(every_moment_agrees_with_copying_everything) {
    for (uint64_t seed = 0; seed < 50; seed++) compare_with_copies(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_counts_only_what_was_live_together),
        cmocka_unit_test(slack_creeping_up_does_not_take_the_blame),
        cmocka_unit_test(ruling_out_alters_only_the_moment_named),
        cmocka_unit_test(folding_keeps_the_totals_and_reuses_the_rows),
        cmocka_unit_test(every_moment_agrees_with_copying_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
