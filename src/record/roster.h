// Which processes the model lists. A job may start millions, so ended ones that tell little give up
// their lines, and later their rows, to those that come after.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pl_job;

struct pl_roster_queue {
    uint32_t *rows;
    size_t first;
};

// Zeroed means empty.
struct pl_roster {
    struct pl_roster_entry *entries; // By row.
    struct pl_roster_queue failed, recent;
    struct pl_roster_size *largest;
    uint32_t *spare_rows;
    uint32_t ended_count, common_account;
};

void pl_roster_deinit(struct pl_roster *roster);

// A row of the processes, with an account on the host.
uint32_t pl_roster_add(struct pl_job *job, int pid, int parent_pid);
uint32_t pl_roster_account(const struct pl_job *job, uint32_t process);
void pl_roster_set_command(struct pl_job *job, uint32_t process, const char *command);
// Another table names the process, so its row is never given away.
void pl_roster_keep(struct pl_job *job, uint32_t process);
// It has ended, and there is no more to learn about it.
void pl_roster_retire(struct pl_job *job, uint32_t process);

// For the totals of processes that have no books of their own.
uint32_t pl_roster_common_account(struct pl_job *job);
