#include "cli/request.h"

#include <signal.h>
#include <stdio.h>

#include "analyze/devices.h"
#include "base/file.h"
#include "base/units.h"
#include "read/source.h"
#include "json/vector.h"

const char *pl_option_split(const char *text, char *name, size_t room) {
    const char *equals = strrchr(text, '=');
    snprintf(name, room, "%.*s", equals ? (int)(equals - text) : 0, text);
    return equals ? equals + 1 : text;
}

static bool take_limit(struct pl_question *question, const char *value) {
    struct pl_given_limit limit;
    int64_t bytes;
    if (!pl_parse_size(pl_option_split(value, limit.device, sizeof limit.device), &bytes) || !bytes)
        return false;
    limit.bytes = (uint64_t)bytes;
    arrput(question->limits, limit);
    return true;
}

const char *pl_request_take(void *context, int option, const char *value) {
    struct pl_request *request = context;
    uint64_t number;
    switch (option) {
    case 'a':
        request->question.at_ns = PL_NONE;
        request->moment = pl_parse_seconds(value, &request->question.at_ns) ? NULL : value;
        return NULL;
    case 'p':
        request->question.pid =
            pl_parse_count(value, &number) && number <= INT32_MAX ? (uint32_t)number : 0;
        return request->question.pid ? NULL : "--pid takes a process id";
    case 't':
        return pl_parse_count(value, &request->top) && request->top
                   ? NULL
                   : "--top takes a number from 1 up";
    case 'l':
        return take_limit(&request->question, value)
                   ? NULL
                   : "--limit takes a size with its unit, such as 256GiB or cuda:0=80GiB";
    case 'c':
        request->reading.columns = value;
        return strstr(value, "memory.used")
                   ? NULL
                   : "--columns takes nvidia-smi's names, with memory.used among them";
    case PL_RANK_OPTION:
        return pl_rank_choice_add_ranks(&request->question.choice, value)
                   ? NULL
                   : "--rank takes numbers and ranges, such as 3 or 0,4-7";
    case PL_HOST_OPTION:
        return pl_rank_choice_add_hosts(&request->question.choice, value)
                   ? NULL
                   : "--host takes names or patterns, such as node7 or 'gpu*'";
    case 'P': request->reading.parts = value; return NULL;
    case 'i':
    case 'x': return pl_command_take_selection(&request->question.selection, option, value);
    default: request->output = value; return NULL;
    }
}

static const char *const *format_row(struct pl_formats formats, size_t row) {
    return (const void *)((const char *)formats.rows + row * formats.row_bytes);
}

static const void *find_format(struct pl_formats formats, const char *name) {
    for (size_t row = 0; row < formats.count; row++)
        if (!strcmp(*format_row(formats, row), name)) return (const void *)format_row(formats, row);
    return NULL;
}

static char *list_formats(struct pl_formats formats) {
    char *list = pl_format("--format takes %s", *format_row(formats, 0));
    for (size_t row = 1; row < formats.count; row++) {
        PL_AUTO_FREE char *start = list;
        list = pl_format("%s%s%s", start, row + 1 < formats.count ? ", " : " or ",
                         *format_row(formats, row));
    }
    return list;
}

// Returns PL_GO_ON, with the inputs from `optind` on, or a status.
static int parse(int argc, char **argv, struct pl_syntax syntax, struct pl_request *request) {
    for (int option; (option = getopt_long(argc, argv, ":o:h", syntax.options, NULL)) >= 0;) {
        if (option == 'h') return fputs(syntax.usage, stdout) < 0;
        if (option == '?' || option == ':') return pl_command_bad_option(option, argv);
        if (option == 'f' && (request->format = find_format(syntax.formats, optarg))) continue;
        PL_AUTO_FREE char *formats = option == 'f' ? list_formats(syntax.formats) : NULL;
        const char *wanted = formats ? formats : syntax.take_option(request, option, optarg);
        if (wanted) return pl_command_fail(pl_error_create("%s, not \"%s\"", wanted, optarg));
    }
    const char *dot = request->output ? strrchr(request->output, '.') : NULL;
    if (dot && !request->format) request->format = find_format(syntax.formats, dot + 1);
    if (optind == argc)
        return pl_command_fail(pl_error_hint(pl_error_create("%s needs an input", argv[0]),
                                             "name a file, a folder, or - for standard input"));
    if (pl_vector_choose()) return PL_GO_ON;
    return pl_command_fail(
        pl_error_create("PEAKLINE_VECTOR names no instruction set that this processor has"));
}

