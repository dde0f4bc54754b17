// Short names for people: of places, signals and outcomes. Each result is to be freed.
#pragma once

#include "model/model.h"

// "train.py:12", "torch/nn/linear.py:125", "gemm (libblas.so.3)" or "libfoo.so+0x1a2b".
char *pl_label_place(const struct pl_model *model, uint32_t frame);
// The end of a path, as much as it takes to recognise the file. Not to be freed.
const char *pl_label_path(const struct pl_model *model, uint32_t file);
// "exited with status 3", "was killed by SIGSEGV"; NULL if it is not known.
char *pl_label_outcome(struct pl_outcome outcome);
char *pl_label_signal(uint32_t number);
// What led up to a process's end, such as "It raised MemoryError at train.py:12."; NULL if nothing
// is known to have.
char *pl_label_cause(const struct pl_model *model, const struct pl_process *process);
// When it raised its exception, or else ended; the run's length if it has done neither.
int64_t pl_process_failed_ns(const struct pl_model *model, const struct pl_process *process);
