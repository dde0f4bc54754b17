// Asks in several ways for more than any address space holds. Exits with 0 if each fails properly.
#include <cerrno>
#include <new>
#include <sys/mman.h>

#include "fill.h"

constexpr size_t TOO_MUCH = size_t(1) << 60;
static void *volatile result, *volatile kept;

int main() {
    result = malloc(TOO_MUCH + 1); // @malloc
    if (result || errno != ENOMEM) return 1;
    result = calloc(TOO_MUCH / 2 + 1, 2); // @calloc
    if (result || errno != ENOMEM) return 2;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    result = mmap(nullptr, TOO_MUCH, PROT_READ | PROT_WRITE, flags, -1, 0); // @mmap
    if (result != MAP_FAILED || errno != ENOMEM) return 3;
    kept = malloc(32 * MIB); // @kept
    fill(kept, 32 * MIB);
    result = realloc(kept, TOO_MUCH + 3); // @realloc
    if (result || errno != ENOMEM) return 4;
    try {
        result = operator new(TOO_MUCH + 4); // @new
        return 5;
    } catch (const std::bad_alloc &) {
    }
    result = malloc(16 * MIB); // @after
    fill(result, 16 * MIB);
}
