// A library that allocates before the agent's constructor has run, and uses the blocks at exit.
#include <stdio.h>

#include "fill.h"

static char *text, *zeros;

__attribute__((constructor)) static void allocate(void) {
    text = strdup("contents survive");
    zeros = calloc(1, 100);
}

__attribute__((destructor)) static void release(void) {
    text = realloc(text, 4 * MIB);
    printf("%s %d\n", text, zeros[99]);
    free(text);
    free(zeros);
}