int pl_request_serve(int argc, char **argv, struct pl_syntax syntax, struct pl_request *request) {
    *request =
        (struct pl_request){.question = PL_USUAL_QUESTION, .reading = pl_read_options_usual()};
    signal(SIGXFSZ, SIG_IGN); // It would leave the draft of an output behind.
    int status = parse(argc, argv, syntax, request);
    if (status == PL_GO_ON)
        status = pl_command_end(syntax.answer(request, argv + optind, (size_t)(argc - optind)));
    arrfree(request->question.limits);
    pl_rank_choice_deinit(&request->question.choice);
    pl_selection_deinit(&request->question.selection);
    return status;
}

// A limit that nothing answers to is more likely a slip than a wish.
static struct pl_error *check_limits(const struct pl_given_limit *limits,
                                     const struct pl_analysis *analysis) {
    PL_EACH (limit, limits) {
        bool is_used = !*limit->device;
        PL_EACH (report, analysis->reports) {
            PL_EACH (device, report->devices)
                is_used |= !strcmp(pl_device_own_name(device->name), limit->device);
        }
        if (!is_used)
            return pl_error_create("--limit names %s, which is no device of the input",
                                   limit->device);
    }
    return NULL;
}

static struct pl_error *check_rereading(const char *path) {
    return pl_source_is_pipe(path)
               ? pl_error_hint(pl_error_create("a pipe cannot be read again to reach a moment"),
                               "save it to a file first")
               : NULL;
}

static struct pl_error *refuse_several_runs(void) {
    return pl_error_hint(pl_error_create("it has several runs, each with its own clock"),
                         "name one of its files");
}

struct pl_error *pl_request_find_moment(const struct pl_analysis *analysis, const char *path,
                                        const char *name, struct pl_instant *instant) {
    struct pl_error *error = pl_instant_find(analysis->reports, name, instant);
    if (error || instant->time_ns == PL_NONE) return error;
    return arrlen(analysis->reports) > 1 ? refuse_several_runs() : check_rereading(path);
}

// Finding a checkpoint takes a reading of its own.
static struct pl_error *time_moment(const struct pl_request *request, char *const *paths,
                                    size_t count, int64_t *at_ns) {
    PL_CLEANUP(pl_analysis_deinit) struct pl_analysis whole;
    struct pl_question question = request->question;
    question.merges_ranks = false;
    struct pl_error *error = pl_analysis_list(&whole, paths, count, request->output);
    for (size_t i = 0; i < count && !error; i++) error = check_rereading(paths[i]);
    if (!error) error = pl_analysis_run(&whole, request->reading, question);
    if (error) return error;
    struct pl_instant instant;
    error = pl_request_find_moment(&whole, *paths, request->moment, &instant);
    if (!error && instant.kind == PL_INSTANT_END && arrlen(whole.reports) > 1)
        error = refuse_several_runs();
    if (error) return pl_error_prefix(error, "--at takes a moment of the input");
    *at_ns = instant.kind == PL_INSTANT_START ? 0
             : instant.kind == PL_INSTANT_END && instant.time_ns == PL_NONE
                 ? whole.reports->run.duration_ns
                 : instant.time_ns;
    return NULL;
}

struct pl_error *pl_request_read(const struct pl_request *request, char *const *paths, size_t count,
                                 struct pl_analysis *analysis) {
    struct pl_question question = request->question;
    struct pl_error *error = pl_analysis_list(analysis, paths, count, request->output);
    analysis->is_repeat = request->moment && strcmp(request->moment, "peak") != 0;
    if (!error && analysis->is_repeat) error = time_moment(request, paths, count, &question.at_ns);
    if (!error) error = pl_analysis_run(analysis, request->reading, question);
    return error ? error : check_limits(question.limits, analysis);
}
