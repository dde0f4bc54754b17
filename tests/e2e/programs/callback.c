// A library that calls back into Python, and one function for the callback to allocate with.
#include "fill.h"

void *inner(size_t bytes) {
    void *block = malloc(bytes); // @inner
    return fill(block, bytes);
}

int outer(int (*callback)(void)) {
    return callback() + 1; // @outer
}
