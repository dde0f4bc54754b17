// What the commands that read inputs have in common: their options, and how they are parsed.
#pragma once

#include "analyze/instant.h"
#include "cli/analysis.h"
#include "cli/commands.h"

// A command's own request starts with this.
struct pl_request {
    const char *output;
    const void *format; // A row of the command's table; NULL unless the user implied one.
    uint64_t top;
    const char *moment; // What --at was given, if that is no time.
    struct pl_question question;
    struct pl_read_options reading;
};

// A table whose rows each start with a name.
struct pl_formats {
    const void *rows;
    size_t count, row_bytes;
};
#define PL_FORMATS(table) ((struct pl_formats){table, PL_COUNT(table), sizeof *(table)})

struct pl_syntax {
    const char *usage;
    const struct option *options;
    struct pl_formats formats;
    // Returns what the option should have been given, or NULL if it was.
    const char *(*take_option)(void *request, int option, const char *value);
    struct pl_error *(*answer)(void *request, char *const *paths, size_t count);
};

// Fills in the request from the arguments, answers it, and returns the exit status.
int pl_request_serve(int argc, char **argv, struct pl_syntax syntax, struct pl_request *request);
// Takes the options below, as a `take_option` does.
const char *pl_request_take(void *request, int option, const char *value);
// Lists, reads and analyses the inputs. Deinit the analysis in any case.
struct pl_error *pl_request_read(const struct pl_request *request, char *const *paths, size_t count,
                                 struct pl_analysis *analysis);

// Finds a moment in what was read from `path`, and checks that a second reading can stop there.
struct pl_error *pl_request_find_moment(const struct pl_analysis *analysis, const char *path,
                                        const char *name, struct pl_instant *instant);

// Parts "NAME=VALUE" and returns the value. Without a name, `name` is left empty.
const char *pl_option_split(const char *text, char *name, size_t room);

enum { PL_RANK_OPTION = 128, PL_HOST_OPTION };

// clang-format off
#define PL_LAST_OPTIONS {"help", no_argument, NULL, 'h'}, {0}
#define PL_OUTPUT_OPTIONS {"format", required_argument, NULL, 'f'}, \
    {"output", required_argument, NULL, 'o'}
#define PL_OUTPUT_USAGE "  -o, --output FILE          Write there instead of to standard output\n"
#define PL_TOP_OPTION {"top", required_argument, NULL, 't'}
#define PL_TOP_USAGE "      --top N                Show N rows of each list\n"
#define PL_LIMIT_OPTION {"limit", required_argument, NULL, 'l'}
#define PL_LIMIT_USAGE \
    "      --limit [DEVICE=]SIZE  Judge the peak against this, such as 256GiB or cuda:0=80GiB\n"
#define PL_FOCUS_OPTIONS {"at", required_argument, NULL, 'a'}, {"pid", required_argument, NULL, 'p'}
#define PL_FOCUS_USAGE \
    "      --at MOMENT            Instead of the peak: a time such as 90s, a checkpoint, step:N or end\n" \
    "      --pid PID              One process, at its own peak\n"
#define PL_FILE_OPTIONS PL_SELECTION_OPTIONS, {"columns", required_argument, NULL, 'c'}
#define PL_FILE_USAGE PL_SELECTION_USAGE \
    "      --columns NAMES        The columns of an nvidia-smi log without a header\n"
#define PL_READING_OPTIONS PL_FILE_OPTIONS, {"parts", required_argument, NULL, 'P'}, \
    {"rank", required_argument, NULL, PL_RANK_OPTION}, \
    {"host", required_argument, NULL, PL_HOST_OPTION}
#define PL_READING_USAGE PL_FILE_USAGE \
    "      --rank LIST            Only these ranks of a job, such as 3 or 0,4-7\n" \
    "      --host NAMES           Only the ranks on these hosts, such as node7 or 'gpu*'\n" \
    "      --parts DIR            Read DIR/PATH, a reduced copy of the file /PATH, where there is one\n"
// clang-format on
