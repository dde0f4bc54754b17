// The files in RAM that the job created, and its anonymous shared memory. The recorder never opens
// one, since that would keep it alive. It follows each by name, by a descriptor in the job, or,
// when only mappings are left, by the pages that they have touched.
#pragma once

#include "base/map.h"
#include "record/budget.h"
#include "record/pages.h"
#include "ring/records.h"

struct pl_job;
struct pl_tracee;

struct pl_shared_files {
    struct pl_shared_file *files; // Slots.
    uint32_t *spare_slots;
    struct pl_map index;
    size_t next_to_check;
    struct pl_budget search_budget;
};

void pl_shared_init(struct pl_shared_files *shared);
void pl_shared_deinit(struct pl_shared_files *shared);

void pl_shared_note_created(struct pl_job *job, const struct pl_tracee *creator,
                            const struct pl_shared_file_record *record, const char *path);
void pl_shared_note_renamed(struct pl_job *job, const struct pl_rename_record *record);
// The file behind a new mapping; PL_ABSENT if it is not the job's.
uint32_t pl_shared_find_mapped(struct pl_job *job, const struct pl_tracee *tracee,
                               const struct pl_map_record *record, uint32_t stack);
bool pl_shared_is_known(const struct pl_job *job, uint32_t file);
void pl_shared_add_view(struct pl_job *job, uint32_t file);
void pl_shared_remove_view(struct pl_job *job, uint32_t file);

// True if the file may have pages that only its mappings can show.
bool pl_shared_needs_scan(const struct pl_job *job, uint32_t file);
// For a process whose pages cannot be looked at.
void pl_shared_note_unscannable(struct pl_job *job, const struct pl_tracee *tracee);
void pl_shared_note_touched(struct pl_job *job, uint32_t file, struct pl_range offsets);

// For an account that none of its files is charged to just now.
void pl_shared_hand_over(struct pl_job *job, uint32_t account, uint32_t heir);

void pl_shared_poll(struct pl_job *job);
