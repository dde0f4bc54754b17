// Holds 32 MiB, and then takes memory until it is killed.
#include <stdio.h>

#include "../../e2e/programs/fill.h"

int main(void) {
    printf("%d\n", getpid());
    fflush(stdout);
    fill(malloc(32 * MIB), 32 * MIB);        // @hold
    for (;;) fill(malloc(4 * MIB), 4 * MIB); // @devour
}
