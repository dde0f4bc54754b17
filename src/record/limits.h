// The memory limit in force, and the kernel's evidence of out-of-memory kills.
#pragma once

#include "model/model.h"

struct pl_kill {
    int64_t time_ns;
    int pid; // 0 until a death claims it.
    uint64_t resident_bytes;
};

struct pl_limits {
    char *cgroup;       // The folder of the job's memory cgroup, or NULL.
    size_t root_length; // Of the part of that path where its ancestors end.
    bool is_given;      // The user named the folder.
    uint64_t ram_bytes, cgroup_bytes, address_limit_bytes;
    char *kill_counter; // The file that counts the kills.
    uint64_t kills;
    struct pl_kill *recent_kills;
};

// `cgroup` overrides the folder that /proc names; it may be NULL.
void pl_limits_init(struct pl_limits *limits, const char *cgroup);
void pl_limits_deinit(struct pl_limits *limits);

// Looks whether a process has moved to another cgroup, as under `systemd-run`. The root takes the
// job's limit with it.
void pl_limits_follow(struct pl_limits *limits, int pid, bool is_root, int64_t now_ns);

// Sets the device's limit to the lowest of the cgroup's and its ancestors', RLIMIT_AS and RAM.
void pl_limits_apply(struct pl_limits *limits, struct pl_model *model, uint32_t device);

void pl_limits_poll_kills(struct pl_limits *limits, int64_t now_ns);
// Whether the kernel counted a kill around the time of a death by SIGKILL. Each kill explains one:
// the largest, as the kernel chooses. `*loser` is the pid that had claimed it before, or 0.
bool pl_limits_claim_kill(struct pl_limits *limits, struct pl_kill death, int64_t now_ns,
                          int *loser);
