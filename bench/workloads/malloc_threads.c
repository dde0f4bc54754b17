// Two threads replace random blocks in their own pools and do little else: a hook's worst case.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 2, POOL_BLOCKS = 8192, REPLACEMENTS = 25000000, WRITTEN_BYTES = 16 };

static void *churn(void *seed) {
    uint64_t random = (uintptr_t)seed;
    char *pool[POOL_BLOCKS] = {0};
    for (int turn = 0; turn < REPLACEMENTS; turn++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        size_t most_bytes = turn % 64 ? 256 : 16384;
        char **block = &pool[(random >> 48) % POOL_BLOCKS];
        free(*block);
        *block = malloc(WRITTEN_BYTES + (random >> 24) % most_bytes);
        if (!*block) abort();
        memset(*block, turn, WRITTEN_BYTES);
    }
    for (size_t i = 0; i < POOL_BLOCKS; i++) free(pool[i]);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, churn, (void *)(i + 1))) return 1;
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return 0;
}
