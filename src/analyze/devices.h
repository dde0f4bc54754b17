// Each device's peak, who held it, and how grave it is.
#pragma once

#include "analyze/report.h"
#include "base/text.h"

// Of one process or, with 0, of the whole job.
void pl_devices_add(struct pl_report *report, const struct pl_books *books, uint32_t process);
// What a still shows.
struct pl_view pl_view_of_still(const struct pl_report *report, const struct pl_books *books,
                                uint32_t account, int64_t time_ns);
void pl_view_deinit(struct pl_view *view);
bool pl_model_has_host(const struct pl_model *model);
// A limit that names no device is the host's, or every device's if the input has no host.
bool pl_device_is_default(const struct pl_model *model, uint32_t row, bool has_host);
enum pl_severity pl_device_severity(const struct pl_model *model,
                                    const struct pl_device_report *device);
struct pl_call *pl_call_tree_of_shares(const struct pl_model *model, const struct pl_share *shares);
// "cuda:0" of a job's "node7/cuda:0".
static inline const char *pl_device_own_name(const char *name) { return pl_path_name(name); }
