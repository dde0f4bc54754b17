#include "cpython/layout.h"

#include "base/macros.h"

static const struct pl_python_layout layouts[] = {
#include "cpython/layouts.def"
};

const struct pl_python_layout *pl_python_layout_find(int major, int minor, bool free_threaded) {
    for (size_t i = 0; major == 3 && i < PL_COUNT(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}
