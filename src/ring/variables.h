// The variables by which launchers tell a process its place in a job. No others leave the process.
// Nothing here allocates.
#pragma once

#include <stdbool.h>

enum { PL_VARIABLE_COUNT = 18, PL_VALUE_BYTES = 128 };

struct pl_variables {
    char values[PL_VARIABLE_COUNT][PL_VALUE_BYTES];
};

// Both return whether they met one of the variables.
bool pl_variables_read(struct pl_variables *variables, char *const *environment);
bool pl_variables_set(struct pl_variables *variables, const char *name, const char *value,
                      bool replace);
// Empty if it is not set.
const char *pl_variables_get(const struct pl_variables *variables, const char *name);
