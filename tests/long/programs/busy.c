// Allocates and forks for about 0.3 s, and waits for the end of its input. Then it prints a sum of
// all that it wrote, and exits with 0.
#include <stdio.h>
#include <sys/wait.h>

#include "../../e2e/programs/fill.h"

int main(void) {
    enum { ROUNDS = 200, KEPT = 16 };
    char *blocks[KEPT] = {0};
    size_t sum = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t bytes = 4096 * (round + 1);
        free(blocks[round % KEPT]);
        char *block = blocks[round % KEPT] = fill(malloc(bytes), bytes);
        sum += (size_t)block[round] * bytes;
        if (round % 20 == 0 && !fork()) _exit(!fill(malloc(MIB), MIB));
        if (round % 20 == 10) wait(NULL);
        usleep(1000);
    }
    await_end_of_input();
    printf("%zu\n", sum);
    fflush(stdout);
    for (size_t i = 0; i < KEPT; i++) free(blocks[i]);
}
