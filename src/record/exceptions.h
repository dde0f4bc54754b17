// The Python exception that a process dies of.
#pragma once

#include "record/job.h"

// The process's end is marked now, before the interpreter frees what it held.
void pl_exception_take(struct pl_job *job, const struct pl_tracee *tracee,
                       const struct pl_exception_record *record);
// For a process that turns out to have got over it.
void pl_exception_forget(struct pl_job *job, uint32_t process);
// Marks the end of the process's account, unless an exception has.
void pl_exception_mark_end(struct pl_job *job, const struct pl_tracee *tracee);
