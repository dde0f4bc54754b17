// The Python exception that a process dies of.
#pragma once

#include "record/job.h"

// The process's end is marked now, before the interpreter frees what it held.
void pl_exception_take(struct pl_job *job, struct pl_tracee *tracee,
                       const struct pl_exception_record *record);
// Its status may show that it got over the exception.
void pl_exception_note_exit(struct pl_job *job, struct pl_tracee *tracee, int wait_status);
// Marks the end of the process's account, unless an exception has.
void pl_exception_mark_end(struct pl_job *job, const struct pl_tracee *tracee);
