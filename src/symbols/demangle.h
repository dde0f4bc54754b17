// Linker names as people write them.
#pragma once

// The name without parameters, template arguments or the compiler's suffixes. To be freed.
char *pl_demangle(const char *name);
