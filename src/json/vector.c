#include "json/vector.h"

#include <stdlib.h>
#include <string.h>

static const struct pl_vector *const fastest_first[] = {
#ifdef __x86_64__
    &pl_vector_avx512, &pl_vector_avx2,
#elif defined(__aarch64__)
    &pl_vector_neon,
#endif
    &pl_vector_portable};

const struct pl_vector *pl_vector = &pl_vector_portable;

bool pl_vector_choose(void) {
    const char *wanted = getenv("PEAKLINE_VECTOR");
    for (size_t i = 0; i < PL_COUNT(fastest_first); i++) {
        const struct pl_vector *vector = fastest_first[i];
        if ((wanted && *wanted && strcmp(wanted, vector->name) != 0) ||
            (vector->is_supported && !vector->is_supported()))
            continue;
        pl_vector = vector;
        return true;
    }
    return false;
}
