// The commands. Each gets the arguments from its own name on.
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "model/selection.h"

enum { PL_GO_ON = -1, PL_EXIT_USAGE = 2 };

int pl_command_run(int argc, char **argv);
int pl_command_attend(int argc, char **argv);
int pl_command_report(int argc, char **argv);
int pl_command_steps(int argc, char **argv);
int pl_command_diff(int argc, char **argv);
int pl_command_check(int argc, char **argv);
int pl_command_top(int argc, char **argv);
int pl_command_export(int argc, char **argv);

// The options that say what counts as the user's code.
#define PL_SELECTION_OPTIONS                                                                       \
    {"include", required_argument, NULL, 'i'}, { "exclude", required_argument, NULL, 'x' }
#define PL_SELECTION_USAGE                                                                         \
    "      --include PATTERN      Count the files that match as your own code; may be repeated\n"  \
    "      --exclude PATTERN      Charge the files that match to their callers; may be repeated\n"
// Returns what the option should have been given, or NULL if it was.
const char *pl_command_take_selection(struct pl_selection *selection, int option,
                                      const char *value);

#define PL_RUN_THEN_REPORT "run the job first, then: peakline report train.peak -o train.html"

// The status for an error or NULL. An error without a message has been reported already.
int pl_command_end(struct pl_error *error);

// Each reports the error and returns PL_EXIT_USAGE. The second is for what getopt_long rejected.
int pl_command_fail(struct pl_error *error);
int pl_command_bad_option(int result, char **argv);
