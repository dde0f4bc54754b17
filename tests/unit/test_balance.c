#include "analyze/balance.h"
#include "unit.h"

enum { HOLDINGS = 3 };

struct account {
    struct pl_footprint footprint;
    struct pl_tally tallies[HOLDINGS];
    bool unfollowed;
};

struct books {
    uint64_t resident[HOLDINGS], inferred[HOLDINGS], remainders[PL_REMAINDER_COUNT];
};

// Also checks what must always hold. A part that went negative would wrap and exceed the whole.
static struct books balance(struct account account) {
    PL_AUTO_MODEL struct pl_model *model = pl_model_create();
    if (account.unfollowed) model->processes[0].unfollowed_because = pl_model_text(model, "static");
    pl_ledger_add_account(model, 0, pl_ledger_add_device(model, "cpu"));
    pl_ledger_set_footprint(model, 0, account.footprint);
    for (uint32_t i = 0; i < HOLDINGS; i++)
        pl_ledger_change(model, pl_ledger_holding(model, 0, i), &(struct pl_tally){0},
                         &account.tallies[i]);
    struct books books = {0};
    PL_AUTO_ARRAY struct pl_share *shares = NULL;
    pl_balance_account(model, 0, model->accounts[0].holdings, PL_NOW, &shares, books.remainders);

    uint64_t whole = pl_footprint_bytes(&account.footprint), sum = 0;
    PL_EACH (share, shares) {
        assert_in_range(share->resident_bytes, 0, whole);
        assert_in_range(share->copied_bytes, 0, share->resident_bytes);
        assert_in_range(share->inferred_bytes, 0, share->resident_bytes);
        sum += books.resident[share->stack] = share->resident_bytes;
        books.inferred[share->stack] = share->inferred_bytes;
    }
    for (size_t i = 0; i < PL_REMAINDER_COUNT; i++) assert_in_range(books.remainders[i], 0, whole);
    assert_int_equal(sum + pl_remainders_sum(books.remainders), whole);
    return books;
}

TEST(what_no_block_holds_is_named) {
    struct books books = balance((struct account){
        {.private_bytes = 1000, .static_bytes = 70, .stack_bytes = 30, .known_per_million = 750000},
        {{.exact_resident = 500}, {.bytes = 2 * PL_GIB}}});
    assert_int_equal(books.resident[0], 500);
    assert_int_equal(books.resident[1], 0); // Never written.
    assert_int_equal(books.remainders[PL_STATIC_DATA], 70);
    assert_int_equal(books.remainders[PL_THREAD_STACKS], 30);
    assert_int_equal(books.remainders[PL_ALLOCATOR_SLACK], 300);
    assert_int_equal(books.remainders[PL_UNKNOWN], 100);
}

TEST(samples_shrink_to_fit_and_exact_blocks_do_not) {
    struct books books = balance((struct account){
        {.private_bytes = 1000},
        {{.exact_resident = 600}, {.sampled_resident = 600}, {.sampled_resident = 200}}});
    assert_memory_equal(books.resident, ((uint64_t[]){600, 300, 100}), sizeof books.resident);
    assert_memory_equal(books.inferred, ((uint64_t[]){0, 300, 100}), sizeof books.inferred);
}

TEST(growth_goes_to_filling_blocks_before_dormant_ones) {
    struct books books = balance(
        (struct account){{.private_bytes = 1000, .loose_bytes = 300},
                         {{.unmeasured[PL_DORMANT] = 5000}, {.unmeasured[PL_FILLING] = 600}}});
    assert_int_equal(books.resident[0], 100);
    assert_int_equal(books.resident[1], 600);
    assert_int_equal(books.remainders[PL_UNKNOWN], 300);
}

TEST(a_process_without_the_agent_is_not_called_unknown) {
    struct books books = balance((struct account){{.private_bytes = 1000}, .unfollowed = true});
    assert_int_equal(books.remainders[PL_NOT_FOLLOWED], 1000);
}

static uint64_t any_size(uint64_t *seed) {
    return random_below(seed, 3) ? random_below(seed, (uint64_t)1 << random_below(seed, 44)) : 0;
}

TEST(the_books_balance_however_the_figures_disagree) {
    uint64_t seed = 1;
    for (int turn = 0; turn < 5000; turn++) {
        struct account account = {0};
        struct pl_footprint *footprint = &account.footprint;
        footprint->private_bytes = any_size(&seed);
        footprint->shared_bytes = any_size(&seed);
        footprint->static_bytes = any_size(&seed);
        footprint->stack_bytes = any_size(&seed);
        footprint->loose_bytes = any_size(&seed);
        footprint->known_per_million = random_below(&seed, 1000001);
        for (struct pl_tally *tally = account.tallies; tally < account.tallies + HOLDINGS;
             tally++) {
            tally->exact_resident = any_size(&seed);
            tally->sampled_resident = any_size(&seed);
            tally->shared_resident = any_size(&seed);
            tally->copied = any_size(&seed);
            for (size_t i = 0; i < PL_DOUBT_COUNT; i++) tally->unmeasured[i] = any_size(&seed);
        }
        balance(account);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_no_block_holds_is_named),
        cmocka_unit_test(samples_shrink_to_fit_and_exact_blocks_do_not),
        cmocka_unit_test(growth_goes_to_filling_blocks_before_dormant_ones),
        cmocka_unit_test(a_process_without_the_agent_is_not_called_unknown),
        cmocka_unit_test(the_books_balance_however_the_figures_disagree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
