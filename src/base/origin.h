// Tells, from a path alone, the user's own code from the system's, the standard library and
// installed packages.
#pragma once

#include <stdbool.h>

bool pl_path_is_installed(const char *path);
// For a path in another tool's file. It may come from Windows, or have lost its sys.path entry.
bool pl_foreign_path_is_installed(const char *path);
