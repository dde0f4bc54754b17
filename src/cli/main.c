// Picks the command.
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"

static const struct command {
    const char *name, *summary; // Without a summary it is not listed.
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "Run a command unchanged, and record where its memory goes", pl_command_run},
    {"report", "Explain a capture, trace, snapshot or log: the peak, who held it, the time",
     pl_command_report},
    {"steps", "List and compare the steps of traces", pl_command_steps},
    {"diff", "Rank what changed between two runs, or two moments of one", pl_command_diff},
    {"check", "Hold a run to budgets for its peak, leaks, steps and growth", pl_command_check},
    {"top", "Follow a running job's memory in the terminal", pl_command_top},
    {"export", "Write a profile that another tool's viewer opens", pl_command_export},
    {"attend", NULL, pl_command_attend},
};

int pl_command_fail(struct pl_error *error) {
    pl_error_report(error);
    return PL_EXIT_USAGE;
}

static const char *hint_for_option(const char *command, const char *option) {
    bool is_format = !strcmp(option, "--html") || !strcmp(option, "--json");
    if (strcmp(command, "run") != 0)
        return is_format ? "--format chooses the format; --help lists them"
                         : "--help lists the options";
    if (is_format || pl_text_starts(option, "--format")) return PL_RUN_THEN_REPORT;
    if (!strcmp(option, "-m")) return "name the interpreter too: peakline run -- python -m MODULE";
    return "--help lists the options";
}

int pl_command_bad_option(int result, char **argv) {
    char letter[] = {'-', (char)optopt, 0};
    const char *option =
        optopt && strncmp(argv[optind - 1], "--", 2) != 0 ? letter : argv[optind - 1];
    return pl_command_fail(pl_error_hint(
        pl_error_create("%s %s", option,
                        result == ':' ? "needs a value" : "is not an option of this command"),
        hint_for_option(argv[0], option)));
}

const char *pl_command_take_selection(struct pl_selection *selection, int option,
                                      const char *value) {
    return pl_selection_add(selection, option == 'i', value)
               ? NULL
               : "--include and --exclude take part of a path";
}

int pl_command_end(struct pl_error *error) {
    if (error && *error->message) return pl_command_fail(error);
    int status = error ? PL_EXIT_USAGE : 0;
    pl_error_destroy(error);
    return status;
}

static void print_usage(FILE *out) {
    fputs("Usage: peakline COMMAND [OPTION]...\nFinds the lines that ran a job out of memory.\n\n",
          out);
    for (size_t i = 0; i < PL_COUNT(commands); i++)
        if (commands[i].summary) fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nFor example:  peakline run -- python train.py\nEach command takes --help. --version "
          "prints the version.\n",
          out);
}

static const char *hint_for_word(const char *word) {
    if (pl_argument_is_script(word) || pl_text_starts(pl_path_name(word), "python") ||
        !strcmp(word, "--") || !strcmp(word, "record") || !strcmp(word, "profile"))
        return "to record a job: peakline run -- python train.py";
    return pl_text_ends(word, ".peak") || strstr(word, ".json") || !strcmp(word, "view") ||
                   !strcmp(word, "leaks")
               ? "to read a capture or a trace: peakline report FILE"
               : NULL;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    opterr = 0;
    if (argc == 3 && !strcmp(name, "help")) {
        name = argv[1] = argv[2];
        argv[2] = "--help";
    }
    for (size_t i = 0; i < PL_COUNT(commands); i++)
        if (!strcmp(name, commands[i].name)) return commands[i].run(argc - 1, argv + 1);
    if (!strcmp(name, "--version")) return puts("peakline " PL_VERSION) < 0;
    bool asked = !strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help");
    const char *hint = hint_for_word(name);
    if (*name && !asked)
        pl_error_report(pl_error_hint(pl_error_create("%s is not a command", name), hint));
    if (!hint) print_usage(asked ? stdout : stderr);
    return asked ? 0 : PL_EXIT_USAGE;
}
