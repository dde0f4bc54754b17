// peakline report: reads an input, analyses it, and renders the result.
#include <inttypes.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/commands.h"
#include "read/read.h"
#include "render/render.h"

static const char usage[] =
    "Usage: peakline report [OPTION]... CAPTURE\n"
    "Says how the job ended, what its peak was, and which lines held it.\n\n"
    "      --format FORMAT   text (the default) or json\n"
    "  -o, --output FILE     Write there instead of to standard output\n"
    "      --at SECONDS      Explain that moment instead of the peak\n"
    "      --pid PID         Explain one process, at its own peak\n"
    "      --by VIEW         line (the default) or stack\n"
    "      --top N           Show N rows of each list\n";

static const struct format {
    const char *name;
    void (*render)(FILE *out, const struct pl_report *report, struct pl_render_options options);
} formats[] = {{"text", pl_render_text}, {"json", pl_render_json}};

struct request {
    const char *input, *output;
    const struct format *format;
    struct pl_question question;
    int64_t at_ns;
    uint64_t top;
};

static void warn_of_damage(const struct pl_model *model) {
    enum { MOST_WARNINGS = 10 };
    PL_EACH (input, model->inputs) {
        for (size_t i = 0; i < pl_min(arrlenu(input->damage), MOST_WARNINGS); i++)
            pl_error_report(pl_error_create("warning: %s: byte %" PRIu64 ": %s",
                                            pl_text(model, input->path), input->damage[i].offset,
                                            input->damage[i].what));
    }
}

static struct pl_error *write_report(const struct request *request,
                                     const struct pl_report *report) {
    struct pl_output output;
    struct pl_error *error = pl_output_open(request->output, &output);
    if (error) return error;
    struct pl_render_options options = pl_render_options_for(output.stream);
    options.top = request->top;
    request->format->render(output.stream, report, options);
    return pl_output_finish(&output);
}

static struct pl_error *answer(struct request *request) {
    if (request->output && pl_file_same(request->output, request->input))
        return pl_error_create("%s: the output would replace the input", request->output);
    PL_CLEANUP(pl_contents_deinit) struct pl_contents contents = {0};
    PL_AUTO_MODEL struct pl_model *model = NULL;
    PL_AUTO_MODEL struct pl_model *earlier = NULL;
    struct pl_error *error = pl_contents_load(request->input, &contents);
    if (!error) error = pl_read_contents(&contents, PL_LATEST, &model);
    if (error) return error;
    warn_of_damage(model);
    if (request->at_ns != PL_LATEST) {
        int64_t duration_ns = arrlen(model->runs) ? model->runs[0].duration_ns : 0;
        if (request->at_ns > duration_ns)
            return pl_error_create("--at is past the end of the capture, which covers %s",
                                   pl_duration_text(duration_ns).text);
        if ((error = pl_read_contents(&contents, request->at_ns, &earlier))) return error;
        request->question.earlier = earlier;
    }
    struct pl_report report;
    if ((error = pl_report_make(model, request->question, &report))) return error;
    error = write_report(request, &report);
    pl_report_deinit(&report);
    return error;
}

// Returns what the option should have been given, or NULL if it was.
static const char *take_option(struct request *request, int option, const char *value) {
    uint64_t number;
    switch (option) {
    case 'f':
        for (request->format = formats; request->format < formats + PL_COUNT(formats);
             request->format++)
            if (!strcmp(value, request->format->name)) return NULL;
        return "--format takes text or json";
    case 'a':
        return pl_parse_seconds(value, &request->at_ns) ? NULL
                                                        : "--at takes seconds since the start";
    case 'p':
        request->question.pid =
            pl_parse_count(value, &number) && number <= INT32_MAX ? (uint32_t)number : 0;
        return request->question.pid ? NULL : "--pid takes a process id";
    case 'b':
        request->question.by_stack = !strcmp(value, "stack");
        return request->question.by_stack || !strcmp(value, "line") ? NULL
                                                                    : "--by takes line or stack";
    case 't':
        return pl_parse_count(value, &request->top) && request->top
                   ? NULL
                   : "--top takes a number from 1 up";
    default: request->output = value; return NULL;
    }
}

int pl_command_report(int argc, char **argv) {
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'}, {"output", required_argument, NULL, 'o'},
        {"at", required_argument, NULL, 'a'},     {"pid", required_argument, NULL, 'p'},
        {"by", required_argument, NULL, 'b'},     {"top", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},         {0}};
    struct request request = {.format = formats, .at_ns = PL_LATEST};
    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) >= 0;) {
        if (option == 'h') return fputs(usage, stdout) < 0;
        if (option == '?' || option == ':') return pl_command_bad_option(option, argv);
        const char *wanted = take_option(&request, option, optarg);
        if (wanted) return pl_command_fail(pl_error_create("%s, not \"%s\"", wanted, optarg));
    }
    if (argc - optind != 1)
        return pl_command_fail(pl_error_hint(pl_error_create("report takes one capture"),
                                             "peakline report train.peak"));
    request.input = argv[optind];
    struct pl_error *error = answer(&request);
    return error ? pl_command_fail(error) : 0;
}
