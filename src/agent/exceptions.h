// The exception that a Python process dies of. The interpreter hands it to sys.excepthook, or a
// handler makes a SystemExit, so calls of those two built-in objects are seen on their way in. The
// objects stay the same, and nothing of the job's is run or allocated.
#pragma once

#include <link.h>

#include "cpython/layout.h"

void pl_exceptions_find_api(const struct link_map *interpreter,
                            const struct pl_python_layout *layout);
// Has the interpreter set that up once it has started. Not for a delicate thread.
void pl_exceptions_request(void);
