// Holds 16 MiB from each way to allocate, and prints how many MiB of that glibc served.
#include <cstdint>
#include <cstdio>
#include <dlfcn.h>
#include <malloc.h>
#include <new>

#include "fill.h"

constexpr size_t BYTES = 16 * MIB, ALIGNMENT = 4096;

static void *use(void *block, size_t alignment = 16) {
    if (uintptr_t(block) % alignment || malloc_usable_size(block) < BYTES) abort();
    return fill(block, BYTES);
}

static size_t glibc_bytes() {
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    auto info = reinterpret_cast<decltype(&mallinfo2)>(dlsym(libc, "mallinfo2"))();
    return info.hblkhd + info.uordblks;
}

int main() {
    constexpr std::align_val_t aligned{ALIGNMENT};
    void *blocks[6];
    blocks[0] = use(malloc(BYTES));                              // @malloc
    blocks[1] = use(calloc(BYTES / 8, 8));                       // @calloc
    blocks[2] = use(realloc(fill(malloc(8), 8), BYTES));         // @realloc
    blocks[3] = use(aligned_alloc(ALIGNMENT, BYTES), ALIGNMENT); // @aligned_alloc
    blocks[4] = use(memalign(ALIGNMENT, BYTES), ALIGNMENT);      // @memalign
    if (posix_memalign(&blocks[5], ALIGNMENT, BYTES)) abort();   // @posix_memalign
    use(blocks[5], ALIGNMENT);
    void *single = use(operator new(BYTES));                   // @new
    void *array = use(operator new[](BYTES));                  // @new_array
    void *nothrow = use(operator new(BYTES, std::nothrow));    // @new_nothrow
    void *wide = use(operator new(BYTES, aligned), ALIGNMENT); // @new_aligned
    printf("%zu\n", glibc_bytes() / MIB);
    await_end_of_input();
    for (void *block : blocks) free(block);
    operator delete(single, BYTES);
    operator delete[](array);
    operator delete(nothrow);
    operator delete(wide, aligned);
}
