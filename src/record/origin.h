// Tells the user's own code from the system's, the standard library and installed packages.
#pragma once

#include <stdbool.h>

// For a source file, a program or a library.
bool pl_origin_is_installed(const char *path);
