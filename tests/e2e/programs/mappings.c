// Does to a mapping what its argument names, and waits for the end of its input.
#include <sys/mman.h>

#include "fill.h"

#define MAP(bytes) mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

static void unmap_middle(void) {
    char *start = MAP(300 * MIB); // @middle
    // Slowly, so that it has been measured part of the way when it is cut.
    for (size_t mib = 0; mib < 300; mib++, usleep(1000)) fill(start + mib * MIB, MIB);
    munmap(start + 100 * MIB, 100 * MIB);
    usleep(50000);
}

static void grow(void) {
    char *start = MAP(100 * MIB); // @before
    fill(start, 100 * MIB);
    start = mremap(start, 100 * MIB, 300 * MIB, MREMAP_MAYMOVE); // @grown
    fill(start, 300 * MIB);
    munmap(start, 300 * MIB);
}

static void reserve(void) {
    char *start = MAP(4096 * MIB); // @reserved
    fill(start, 10 * MIB);
}

static void replace(void) {
    char *start = MAP(100 * MIB); // @replaced
    fill(start, 100 * MIB);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    start = mmap(start, 40 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0); // @fixed
    fill(start, 40 * MIB);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    if (!strcmp(argv[1], "unmap_middle")) unmap_middle();
    if (!strcmp(argv[1], "grow")) grow();
    if (!strcmp(argv[1], "reserve")) reserve();
    if (!strcmp(argv[1], "replace")) replace();
    await_end_of_input();
}
