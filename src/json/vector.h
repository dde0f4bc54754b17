// The loops that cross many bytes of JSON, once for each instruction set. They stop at a NUL, and
// may load 64 bytes from it.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

enum { PL_JSON_MOST_DEPTH = 1000 };

#define PL_EACH_BYTE(byte) (0x0101010101010101u * (uint8_t)(byte))

enum pl_skip_status { PL_SKIPPED, PL_SKIP_FAILED, PL_SKIP_TOO_DEEP };

struct pl_skip {
    const char *at; // Just past the container, or where it went wrong.
    enum pl_skip_status status;
};

struct pl_vector {
    const char *name;
    bool (*is_supported)(void);
    // The first quote, backslash, control character or byte that is not ASCII.
    const char *(*find_special)(const char *text);
    // From an opening bracket. Fails at a letter after a closing quote, the sign of a stray quote
    // that has turned strings inside out.
    struct pl_skip (*skip_container)(const char *text);
};

extern const struct pl_vector pl_vector_avx512, pl_vector_avx2, pl_vector_neon, pl_vector_portable;
// The one in use: the portable one until another is chosen.
extern const struct pl_vector *pl_vector;

// The fastest that this processor has, or the one that PEAKLINE_VECTOR names. False if that one
// cannot run here. Call it before starting threads.
bool pl_vector_choose(void);
