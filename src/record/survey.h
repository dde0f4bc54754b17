// Names the memory of a process that is in no block, from the layout of its address space.
#pragma once

#include "record/pages.h"

struct pl_survey {
    uint64_t static_bytes; // Written pages of programs and libraries.
    uint64_t stack_bytes;
    uint64_t foreign_bytes; // Mapped behind the hooks' back, as Go's heap is.
    uint64_t agent_bytes;
    bool has_ring;
};

// `known` is an stb_ds array of the ranges to leave out, and gets sorted. With `exclusive_only`,
// pages shared with a relative are left out too.
bool pl_survey_take(int pid, struct pl_pagemap *pages, struct pl_range *known,
                    struct pl_range agent, bool exclusive_only, struct pl_survey *survey);
