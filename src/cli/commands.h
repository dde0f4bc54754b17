// The commands. Each gets the arguments from its own name on.
#pragma once

#include <getopt.h>

#include "base/error.h"

enum { PL_GO_ON = -1, PL_EXIT_USAGE = 2 };

int pl_command_run(int argc, char **argv);
int pl_command_report(int argc, char **argv);
int pl_command_steps(int argc, char **argv);

struct pl_syntax {
    const char *usage;
    const struct option *options;
    // Returns what the option should have been given, or NULL if it was.
    const char *(*take_option)(void *request, int option, const char *value);
};

// For a command that takes inputs, which then start at `optind`. Returns PL_GO_ON or a status.
int pl_command_parse(int argc, char **argv, struct pl_syntax syntax, void *request);
// The status for an error or NULL. An error without a message has been reported already.
int pl_command_end(struct pl_error *error);

// Each reports the error and returns PL_EXIT_USAGE. The second is for what getopt_long rejected.
int pl_command_fail(struct pl_error *error);
int pl_command_bad_option(int result, char **argv);
