// The lines to look at when a budget is exceeded. Each list is an stb_ds array, largest first.
#pragma once

#include "analyze/check.h"
#include "analyze/host_sums.h"

struct pl_culprit *pl_culprits_of_peak(const struct pl_report *report,
                                       const struct pl_device_report *device);
// By the most that each line held, whenever that was.
struct pl_culprit *pl_culprits_of_own_peaks(const struct pl_report *report,
                                            const struct pl_device_report *device);
struct pl_culprit *pl_culprits_of_leak(const struct pl_report *report,
                                       const struct pl_device_report *device);
struct pl_culprit *pl_culprits_of_time(const struct pl_report *report);
// What rose between the baseline and this run: on a device or, with NULL, in time.
struct pl_culprit *pl_culprits_of_change(const struct pl_diff *diff, const struct pl_report *report,
                                         const char *device);
// The runs, by what each held then.
struct pl_culprit *pl_culprits_of_host(const struct pl_host_sum *sum, int64_t time_ns);

// Keeps at most that many, and none with under a hundredth of the largest.
void pl_culprits_trim(struct pl_culprit *culprits, size_t most);
