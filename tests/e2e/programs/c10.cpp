// Stands in for PyTorch's libc10. With -DOWN_POOL it never calls the C library's allocator.
#include <sys/mman.h>

#include "fill.h"

namespace c10 {
#ifdef OWN_POOL
void *alloc_cpu(size_t bytes) {
    static char *next = static_cast<char *>(
        mmap(nullptr, 512 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    next += bytes;
    return next - bytes;
}

void free_cpu(void *) {}
#else
void *alloc_cpu(size_t bytes) {
    void *block;
    return posix_memalign(&block, 64, bytes) ? nullptr : block;
}

void free_cpu(void *block) { free(block); }
#endif
} // namespace c10
