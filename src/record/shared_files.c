#include "record/shared_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "model/tracks.h"
#include "record/job.h"
#include "record/procfs.h"
#include "record/tracees.h"

#define CHANGING_NS PL_SECOND
#define REMEMBERED_NS (2 * PL_SECOND) // A lost file may be on its way through a socket.
enum { QUIET_CHECKS_PER_POLL = 16, CHECKS_WHILE_NEW = 2, RECENT_CHECKS_PER_POLL = 128 };

enum reach {
    SPARE,
    REACHABLE,   // By its path or its descriptor.
    MAPPED_ONLY, // As far as we know.
    LOST,        // Not counted; but a duplicate of its descriptor may still be open somewhere.
    GONE,        // Searched for in vain.
};

struct pl_shared_file {
    struct pl_shared_identity identity;
    enum reach reach;
    char *path;
    int pid, fd;
    uint32_t account, stack, views, unchanged_checks;
    uint64_t bytes, resident_bytes, counted_bytes;
    struct pl_tally charged;
    uint64_t *touched; // One bit a page.
    uint64_t touched_bytes;
    int64_t changed_ns;
};

void pl_shared_init(struct pl_shared_files *shared) {
    *shared = (struct pl_shared_files){.search_budget = {500, 10 * PL_MS, 0}};
}

void pl_shared_deinit(struct pl_shared_files *shared) {
    PL_EACH (file, shared->files) {
        free(file->path);
        arrfree(file->touched);
    }
    arrfree(shared->files);
    arrfree(shared->spare_slots);
    pl_map_deinit(&shared->index);
}

static uint64_t key_of(struct pl_shared_identity identity) {
    return pl_mix(pl_mix(0, identity.device), identity.inode);
}

static void charge(struct pl_job *job, struct pl_shared_file *file) {
    struct pl_tally tally = {0};
    if (file->reach == REACHABLE || file->reach == MAPPED_ONLY)
        tally = (struct pl_tally){
            .bytes = file->bytes, .count = 1, .shared_resident = file->resident_bytes};
    if (!memcmp(&tally, &file->charged, sizeof tally)) return;
    struct pl_model *model = job->model;
    uint32_t holding = pl_ledger_holding(model, file->account, file->stack);
    pl_ledger_change(model, holding, &file->charged, &tally);
    pl_tracks_change(
        model, holding,
        (struct pl_held_change){
            job->now_ns, (int64_t)(tally.shared_resident - file->charged.shared_resident),
            .is_old = file->charged.shared_resident && tally.bytes <= file->charged.bytes});
    if (file->bytes > file->counted_bytes) {
        pl_ledger_count_allocation(model, holding, file->bytes - file->counted_bytes,
                                   !file->counted_bytes);
        file->counted_bytes = file->bytes;
    }
    struct pl_footprint footprint = model->accounts[file->account].footprint[PL_NOW];
    footprint.shared_bytes += tally.shared_resident - file->charged.shared_resident;
    pl_ledger_set_footprint(model, file->account, footprint);
    file->charged = tally;
    file->changed_ns = job->now_ns;
}

static uint32_t add_file(struct pl_job *job, const struct pl_tracee *creator,
                         struct pl_shared_identity identity, uint32_t stack) {
    struct pl_shared_files *shared = &job->shared;
    struct pl_shared_file file = {.identity = identity,
                                  .reach = REACHABLE,
                                  .fd = -1,
                                  .account = creator->account,
                                  .stack = stack,
                                  .changed_ns = job->now_ns};
    uint32_t slot =
        arrlen(shared->spare_slots) ? arrpop(shared->spare_slots) : (uint32_t)arrlen(shared->files);
    PL_EXTEND(shared->files, (size_t)slot + 1);
    shared->files[slot] = file;
    pl_map_put(&shared->index, key_of(identity), slot);
    return slot;
}

static void forget(struct pl_shared_files *shared, struct pl_shared_file *file) {
    arrput(shared->spare_slots, pl_map_take(&shared->index, key_of(file->identity)));
    free(file->path);
    arrfree(file->touched);
    *file = (struct pl_shared_file){.reach = SPARE};
}

void pl_shared_hand_over(struct pl_job *job, uint32_t account, uint32_t heir) {
    PL_EACH (file, job->shared.files) {
        if (file->account == account) file->account = heir;
    }
}

// Never waits for a file server: the descriptor may be anything.
static bool look_at(const char *path, struct pl_shared_identity *identity, struct statx *status) {
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_SIZE | STATX_BLOCKS, status))
        return false;
    *identity = (struct pl_shared_identity){makedev(status->stx_dev_major, status->stx_dev_minor),
                                            status->stx_ino};
    return true;
}

