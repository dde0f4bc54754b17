#include "analyze/breakdown.h"

#include <math.h>

struct pl_books pl_books_open(const struct pl_model *model, const uint32_t *sites) {
    struct pl_books books = {model, sites,
                             pl_zalloc(arrlenu(model->accounts), sizeof *books.holdings),
                             pl_zalloc(arrlenu(model->devices), sizeof *books.accounts)};
    for (uint32_t row = 0; row < arrlenu(model->holdings); row++)
        arrput(books.holdings[model->holdings[row].account], row);
    PL_EACH (account, model->accounts) {
        if (!account->is_still && account->device < arrlenu(model->devices))
            arrput(books.accounts[account->device], (uint32_t)(account - model->accounts));
    }
    return books;
}

void pl_books_close(struct pl_books *books) {
    for (size_t i = 0; i < arrlenu(books->model->accounts); i++) arrfree(books->holdings[i]);
    for (size_t i = 0; i < arrlenu(books->model->devices); i++) arrfree(books->accounts[i]);
    free(books->holdings);
    free(books->accounts);
}

uint32_t *pl_books_accounts(const struct pl_books *books, uint32_t device, uint32_t process) {
    if (device >= arrlenu(books->model->devices)) return NULL;
    uint32_t *accounts = NULL;
    PL_EACH (row, books->accounts[device]) {
        if (!process || books->model->accounts[*row].process == process) arrput(accounts, *row);
    }
    return accounts;
}

static int largest_first(const void *left, const void *right) {
    const struct pl_site *a = left, *b = right;
    int order = pl_compare(b->resident_bytes, a->resident_bytes);
    if (!order) order = pl_compare(b->bytes, a->bytes);
    return order ? order : pl_compare(a->frame, b->frame);
}

static int rising(const void *a, const void *b) {
    return pl_compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

struct workings {
    uint64_t variance_kib2, inferred_bytes;
    const struct pl_share *largest;
};

static uint32_t operator_of(const struct pl_model *model, uint32_t stack) {
    uint32_t frame = model->stacks[stack].frame;
    return model->frames[frame].flags & PL_FRAME_LABEL ? frame : 0;
}

static struct pl_site *total(const struct pl_books *books, const struct pl_share *shares,
                             bool by_operator) {
    const struct pl_model *model = books->model;
    struct pl_site *sites = NULL;
    PL_AUTO_ARRAY struct workings *workings = NULL;
    PL_AUTO_MAP struct pl_map index = {0};
    PL_EACH (share, shares) {
        uint32_t stack = share->stack < arrlenu(books->sites) ? share->stack : 0;
        uint32_t frame = by_operator ? operator_of(model, stack) : books->sites[stack];
        uint32_t position = pl_map_get(&index, frame);
        if (position >= arrlenu(sites)) {
            pl_map_put(&index, frame, position = (uint32_t)arrlen(sites));
            arrput(sites, ((struct pl_site){.frame = frame, .stack = stack}));
            arrput(workings, (struct workings){.largest = share});
        }
        struct pl_site *site = &sites[position];
        struct workings *working = &workings[position];
        site->bytes += share->bytes;
        site->resident_bytes += share->resident_bytes;
        site->cow_bytes += share->copied_bytes;
        site->doubtful_bytes += share->doubtful_bytes;
        site->count += share->count;
        working->variance_kib2 += share->variance_kib2;
        working->inferred_bytes += share->inferred_bytes;
        site->error_bytes = (uint64_t)(3 * sqrt((double)working->variance_kib2) * (double)PL_KIB);
        site->estimated = working->inferred_bytes > site->resident_bytes / 100;
        if (share->resident_bytes > working->largest->resident_bytes ||
            (share->resident_bytes == working->largest->resident_bytes &&
             share->bytes > working->largest->bytes)) {
            working->largest = share;
            site->stack = stack;
        }
        uint32_t pid = model->processes[model->accounts[share->account].process].pid;
        if (pid && (!arrlen(site->pids) || arrlast(site->pids) != pid)) arrput(site->pids, pid);
    }
    PL_EACH (site, sites) PL_SORT(site->pids, rising);
    PL_SORT(sites, largest_first);
    return sites;
}

struct pl_site *pl_sites_total(const struct pl_books *books, const struct pl_share *shares) {
    return total(books, shares, false);
}

struct pl_site *pl_operators_total(const struct pl_books *books, const struct pl_share *shares) {
    return total(books, shares, true);
}

struct pl_site pl_sites_sum(const struct pl_site *sites, size_t count) {
    struct pl_site sum = {0};
    for (size_t i = 0; i < count; i++) {
        sum.bytes += sites[i].bytes;
        sum.count += sites[i].count;
        sum.resident_bytes += sites[i].resident_bytes;
    }
    return sum;
}

void pl_sites_free(struct pl_site *sites) {
    PL_EACH (site, sites) arrfree(site->pids);
    arrfree(sites);
}

struct pl_breakdown pl_breakdown_make(const struct pl_books *books, const uint32_t *accounts,
                                      enum pl_moment moment, uint64_t bytes) {
    struct pl_breakdown breakdown = {0};
    PL_EACH (account, accounts) {
        pl_balance_account(books->model, *account, books->holdings[*account], moment,
                           &breakdown.shares, breakdown.remainders);
        breakdown.is_exact =
            books->model->devices[books->model->accounts[*account].device].is_exact;
        breakdown.bytes += pl_footprint_bytes(pl_ledger_footprint(books->model, *account, moment));
    }
    breakdown.remainders[PL_UNKNOWN] += pl_excess(bytes, breakdown.bytes);
    breakdown.bytes = pl_max(bytes, breakdown.bytes);
    breakdown.sites = pl_sites_total(books, breakdown.shares);
    return breakdown;
}

void pl_breakdown_deinit(struct pl_breakdown *breakdown) {
    pl_sites_free(breakdown->sites);
    arrfree(breakdown->shares);
}
