// Allocates in two threads. With an argument it also reads a block that it has freed.
#include <pthread.h>
#include <stdio.h>

#include "fill.h"

static void *work(void *unused) {
    (void)unused;
    return fill(malloc(16 * MIB), 16 * MIB);
}

int main(int count, char **arguments) {
    (void)arguments;
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL)) abort();
    void *own = work(NULL), *other;
    pthread_join(thread, &other);
    printf("%d\n", memcmp(own, other, 16 * MIB));
    free(other);
    free(own);
    // Small, so that it is not unmapped when it is freed.
    char *volatile freed = fill(malloc(8), 8);
    free(freed);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it is there for the sanitizer to find.
    return count > 1 ? *freed : 0;
}