static bool measure_at(struct pl_shared_file *file, const char *path) {
    struct pl_shared_identity found;
    struct statx status;
    if (!look_at(path, &found, &status) || key_of(found) != key_of(file->identity)) return false;
    file->bytes = status.stx_size;
    file->resident_bytes = status.stx_blocks * 512;
    return true;
}

static char *descriptor_path(int pid, int fd) { return pl_format("/proc/%d/fd/%d", pid, fd); }

static void note_hidden(struct pl_job *job) {
    pl_model_notice(job->model, "some shared memory could not be measured, because the kernel "
                                "hides its process's /proc files, so the peak may be too low");
}

// The kernel also refuses a look at the descriptors of a process that is ending.
static bool is_alive(const struct pl_job *job, int pid) {
    const struct pl_tracee *tracee = pl_tracee_find(job, pid);
    struct pl_level level;
    return tracee && pl_proc_level(tracee->statm_fd, &level);
}

static bool measure(struct pl_job *job, struct pl_shared_file *file) {
    if (file->path && measure_at(file, file->path)) return true;
    PL_AUTO_FREE char *path = file->fd < 0 ? NULL : descriptor_path(file->pid, file->fd);
    errno = 0;
    if (path && measure_at(file, path)) return true;
    if (errno == EACCES && is_alive(job, file->pid)) note_hidden(job);
    file->fd = -1;
    return false;
}

static void check(struct pl_job *job, struct pl_shared_file *file) {
    bool is_file = file->identity.device < PL_DEVICE_SYSTEM_V;
    if (measure(job, file)) file->reach = REACHABLE;
    else if (file->views) file->reach = MAPPED_ONLY;
    else file->reach = is_file ? LOST : GONE;
    charge(job, file);
}

void pl_shared_note_created(struct pl_job *job, const struct pl_tracee *creator,
                            const struct pl_shared_file_record *record, const char *path) {
    uint32_t slot = pl_map_get(&job->shared.index, key_of(record->file));
    if (slot == PL_ABSENT)
        slot = add_file(job, creator, record->file, pl_names_stack(&job->names, record->stack));
    struct pl_shared_file *file = &job->shared.files[slot];
    if (!file->path && *path) file->path = pl_format("%s", path);
    file->pid = creator->pid;
    file->fd = (int)record->fd;
    file->unchanged_checks = 0;
    file->reach = REACHABLE;
    file->changed_ns = job->now_ns;
}

static void move(struct pl_job *job, struct pl_shared_file *file, const char *new_start,
                 const char *rest) {
    PL_AUTO_FREE char *old = file->path;
    file->path = pl_format("%s%s", new_start, rest);
    check(job, file);
}

void pl_shared_note_renamed(struct pl_job *job, const struct pl_rename_record *record) {
    size_t length = record->old_length;
    if (length > strlen(record->paths)) return;
    uint32_t slot = pl_map_get(&job->shared.index, key_of(record->file));
    if (slot != PL_ABSENT) move(job, &job->shared.files[slot], record->paths + length, "");
    if (!record->is_folder) return;
    PL_EACH (file, job->shared.files) {
        if (file->path && !strncmp(file->path, record->paths, length) && file->path[length] == '/')
            move(job, file, record->paths + length, file->path + length);
    }
}

uint32_t pl_shared_find_mapped(struct pl_job *job, const struct pl_tracee *tracee,
                               const struct pl_map_record *record, uint32_t stack) {
    uint32_t slot = pl_map_get(&job->shared.index, key_of(record->file));
    if (slot == PL_ABSENT && record->file_links) return PL_ABSENT;
    if (slot == PL_ABSENT) slot = add_file(job, tracee, record->file, stack);
    struct pl_shared_file *file = &job->shared.files[slot];
    file->pid = tracee->pid;
    file->fd = record->fd;
    file->bytes = record->file_bytes;
    file->resident_bytes = record->fd < 0 ? file->touched_bytes : record->file_resident_bytes;
    file->reach = record->fd < 0 ? MAPPED_ONLY : REACHABLE;
    file->changed_ns = job->now_ns;
    if (tracee->uninspectable && pl_shared_needs_scan(job, slot)) note_hidden(job);
    charge(job, file);
    return slot;
}

bool pl_shared_is_known(const struct pl_job *job, uint32_t file) {
    return job->shared.files[file].reach != SPARE;
}

void pl_shared_add_view(struct pl_job *job, uint32_t slot) {
    struct pl_shared_file *file = &job->shared.files[slot];
    if (!file->views++ && file->reach != REACHABLE) check(job, file);
}

void pl_shared_remove_view(struct pl_job *job, uint32_t slot) {
    struct pl_shared_file *file = &job->shared.files[slot];
    if (!--file->views) check(job, file);
}

