// Reads DWARF call frame information: how to get from a frame to its caller's at one address.
#pragma once

#include <stdint.h>

// The canonical frame address (CFA) is the caller's stack pointer.
enum pl_cfa_base {
    PL_CFA_UNKNOWN, // The stack ends here, or needs more than these rules.
    PL_CFA_STACK_POINTER,
    PL_CFA_FRAME_POINTER,
    PL_CFA_SAVED, // GCC's realigned frames: stored at an offset from the frame pointer.
};

struct pl_frame_rule {
    enum pl_cfa_base base;
    int64_t cfa_offset; // With an unknown base: from the stack pointer, or 0.
    int64_t return_offset, frame_pointer_offset; // From the CFA; 0 if not saved.
    uintptr_t function;                          // Where it starts; 0 if that is not known.
};

// `frame_index` is the module's .eh_frame_hdr.
struct pl_frame_rule pl_cfi_rule(const uint8_t *frame_index, uintptr_t address);
