// Forks as many children as it is told, one at a time, and prints each one's pid. Child 600 is the
// largest, child 700 fails, and the job's peak comes after both.
#include <stdio.h>
#include <sys/wait.h>

#include "fill.h"

int main(int argc, char **argv) {
    for (long i = 0; argc > 1 && i < strtol(argv[1], NULL, 10); i++) {
        int pid = fork();
        if (!pid) {
            size_t bytes = i == 600 ? 16 * MIB : MIB;
            void *block = malloc(bytes); // @child
            fill(block, i == 600 ? bytes : 16);
            _exit(i == 700);
        }
        if (waitpid(pid, NULL, 0) != pid) return 1;
        printf("%d\n", pid);
        if (i == 800) free(fill(malloc(32 * MIB), 32 * MIB));
    }
}
