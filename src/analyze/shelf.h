// Of many runs, most are not kept in memory. Such a run's report is a stub that says only whose it
// is, and the whole one is lent when it is needed.
#pragma once

#include "analyze/report.h"

struct pl_loan {
    const struct pl_report *report; // The one that was asked for, if that is whole.
    struct pl_model *model;
    struct pl_report own;
};

struct pl_shelf {
    void *context;
    // Fills a zeroed loan. After an error, its report is the stub.
    struct pl_error *(*lend)(void *context, const struct pl_report *run, struct pl_loan *loan);
};

static inline struct pl_error *pl_shelf_lend(struct pl_shelf shelf, const struct pl_report *run,
                                             struct pl_loan *loan) {
    return shelf.lend(shelf.context, run, loan);
}

static inline void pl_loan_return(struct pl_loan *loan) {
    if (!loan->model) return;
    pl_report_deinit(&loan->own);
    pl_model_destroy(loan->model);
}
