#include "ring/variables.h"

#include <string.h>

#include "base/macros.h"

// record/membership.c says what each one means.
static const char *const names[] = {"RANK",
                                    "WORLD_SIZE",
                                    "MASTER_ADDR",
                                    "MASTER_PORT",
                                    "TORCHELASTIC_RUN_ID",
                                    "OMPI_COMM_WORLD_RANK",
                                    "OMPI_COMM_WORLD_SIZE",
                                    "PMIX_NAMESPACE",
                                    "PMIX_RANK",
                                    "PMI_RANK",
                                    "PMI_SIZE",
                                    "SLURM_JOB_ID",
                                    "SLURM_RESTART_COUNT",
                                    "SLURM_STEP_ID",
                                    "SLURM_PROCID",
                                    "SLURM_STEP_NUM_TASKS",
                                    "SLURMD_NODENAME",
                                    "RAY_JOB_ID"};
_Static_assert(PL_COUNT(names) == PL_VARIABLE_COUNT, "each name has a value");

// `entry` is a name, or NAME=VALUE. -1 for any other variable.
static int find(const char *entry) {
    size_t length = strcspn(entry, "=");
    for (int i = 0; i < PL_VARIABLE_COUNT; i++)
        if (!strncmp(names[i], entry, length) && !names[i][length]) return i;
    return -1;
}

bool pl_variables_set(struct pl_variables *variables, const char *name, const char *value,
                      bool replace) {
    int place = find(name);
    if (place < 0 || (!replace && *variables->values[place])) return false;
    strncpy(variables->values[place], value, PL_VALUE_BYTES - 1);
    return true;
}

bool pl_variables_read(struct pl_variables *variables, char *const *environment) {
    bool found = false;
    for (char *const *entry = environment; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals) found |= pl_variables_set(variables, *entry, equals + 1, true);
    }
    return found;
}

const char *pl_variables_get(const struct pl_variables *variables, const char *name) {
    int place = find(name);
    // A job may write anything into its ring.
    return place < 0 || variables->values[place][PL_VALUE_BYTES - 1] ? ""
                                                                     : variables->values[place];
}
