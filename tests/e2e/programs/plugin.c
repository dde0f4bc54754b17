// A library with one function, named by -DFUNCTION, that allocates and fills a block.
#include "fill.h"

void *FUNCTION(size_t bytes) {
    void *block = malloc(bytes); // @plugin
    return fill(block, bytes);
}
