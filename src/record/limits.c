#include "record/limits.h"

#include <errno.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/procfs.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define MACHINE_COUNTER "/proc/vmstat"
#define KILL_TO_DEATH_NS (2 * PL_SECOND)
enum { MOST_KILLS = 4096 };

// Lines are "id:controllers:path". Where version 1 has the memory controller, version 2 has not.
static char *find_cgroup(int pid, size_t *root_length) {
    PL_AUTO_FREE char *text = pl_proc_read(pid, "cgroup");
    char *folder = NULL, *rest;
    for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers ? !strstr(controllers, "memory") : folder != NULL)) continue;
        free(folder);
        folder = pl_format(CGROUP_ROOT "%s%s%s", *controllers ? "/" : "", controllers, line);
        *root_length = strlen(folder) - strlen(line);
    }
    // A container often has its own cgroup mounted as the root, under the host's name for it.
    if (folder && access(folder, F_OK)) folder[*root_length] = 0;
    return folder;
}

// The paths of both versions' files in the job's cgroup, and then in each ancestor.
static char **list_upward(const struct pl_limits *limits, const char *v2_name,
                          const char *v1_name) {
    char **paths = NULL;
    for (int length = limits->cgroup ? (int)strlen(limits->cgroup) : 0;
         length && length >= (int)limits->root_length; length--) {
        if (limits->cgroup[length] && limits->cgroup[length] != '/') continue;
        arrput(paths, pl_format("%.*s/%s", length, limits->cgroup, v2_name));
        arrput(paths, pl_format("%.*s/%s", length, limits->cgroup, v1_name));
    }
    return paths;
}

static bool read_kills(const char *path, uint64_t *kills) {
    PL_AUTO_FREE char *text = pl_file_read(path, PL_MIB, NULL);
    return pl_keyed_number(text, "oom_kill ", kills);
}

static bool watch_counter(struct pl_limits *limits, const char *path) {
    free(limits->kill_counter);
    limits->kill_counter = pl_format("%s", path);
    return read_kills(path, &limits->kills);
}

// A cgroup can be removed as soon as the job has ended, and its limit still stands. So it does
// if a file is there but cannot be read, and the result is then false.
static bool read_cgroup_limit(struct pl_limits *limits) {
    PL_AUTO_ARRAY char **paths = list_upward(limits, "memory.max", "memory.limit_in_bytes");
    uint64_t lowest = UINT64_MAX;
    bool is_whole = true;
    PL_EACH (path, paths) {
        PL_AUTO_FREE char *text = pl_file_read(*path, PL_KIB, NULL);
        is_whole &= text || errno == ENOENT || errno == ENODEV;
        uint64_t bytes = text ? strtoull(text, NULL, 10) : 0; // "max" reads as 0.
        if (bytes) lowest = pl_min(lowest, bytes);
        free(*path);
    }
    if (!is_whole) lowest = pl_min(lowest, limits->cgroup_bytes);
    if (limits->cgroup && !access(limits->cgroup, F_OK)) limits->cgroup_bytes = lowest;
    return is_whole;
}

void pl_limits_init(struct pl_limits *limits, const char *cgroup) {
    struct sysinfo system = {0};
    sysinfo(&system);
    *limits = (struct pl_limits){.is_given = cgroup,
                                 .ram_bytes = (uint64_t)system.totalram * system.mem_unit,
                                 .cgroup_bytes = UINT64_MAX,
                                 .address_limit_bytes = UINT64_MAX};
    limits->cgroup = cgroup ? realpath(cgroup, NULL) : find_cgroup(getpid(), &limits->root_length);
    // A cgroup without the memory controller is counted in the nearest ancestor that has it.
    PL_AUTO_ARRAY char **counters = list_upward(limits, "memory.events", "memory.oom_control");
    bool is_found = false;
    PL_EACH (path, counters) {
        is_found = is_found || watch_counter(limits, *path);
        free(*path);
    }
    if (!is_found) watch_counter(limits, MACHINE_COUNTER);
}

void pl_limits_deinit(struct pl_limits *limits) {
    free(limits->cgroup);
    free(limits->kill_counter);
    arrfree(limits->recent_kills);
}

void pl_limits_follow(struct pl_limits *limits, int pid, bool is_root, int64_t now_ns) {
    size_t root_length = 0;
    PL_AUTO_FREE char *cgroup =
        limits->cgroup && !limits->is_given ? find_cgroup(pid, &root_length) : NULL;
    // Version 1 shows a dying process at the root.
    if (!cgroup || strlen(cgroup) <= root_length + 1 || !strcmp(cgroup, limits->cgroup)) return;
    // The new cgroup's own counter may be removed before the death is known.
    pl_limits_poll_kills(limits, now_ns);
    watch_counter(limits, MACHINE_COUNTER);
    if (!is_root) return;
    free(limits->cgroup);
    limits->cgroup = pl_format("%s", cgroup);
    limits->root_length = root_length;
    read_cgroup_limit(limits);
}

void pl_limits_apply(struct pl_limits *limits, struct pl_model *model, uint32_t row) {
    if (!read_cgroup_limit(limits))
        pl_model_notice(
            model, "a cgroup's memory limit could not be read, so the real limit may be lower");
    // RLIMIT_AS binds each process, so it is no limit on a job that has outgrown it with several.
    bool binds_job = limits->address_limit_bytes >= model->devices[row].peak.bytes;
    const struct {
        const char *source;
        uint64_t bytes;
    } candidates[] = {{"RAM", limits->ram_bytes},
                      {"cgroup", limits->cgroup_bytes},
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
    for (uint64_t i = pl_min(pl_excess(kills, limits->kills), MOST_KILLS); i; i--)
        arrput(limits->recent_kills, (struct pl_kill){now_ns});
    if (arrlen(limits->recent_kills) > MOST_KILLS)
        arrdeln(limits->recent_kills, 0, arrlenu(limits->recent_kills) - MOST_KILLS);
    limits->kills = kills;
}

// A parent that loses a worker often kills the rest, and may reap them first.
bool pl_limits_claim_kill(struct pl_limits *limits, struct pl_kill death, int64_t now_ns,
                          int *loser) {
    pl_limits_poll_kills(limits, now_ns);
    struct pl_kill *weakest = NULL;
    PL_EACH (kill, limits->recent_kills) {
        if (kill->time_ns >= death.time_ns - KILL_TO_DEATH_NS &&
            (!weakest || (weakest->pid && kill->resident_bytes <= weakest->resident_bytes)))
            weakest = kill;
    }
    *loser = 0;
    if (!weakest || (weakest->pid && death.resident_bytes <= weakest->resident_bytes)) return false;
    *loser = weakest->pid;
    *weakest = (struct pl_kill){weakest->time_ns, death.pid, death.resident_bytes};
    return true;
}