bool pl_shared_needs_scan(const struct pl_job *job, uint32_t slot) {
    const struct pl_shared_file *file = &job->shared.files[slot];
    return file->reach == MAPPED_ONLY && file->resident_bytes < file->bytes;
}

void pl_shared_note_unscannable(struct pl_job *job, const struct pl_tracee *tracee) {
    PL_EACH (block, tracee->space.blocks) {
        if (block->kind == PL_BLOCK_VIEW && pl_shared_needs_scan(job, block->file))
            note_hidden(job);
    }
}

void pl_shared_note_touched(struct pl_job *job, uint32_t slot, struct pl_range offsets) {
    struct pl_shared_file *file = &job->shared.files[slot];
    uint64_t page_bytes = (uint64_t)getpagesize();
    uint64_t end = pl_round_up(pl_min(offsets.end, file->bytes), page_bytes) / page_bytes;
    PL_EXTEND(file->touched, end / 64 + 1);
    for (uint64_t page = offsets.start / page_bytes; page < end; page++) {
        uint64_t *word = &file->touched[page / 64], bit = (uint64_t)1 << page % 64;
        file->touched_bytes += *word & bit ? 0 : page_bytes;
        *word |= bit;
    }
    file->resident_bytes = pl_max(file->resident_bytes, file->touched_bytes);
    charge(job, file);
}

// Batches queued between DataLoader workers are held by nothing but a duplicated descriptor.
static void search_descriptors(struct pl_job *job) {
    PL_EACH (tracee, job->tracees) {
        PL_AUTO_ARRAY int *fds =
            (*tracee)->stage == PL_RUNNING ? pl_proc_list((*tracee)->proc_id, "fd") : NULL;
        PL_EACH (fd, fds) {
            PL_AUTO_FREE char *path = descriptor_path((*tracee)->proc_id, *fd);
            struct pl_shared_identity identity;
            struct statx status;
            uint32_t slot = look_at(path, &identity, &status)
                                ? pl_map_get(&job->shared.index, key_of(identity))
                                : PL_ABSENT;
            struct pl_shared_file *file = slot == PL_ABSENT ? NULL : &job->shared.files[slot];
            if (!file || file->reach == REACHABLE) continue;
            file->pid = (*tracee)->proc_id;
            file->fd = *fd;
            check(job, file);
        }
    }
    PL_EACH (file, job->shared.files) {
        if (file->reach == LOST) file->reach = GONE;
    }
}

static void search_if_worthwhile(struct pl_job *job, uint64_t lost_bytes) {
    const struct pl_device *device = &job->model->devices[job->device];
    bool urgent = device->held_bytes + lost_bytes > device->peak.bytes + device->peak.bytes / 50;
    if (!pl_budget_allows(&job->shared.search_budget, job->now_ns, urgent)) return;
    int64_t start_ns = pl_thread_cpu_ns();
    search_descriptors(job);
    pl_budget_spend(&job->shared.search_budget, job->now_ns, pl_thread_cpu_ns() - start_ns);
}

// Only checks that find nothing new count against the quotas. So the cost follows the job's own
// work, and a folder of many files is seen to go as soon as one of them is.
void pl_shared_poll(struct pl_job *job) {
    struct pl_shared_files *shared = &job->shared;
    size_t count = arrlenu(shared->files), first = shared->next_to_check;
    size_t recent_quota = RECENT_CHECKS_PER_POLL, quiet_quota = QUIET_CHECKS_PER_POLL;
    uint64_t lost_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct pl_shared_file *file = &shared->files[(first + i) % count];
        int64_t changed_ns = file->changed_ns, quiet_ns = job->now_ns - changed_ns;
        if (file->reach == GONE && quiet_ns > REMEMBERED_NS) forget(shared, file);
        size_t *quota = quiet_ns < CHANGING_NS && recent_quota ? &recent_quota : &quiet_quota;
        bool is_new = file->unchanged_checks < CHECKS_WHILE_NEW;
        if (file->reach == REACHABLE && (is_new || *quota)) {
            check(job, file);
            bool unchanged = file->changed_ns == changed_ns && file->reach == REACHABLE;
            file->unchanged_checks = unchanged ? file->unchanged_checks + 1 : 0;
            if (unchanged && !is_new && !--*quota && quota == &quiet_quota)
                shared->next_to_check = (first + i + 1) % count;
        }
        // One that was lost while still empty may have been filled since.
        if (file->reach == LOST) lost_bytes += pl_max(pl_max(file->bytes, file->resident_bytes), 1);
    }
    if (lost_bytes) search_if_worthwhile(job, lost_bytes);
}
