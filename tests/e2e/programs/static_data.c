// A worker that is slow to survey, as one that has loaded a large framework is.
#include <sys/mman.h>
#include <sys/syscall.h>

#include "fill.h"

static char table[32 * MIB];

int main(void) {
    // By system call, since the loader's mappings are not blocks either.
    for (int i = 0; i < 4000; i++)
        if (syscall(SYS_mmap, NULL, 4096L, i % 2 ? PROT_READ : PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L) == -1)
            return 1;
    usleep(100000);
    fill(table, sizeof table);
    await_end_of_input();
}
