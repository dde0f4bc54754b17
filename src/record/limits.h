// The memory limit in force, and the kernel's evidence of out-of-memory kills.
#pragma once

#include "model/model.h"

struct pl_limits {
    char *cgroup;       // The folder of the job's memory cgroup, or NULL.
    size_t root_length; // Of the part of that path where its ancestors end.
    uint64_t ram_bytes, address_limit_bytes;
    char *kill_counter; // The file that counts the kills.
    uint64_t kills;
    int64_t *unclaimed_kills_ns;
};

// `cgroup` overrides the folder that /proc names; it may be NULL.
void pl_limits_init(struct pl_limits *limits, const char *cgroup);
void pl_limits_deinit(struct pl_limits *limits);

// Sets the device's limit to the lowest of the cgroup's and its ancestors', RLIMIT_AS and RAM.
void pl_limits_apply(const struct pl_limits *limits, struct pl_model *model, uint32_t device);

void pl_limits_poll_kills(struct pl_limits *limits, int64_t now_ns);
// Whether the kernel counted a kill around the time when a process died. Each kill explains one.
bool pl_limits_claim_kill(struct pl_limits *limits, int64_t died_ns, int64_t now_ns);
