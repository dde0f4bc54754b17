// Who held the memory at one moment, by line.
#pragma once

#include "analyze/balance.h"

struct pl_site {
    uint32_t frame;
    uint32_t stack; // Its largest.
    uint64_t bytes, resident_bytes, cow_bytes, count;
    uint64_t error_bytes; // Three standard deviations of the sampling.
    uint64_t doubtful_bytes;
    bool estimated;
    uint32_t *pids; // Rising.
};

struct pl_breakdown {
    uint64_t bytes;        // The sites' resident bytes plus the remainders.
    struct pl_site *sites; // Largest first.
    uint64_t remainders[PL_REMAINDER_COUNT];
    struct pl_share *shares; // The same by stack and process.
    bool is_exact;           // Of an exact device, where requested bytes are resident.
};

// A model's holdings, grouped for look-up.
struct pl_books {
    const struct pl_model *model;
    const uint32_t *sites; // From pl_sites_find, on this model or a later state of it.
    uint32_t **holdings;   // By account.
    uint32_t **accounts;   // By device, without stills.
};

struct pl_books pl_books_open(const struct pl_model *model, const uint32_t *sites);
void pl_books_close(struct pl_books *books);

// The accounts on a device, of one process or, with 0, of all; an stb_ds array.
uint32_t *pl_books_accounts(const struct pl_books *books, uint32_t device, uint32_t process);

// Of the accounts in an stb_ds array. If they come to less than `bytes`, the rest is unknown.
struct pl_breakdown pl_breakdown_make(const struct pl_books *books, const uint32_t *accounts,
                                      enum pl_moment moment, uint64_t bytes);
void pl_breakdown_deinit(struct pl_breakdown *breakdown);

// Adds shares up by line. Largest first.
struct pl_site *pl_sites_total(const struct pl_books *books, const struct pl_share *shares);
// The same by the operator in which each stack ends.
struct pl_site *pl_operators_total(const struct pl_books *books, const struct pl_share *shares);
// Only the requested and resident bytes and the count are filled in.
struct pl_site pl_sites_sum(const struct pl_site *sites, size_t count);
void pl_sites_free(struct pl_site *sites);
