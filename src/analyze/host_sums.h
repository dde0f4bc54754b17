// The RAM that the runs on each host held together, for a budget. They are added one at a time.
#pragma once

#include "analyze/job_parts.h"

// Files of different formats may show the same memory, so they are never added up.
struct pl_host_sum {
    const char *name;
    const char *doubt; // Of any of its runs, as from pl_report_doubt.
    int64_t first_ns;  // The addends' times count from here.
    struct pl_addend *addends;
    const char **runs; // Their names.
};

struct pl_host_sums {
    struct pl_host_sum *hosts;
    struct pl_map index;
    bool lacks_runs; // Some run does not give its host, its clock or its RAM.
};

// The texts must outlive the sums.
void pl_host_sums_add(struct pl_host_sums *sums, const struct pl_report *report, const char *host,
                      const char *run);
void pl_host_sums_deinit(struct pl_host_sums *sums);

struct pl_point pl_host_sum_peak(const struct pl_host_sum *sum);
uint64_t pl_host_sum_share(const struct pl_host_sum *sum, size_t run, int64_t time_ns);
