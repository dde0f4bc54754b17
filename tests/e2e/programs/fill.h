// What the test programs share.
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

// Makes the block resident, in a way that the compiler cannot remove.
static inline void *fill(void *block, size_t bytes) {
    if (!block) abort();
    memset(block, 1, bytes);
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static inline void await_end_of_input(void) {
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
}
