// Holds 64 MiB until its input ends.
#include <stdio.h>

#include "fill.h"

int main(void) {
    void *block = malloc(64 * MIB); // @hold
    fill(block, 64 * MIB);
    await_end_of_input();
    free(block);
    puts("held");
}
