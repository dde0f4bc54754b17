// The commands. Each gets the arguments from its own name on.
#pragma once

#include <getopt.h>

#include "base/error.h"

enum { PL_EXIT_USAGE = 2 };

int pl_command_run(int argc, char **argv);
int pl_command_report(int argc, char **argv);

// Each reports the error and returns PL_EXIT_USAGE. The second is for what getopt_long rejected.
int pl_command_fail(struct pl_error *error);
int pl_command_bad_option(int result, char **argv);
