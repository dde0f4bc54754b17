// The life of each process: how it appears, starts other programs, and ends.
#pragma once

#include "record/job.h"
#include "ring/session.h"

struct pl_tracee *pl_tracee_find(const struct pl_job *job, int pid); // NULL if there is none.
struct pl_tracee *pl_tracee_by_id(const struct pl_job *job, uint64_t id);

// A process that is starting a program, and will greet if the agent gets into it.
void pl_tracee_expect(struct pl_job *job, int pid, int parent_pid, const char *command,
                      enum pl_program_kind kind);
// It has started another program by a raw system call, as Go programs do.
void pl_tracee_note_silent_exec(struct pl_job *job, struct pl_tracee *tracee);
// A process that turned up without the agent.
void pl_tracee_adopt(struct pl_job *job, int pid, struct pl_tracee *parent, bool forked_only);
void pl_tracee_note_fork(struct pl_job *job, struct pl_tracee *parent, uint64_t token);
struct pl_tracee *pl_tracee_greet(struct pl_job *job, int pid, const struct pl_greeting *greeting);

// Its own word that it is exiting. What its parent or the kernel says later overrules the status.
void pl_tracee_note_exit(struct pl_job *job, int pid, int wait_status);
// `highest_resident_bytes` is the kernel's high-water mark, or 0.
void pl_tracee_note_status(struct pl_job *job, int pid, int parent_pid, int wait_status,
                           uint64_t highest_resident_bytes);

enum pl_reading { PL_READING_NONE, PL_READING_TAKEN, PL_READING_FAILED, PL_READING_GONE };
enum pl_reading pl_tracee_read_level(struct pl_tracee *tracee, struct pl_level *level);
void pl_tracee_take_poll(struct pl_job *job, struct pl_tracee *tracee, struct pl_level level);
void pl_tracee_note_gone(struct pl_job *job, struct pl_tracee *tracee);

// Finds out how processes ended, and drops those that there is no more to learn about.
void pl_tracees_tidy(struct pl_job *job);
// Leaves the books as they are, so that processes which outlive the job show what they held.
void pl_tracees_abandon(struct pl_job *job);
