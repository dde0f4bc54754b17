#include "record/limits.h"

#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/procfs.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define KILL_TO_DEATH_NS (2 * PL_SECOND)

// Lines are "id:controllers:path". Where version 1 has the memory controller, version 2 has not.
static void find_cgroup(struct pl_limits *limits) {
    PL_AUTO_FREE char *text = pl_file_read("/proc/self/cgroup", PL_MIB, NULL);
    char *rest;
    for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers ? !strstr(controllers, "memory") : limits->cgroup != NULL))
            continue;
        free(limits->cgroup);
        limits->cgroup =
            pl_format(CGROUP_ROOT "%s%s%s", *controllers ? "/" : "", controllers, line);
        limits->root_length = strlen(limits->cgroup) - strlen(line);
    }
    // A container often has its own cgroup mounted as the root, under the host's name for it.
    if (limits->cgroup && access(limits->cgroup, F_OK)) limits->cgroup[limits->root_length] = 0;
}

static bool read_kills(const char *path, uint64_t *kills) {
    PL_AUTO_FREE char *text = pl_file_read(path, PL_MIB, NULL);
    return pl_keyed_number(text, "oom_kill ", kills);
}

void pl_limits_init(struct pl_limits *limits, const char *cgroup) {
    struct sysinfo system = {0};
    sysinfo(&system);
    *limits = (struct pl_limits){.ram_bytes = (uint64_t)system.totalram * system.mem_unit,
                                 .address_limit_bytes = UINT64_MAX};
    if (cgroup) limits->cgroup = realpath(cgroup, NULL);
    else find_cgroup(limits);
    static const char *const counters[] = {"memory.events", "memory.oom_control"};
    for (size_t i = 0; limits->cgroup && i < PL_COUNT(counters); i++) {
        limits->kill_counter = pl_format("%s/%s", limits->cgroup, counters[i]);
        if (read_kills(limits->kill_counter, &limits->kills)) return;
        free(limits->kill_counter);
    }
    limits->kill_counter = pl_format("/proc/vmstat");
    read_kills(limits->kill_counter, &limits->kills);
}

void pl_limits_deinit(struct pl_limits *limits) {
    free(limits->cgroup);
    free(limits->kill_counter);
    arrfree(limits->unclaimed_kills_ns);
}

static uint64_t cgroup_limit(const struct pl_limits *limits) {
    static const char *const files[] = {"memory.max", "memory.limit_in_bytes"};
    uint64_t lowest = UINT64_MAX;
    for (size_t length = limits->cgroup ? strlen(limits->cgroup) : 0;
         length && length >= limits->root_length; length--) {
        if (limits->cgroup[length] && limits->cgroup[length] != '/') continue;
        for (size_t i = 0; i < PL_COUNT(files); i++) {
            PL_AUTO_FREE char *path = pl_format("%.*s/%s", (int)length, limits->cgroup, files[i]);
            PL_AUTO_FREE char *text = pl_file_read(path, PL_KIB, NULL);
            uint64_t bytes = text ? strtoull(text, NULL, 10) : 0; // "max" reads as 0.
            if (bytes) lowest = pl_min(lowest, bytes);
        }
    }
    return lowest;
}

void pl_limits_apply(const struct pl_limits *limits, struct pl_model *model, uint32_t row) {
    // RLIMIT_AS binds each process, so it is no limit on a job that has outgrown it with several.
    bool binds_job = limits->address_limit_bytes >= model->devices[row].peak.bytes;
    const struct {
        const char *source;
        uint64_t bytes;
    } candidates[] = {{"RAM", limits->ram_bytes},
                      {"cgroup", cgroup_limit(limits)},
                      {"RLIMIT_AS", binds_job ? limits->address_limit_bytes : UINT64_MAX}},
      *lowest = candidates;
    for (size_t i = 1; i < PL_COUNT(candidates); i++)
        if (candidates[i].bytes < lowest->bytes) lowest = &candidates[i];
    struct pl_device *device = PL_MODEL_EDIT(model, PL_DEVICES, devices, row);
    device->limit_bytes = lowest->bytes;
    device->limit_source = pl_model_text(model, lowest->source);
}

void pl_limits_poll_kills(struct pl_limits *limits, int64_t now_ns) {
    uint64_t kills;
    if (!read_kills(limits->kill_counter, &kills)) return;
    for (uint64_t i = pl_min(pl_excess(kills, limits->kills), 1 << 16); i; i--)
        arrput(limits->unclaimed_kills_ns, now_ns);
    limits->kills = kills;
}

bool pl_limits_claim_kill(struct pl_limits *limits, int64_t died_ns, int64_t now_ns) {
    pl_limits_poll_kills(limits, now_ns);
    for (size_t i = 0; i < arrlenu(limits->unclaimed_kills_ns); i++) {
        if (limits->unclaimed_kills_ns[i] < died_ns - KILL_TO_DEATH_NS) continue;
        arrdel(limits->unclaimed_kills_ns, i);
        return true;
    }
    return false;
}
