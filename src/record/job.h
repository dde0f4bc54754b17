// What the recorder knows about the running job. Times are nanoseconds since the job started.
#pragma once

#include "capture/writer.h"
#include "model/ledger.h"
#include "model/sizes.h"
#include "record/block.h"
#include "record/budget.h"
#include "record/gpus.h"
#include "record/inspection.h"
#include "record/limits.h"
#include "record/membership.h"
#include "record/names.h"
#include "record/roster.h"
#include "record/shared_files.h"
#include "record/usage.h"
#include "ring/program.h"
#include "ring/session.h"

// The live blocks and mappings of one process.
struct pl_space {
    struct pl_block *blocks; // Slots; an index stays valid while its block lives.
    uint32_t *spare_slots, *young_slots;
    struct pl_map heap; // Address to slot.
    struct pl_mapping
        *mappings; // In falling order of address, which is how the kernel hands them out.
    struct pl_block released[8]; // The latest to go, for a realloc or mremap to refer back to.
    size_t release_count;
    uint64_t padding_bytes;
};

// Processes that share pages since a fork. The eldest is charged for all that it maps.
struct pl_family {
    struct pl_tracee **members; // Eldest first.
    uint64_t last_fork_serial;  // Younger blocks belong to one member alone.
    int64_t changed_ns;
};

enum pl_stage {
    PL_UNBORN, // Its fork was announced; it has not greeted yet.
    PL_RUNNING,
    PL_DYING, // Gone without a word. Its memory stays on the books for a moment, for its status.
    PL_ENDED, // Off the books, and waiting only for its status.
};

// One process, between one exec and the next.
struct pl_tracee {
    uint64_t id, fork_token;
    int pid, forked_by;
    int own_pid; // As it sees itself, which differs inside a PID namespace.
    int proc_id; // The pid; or a live thread's id, once the main thread has exited.
    uint32_t process, account;
    enum pl_stage stage;
    int64_t stage_ns; // When it entered that stage.
    bool followed, status_known;
    int statm_fd, pidfd;

    struct {
        bool pending;
        int64_t time_ns;
        char command[PL_COMMAND_BYTES];
        enum pl_program_kind kind;
    } exec;
    struct {
        uint64_t exit_code, peak_bytes; // What the handler asked for, or 0; its peak until then.
        bool has_exited;
    } exception;

    struct pl_level level;
    uint64_t level_serial; // The job's, when that was read.
    uint64_t highest_resident_bytes;
    int64_t polled_ns;             // When the recorder last read its level; 0 if never.
    uint64_t cgroup_checked_bytes; // Its level when its cgroup was last looked up.
    uint64_t ring_bytes;           // Resident.
    uint64_t
        shared_bytes; // Shared memory among its mapped pages, its ring included, when last read.
    int64_t releasing_since_ns; // While not 0, the kernel's figure lags behind the blocks.
    uint64_t releasing_bytes;
    struct pl_space space;
    struct pl_gpu_space *gpu; // NULL until it uses the CUDA driver.

    struct pl_family *family;
    uint64_t discount_bytes; // Of its anonymous pages, those charged to a relative.
    struct pl_handover {     // Shared pages that change hands if the giver's level now falls.
        uint64_t giver, bytes;
    } handover;
    uint64_t let_go_bytes; // Inherited pages that it may just have unmapped.
    uint64_t page_faults;
    struct {
        uint64_t page_faults, placed_bytes, anonymous_bytes;
    } at_family_scan;

    struct pl_range agent;
    struct pl_survey survey;
    struct pl_budget survey_budget;
    bool surveyed, uninspectable;
    uint64_t loose_bytes, surveyed_loose_bytes;
    uint64_t fair_file_bytes, surveyed_file_bytes, scanned_file_bytes;
    uint64_t known_per_million;
};

struct pl_job {
    struct pl_model *model;
    struct pl_capture_writer *writer;
    struct pl_budget moments_budget; // For saving the state at checkpoints.
    int64_t next_moment_ns;
    uint32_t device;
    int64_t start_ns; // CLOCK_MONOTONIC.
    int64_t now_ns;   // The time of the event in hand.
    struct pl_tracee **tracees;
    struct pl_map process_by_pid, refusal_index;
    struct pl_roster roster;
    struct pl_names names;
    struct pl_limits limits;
    struct pl_shared_files shared;
    struct pl_usage_books usage;
    struct pl_gpus gpus;
    struct pl_sizes sizes;
    struct pl_map pool_index;
    uint64_t pools_peak_bytes;
    uint64_t reused_bytes; // Of what an attended root held before, the most that new blocks took.
    uint64_t serial;
    uint64_t recorder_bytes;
    uint64_t guessed_at_peak_bytes; // In blocks that no inspection has looked at since.
    enum pl_launcher launcher;      // The innermost so far.
    bool is_resizing; // The event in hand frees a block that is about to come back at another size.
    bool is_attended; // The root was running before the recording, and goes on after it.
    bool orphaned;    // The launcher was killed, so nobody will report how the root ended.
};

// Finds or adds the row of the refusals. In events.c.
uint32_t pl_job_refusal(struct pl_job *job, uint32_t account, uint32_t stack);

// Resident bytes of the process that are in blocks, going by measurements alone.
static inline uint64_t pl_tracee_placed_bytes(const struct pl_job *job,
                                              const struct pl_tracee *tracee) {
    const struct pl_tally *sum = &job->model->accounts[tracee->account].sum;
    return sum->exact_resident + sum->sampled_resident;
}

// The block that a probe was planned for; NULL if it has gone or changed since.
static inline struct pl_block *pl_probe_block(const struct pl_tracee *tracee,
                                              const struct pl_probe *probe) {
    struct pl_block *block =
        probe->block < arrlenu(tracee->space.blocks) ? &tracee->space.blocks[probe->block] : NULL;
    bool same = block && block->serial == probe->serial && block->kind != PL_BLOCK_POOL &&
                block->address + probe->skipped_bytes == probe->range.start &&
                block->address + block->bytes == probe->range.end;
    return same ? block : NULL;
}
