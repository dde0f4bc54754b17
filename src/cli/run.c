// peakline run: runs the job, and sums it up.
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/format.h"
#include "cli/capture_file.h"
#include "cli/commands.h"
#include "read/formats.h"
#include "read/source.h"
#include "record/child.h"
#include "record/launch.h"
#include "record/relay.h"
#include "render/render.h"
#include "ring/session.h"

static const char usage[] =
    "Usage: peakline run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Runs COMMAND unchanged, writes one capture, and ends as COMMAND ended.\n\n"
    "  -o, --output FILE      Write the capture here (default: a new file named after the script)\n"
    "  -o, --output DIR/      Write a new file there; so do names with %h (host), %r (rank) or %p "
    "(pid)\n"
    "  -q, --quiet            Print no summary\n"
    "      --include PATTERN  Count the files that match as your own code; may be repeated\n"
    "      --exclude PATTERN  Charge the files that match to their callers; may be repeated\n"
    "      --no-gpu           Record nothing of GPUs, and hook nothing for them\n"
    "      --cgroup DIR       Take the limit and the kill count from this cgroup folder\n";

static void print_summary(const struct pl_capture_file *file) {
    PL_AUTO_FREE char *path = pl_format("/proc/self/fd/%d", file->fd); // It may have no name.
    struct pl_report report;
    PL_CLEANUP(pl_reading_deinit) struct pl_reading reading = {.options = pl_read_options_usual()};
    struct pl_error *error = pl_source_open(path, NULL, &reading.stream);
    if (!error) error = pl_read_any(&reading, path);
    if (!error) error = pl_report_make(reading.model, PL_USUAL_QUESTION, &report);
    pl_error_destroy(error);
    if (error) return;
    struct pl_render_options options = pl_render_options_for(stderr);
    options.brief = true;
    static char buffer[BUFSIZ];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    fputc('\n', stderr);
    pl_render_text(stderr, (struct pl_reports){&report, 1}, options);
    char command[PL_COMMAND_BYTES];
    PL_AUTO_FREE char *folder =
        file->is_one_of_many && strchr(file->path, '/') ? pl_path_folder(file->path) : NULL;
    pl_command_format((char *[]){"peakline", "report", folder ? folder : file->path, NULL},
                      command);
    fputs("More: ", stderr);
    pl_text_print(stderr, command, PL_ANY_WIDTH);
    fputc('\n', stderr);
    pl_report_deinit(&report);
}

// All ranks share one log. When one fails, its launcher ends the others with these signals.
static bool speaks_for_job(const struct pl_membership *member, int wait_status) {
    bool was_stopped = WIFSIGNALED(wait_status) &&
                       (WTERMSIG(wait_status) == SIGTERM || WTERMSIG(wait_status) == SIGINT);
    return !member->rank || (wait_status && !was_stopped);
}

struct epilogue {
    char *const *command;
    struct pl_capture_file *file;
    bool has_summary;
};

static void conclude(void *context) {
    const struct epilogue *epilogue = context;
    struct pl_error *error = pl_capture_file_restore(epilogue->command, epilogue->file);
    if (epilogue->has_summary) print_summary(epilogue->file);
    if (error) pl_error_report(error);
    fflush(stderr);
}

static void warn(void *context) {
    const struct pl_error *error = context;
    pl_error_report(pl_error_create("%s", error->message));
    fflush(stderr);
}

static int give_up(struct pl_launch_result failure) {
    pl_error_report(failure.error);
    return failure.wait_status;
}

static int run(struct pl_launch *launch, const char *output, bool quiet) {
    PL_CLEANUP(pl_capture_file_deinit) struct pl_capture_file file = {0};
    struct pl_membership member = pl_membership_own();
    struct pl_error *error = pl_capture_file_choose(output, launch->command, &member, &file);
    if (error && !pl_capture_file_is_denied_by_machine(error))
        return W_EXITCODE(pl_command_fail(error), 0);
    if (error) return give_up(pl_launch_in_place(launch->command, error));
    if (file.created) pl_capture_reset(file.fd); // So that it opens, however soon we are killed.
    launch->capture_fd = file.fd;
    struct pl_launch_result result = pl_launch_run(launch);
    if (result.fate <= PL_NO_ROOM_TO_RECORD && file.created) unlink(file.path);
    if (result.fate == PL_NO_ROOM_TO_RECORD)
        result = pl_launch_in_place(launch->command, result.error);
    if (result.fate == PL_NOT_STARTED) return give_up(result);

    // From here on, nothing may keep the job's status from getting through.
    struct epilogue epilogue = {launch->command, &file,
                                !quiet && speaks_for_job(&member, result.wait_status)};
    if (result.fate == PL_RAN && !pl_child_try(conclude, &epilogue) && !result.error)
        result.error = pl_error_create("%s could not be read back and summed up", file.path);
    if (result.error) pl_child_try(warn, result.error);
    pl_error_destroy(result.error);
    return result.wait_status;
}

int pl_command_run(int argc, char **argv) {
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},  {"quiet", no_argument, NULL, 'q'},
        {"no-gpu", no_argument, NULL, 'g'},        {"cgroup", required_argument, NULL, 'c'},
        {"include", required_argument, NULL, 'i'}, {"exclude", required_argument, NULL, 'x'},
        {"help", no_argument, NULL, 'h'},          {0}};
    struct pl_launch launch = {.own_arguments = argv - 1};
    const char *output = NULL;
    bool quiet = false;
    for (int option; (option = getopt_long(argc, argv, "+:o:qh", options, NULL)) >= 0;) {
        switch (option) {
        case 'o': output = optarg; break;
        case 'q': quiet = true; break;
        case 'g': launch.skips_gpus = true; break;
        case 'c': launch.cgroup = optarg; break;
        case 'i':
        case 'x': {
            const char *wanted = pl_command_take_selection(&launch.selection, option, optarg);
            if (!wanted) break;
            return pl_command_fail(pl_error_create("%s", wanted));
        }
        case 'h': return fputs(usage, stdout) < 0;
        default: return pl_command_bad_option(option, argv);
        }
    }
    if (optind == argc)
        return pl_command_fail(
            pl_error_hint(pl_error_create("no command to run"), "peakline run -- python train.py"));
    if (launch.cgroup && access(launch.cgroup, X_OK))
        return pl_command_fail(pl_error_system(launch.cgroup));
    if (output && pl_text_ends(output, ".html"))
        return pl_command_fail(
            pl_error_hint(pl_error_create("run writes a capture, not a page"), PL_RUN_THEN_REPORT));
    launch.command = argv + optind;
    pl_relay_exit(run(&launch, output, quiet));
}
