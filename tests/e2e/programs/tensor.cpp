// Stands in for libtorch, which calls libc10.
#include "fill.h"

namespace c10 {
void *alloc_cpu(size_t bytes);
void free_cpu(void *block);
} // namespace c10

extern "C" void *tensor_create(size_t bytes) { return fill(c10::alloc_cpu(bytes), bytes); }
extern "C" void tensor_destroy(void *tensor) { c10::free_cpu(tensor); }
