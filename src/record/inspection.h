// One round of slow measurements. It is planned and applied by the recorder's main thread, and
// carried out in between by a worker that touches nothing else.
#pragma once

#include "record/survey.h"
#include "ring/readings.h"

struct pl_probe {
    struct pl_range range;
    uint32_t block;
    uint64_t serial, skipped_bytes; // Before the range, and known to be resident.
    unsigned options;
    bool lists_runs; // For a view of shared memory.
    struct pl_page_count count;
    struct pl_range *runs;
};

struct pl_subject {
    uint64_t tracee;
    int pid;
    bool shares, is_eldest, wants_survey, wants_rollup, covers_all_doubt;
    uint64_t private_bytes, serial; // When the round was planned.
    struct pl_probe *probes;
    struct pl_range *known, agent;

    bool refused; // The kernel does not let us look, as opposed to the process having ended.
    bool measured, surveyed, rolled_up;
    struct pl_survey survey;
    struct pl_rollup rollup;
    uint64_t shared_bytes; // Mapped shared memory, from a survey.
};

enum pl_inspection_kind {
    PL_INSPECT_BLOCKS,
    PL_INSPECT_LAYOUT,
    PL_INSPECT_FAMILY,
    PL_INSPECTION_KINDS
};

struct pl_inspection {
    enum pl_inspection_kind kind;
    uint64_t clock; // The model's, when the round was planned.
    struct pl_subject *subjects;
};

void pl_inspection_run(void *inspection);
void pl_inspection_destroy(struct pl_inspection *inspection);
