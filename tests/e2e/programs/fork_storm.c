// Forks 500 children that allocate while 8 threads allocate, and prints each child's pid.
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>

#include "fill.h"

static void *churn(void *unused) {
    for (;; usleep(100))
        for (size_t bytes = 16; bytes <= MIB / 4; bytes *= 2) free(fill(malloc(bytes), 16));
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 8; i++) pthread_create(&thread, NULL, churn, NULL);
    for (int i = 0; i < 500; i++) {
        int status, pid = fork();
        if (!pid) {
            void *block = malloc(MIB); // @child
            fill(block, 16);
            _exit(0);
        }
        if (waitpid(pid, &status, 0) != pid || status) return 1;
        printf("%d\n", pid);
    }
}
