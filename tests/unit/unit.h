// What every unit test needs: cmocka, seeded random numbers, and a stream to print into.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/memory.h"

// cmocka does not declare that a failed assertion ends the test, and the analyzer needs to know.
#ifdef __clang_analyzer__
#undef assert_int_equal
#undef assert_non_null
#define assert_non_null(pointer) ((pointer) ? (void)0 : abort())
#define assert_int_equal(a, b) ((uintmax_t)(a) == (uintmax_t)(b) ? (void)0 : abort())
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

// The same sequence on every run and machine, and independent of the hashes under test.
static inline uint64_t random_below(uint64_t *seed, uint64_t bound) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint64_t)((unsigned __int128)*seed * bound >> 64);
}

// Print to `stream`, then read the result with printed_text.
struct printed {
    FILE *stream;
    char *text;
    size_t length;
};

static inline void printed_deinit(struct printed *printed) {
    fclose(printed->stream);
    free(printed->text);
}

#define PRINTED(name)                                                                              \
    PL_CLEANUP(printed_deinit) struct printed name = {0};                                          \
    (name).stream = open_memstream(&(name).text, &(name).length)

static inline const char *printed_text(struct printed *printed) {
    fflush(printed->stream);
    return printed->text;
}
