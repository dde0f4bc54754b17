// peakline diff: what changed between two runs, or two moments of one.
#include <unistd.h>

#include "base/file.h"
#include "cli/analysis.h"
#include "cli/request.h"
#include "render/diff.h"

// clang-format off
static const char usage[] =
    "Usage: peakline diff [OPTION]... BEFORE [AFTER]\n"
    "Ranks what changed between two runs, or two moments of one: the peak, lines, steps and\n"
    "kernels. A moment is a time such as 90s, a checkpoint, step:N, start, peak or end. It may\n"
    "follow its input, as in: peakline diff job.peak@loaded job.peak@end\n\n"
    "      --from MOMENT          The moment of BEFORE; its peak, or its start if it is alone\n"
    "      --to MOMENT            The moment of AFTER, or the later one of BEFORE; the peak\n"
    "      --format FORMAT        text (the default), json or html\n"
    PL_OUTPUT_USAGE PL_TOP_USAGE PL_READING_USAGE;
// clang-format on

static const struct format {
    const char *name;
    pl_diff_renderer *render;
} formats[] = {
    {"text", pl_render_diff_text}, {"json", pl_render_diff_json}, {"html", pl_render_diff_html}};

struct request {
    struct pl_request common;
    const char *moments[PL_VERSION_COUNT];
};

struct side {
    char *path;
    const char *moment;
    struct pl_analysis whole, at_moment; // Either may be unused.
    struct pl_diff_side result;
};

// A file's own name may have an @ too, so the path ends at the last one at which it exists.
static struct side parse_side(const char *argument, const char *moment) {
    struct side side = {pl_format("%s", argument), moment};
    for (size_t length = strlen(argument); !moment && access(argument, F_OK) && length--;) {
        if (argument[length] != '@') continue;
        side.path[length] = 0;
        if (access(side.path, F_OK) && strcmp(side.path, "-") != 0) continue;
        side.moment = argument + length + 1;
        return side;
    }
    memcpy(side.path, argument, strlen(argument));
    return side;
}

static struct pl_error *read_side(const struct request *request, char *path, int64_t at_ns,
                                  struct pl_analysis *analysis) {
    struct pl_question question = request->common.question;
    question.at_ns = at_ns;
    struct pl_error *error = pl_analysis_list(analysis, &path, 1, request->common.output);
    analysis->is_repeat = at_ns != PL_NONE;
    struct pl_read_options options = request->common.reading;
    options.shelves_runs = at_ns == PL_NONE;
    return error ? error : pl_analysis_run(analysis, options, question);
}

// Finding a checkpoint takes one reading, and stopping at it another.
static struct pl_error *go_to_moment(const struct request *request, struct side *side,
                                     struct pl_analysis *analysis) {
    struct pl_instant instant = PL_USUAL_INSTANT;
    struct pl_error *error =
        side->moment ? pl_request_find_moment(analysis, side->path, side->moment, &instant) : NULL;
    if (!error && instant.time_ns != PL_NONE) {
        error = read_side(request, side->path, instant.time_ns, &side->at_moment);
        analysis = &side->at_moment;
    }
    side->result = (struct pl_diff_side){side->path, analysis->reports, arrlenu(analysis->reports),
                                         instant, pl_jobs_shelf(&analysis->jobs)};
    return error && *error->message ? pl_error_prefix(error, side->path) : error;
}

static struct pl_error *compare(const struct request *request, struct side *before,
                                struct side *after) {
    bool is_one_input =
        !strcmp(before->path, after->path) || pl_file_same(before->path, after->path);
    struct pl_error *error = read_side(request, before->path, PL_NONE, &before->whole);
    if (!error && !is_one_input) error = read_side(request, after->path, PL_NONE, &after->whole);
    if (!error) error = go_to_moment(request, before, &before->whole);
    if (!error) error = go_to_moment(request, after, is_one_input ? &before->whole : &after->whole);
    if (error) return error;
    PL_CLEANUP(pl_diff_deinit) struct pl_diff diff;
    struct pl_output output;
    if ((error = pl_diff_make(before->result, after->result,
                              is_one_input && (before->moment || after->moment), &diff)) ||
        (error = pl_output_open(request->common.output, &output)))
        return error;
    struct pl_render_options options = pl_render_options_for(output.stream);
    options.top = request->common.top;
    const struct format *format = request->common.format ? request->common.format : formats;
    format->render(output.stream, &diff, options);
    return pl_output_finish(&output);
}

static struct pl_error *answer(void *context, char *const *arguments, size_t count) {
    const struct request *request = context;
    const char *from = request->moments[PL_BEFORE], *to = request->moments[PL_AFTER];
    if (count > 2 || (count == 1 && !from && !to))
        return pl_error_hint(pl_error_create("diff needs two inputs, or one with --from or --to"),
                             "peakline diff old.peak new.peak");
    struct side sides[] = {parse_side(arguments[0], count == 1 && !from ? "start" : from),
                           parse_side(arguments[count - 1], count == 1 && !to ? "peak" : to)};
    struct pl_error *error = compare(request, &sides[PL_BEFORE], &sides[PL_AFTER]);
    for (struct side *side = sides; side < sides + PL_VERSION_COUNT; side++) {
        pl_analysis_deinit(&side->whole);
        pl_analysis_deinit(&side->at_moment);
        free(side->path);
    }
    return error;
}

static const char *take_option(void *context, int option, const char *value) {
    struct request *request = context;
    switch (option) {
    case 'F': request->moments[PL_BEFORE] = value; return NULL;
    case 'T': request->moments[PL_AFTER] = value; return NULL;
    default: return pl_request_take(&request->common, option, value);
    }
}

int pl_command_diff(int argc, char **argv) {
    static const struct option options[] = {{"from", required_argument, NULL, 'F'},
                                            {"to", required_argument, NULL, 'T'},
                                            PL_OUTPUT_OPTIONS,
                                            PL_TOP_OPTION,
                                            PL_READING_OPTIONS,
                                            PL_LAST_OPTIONS};
    struct request request = {0};
    return pl_request_serve(
        argc, argv, (struct pl_syntax){usage, options, PL_FORMATS(formats), take_option, answer},
        &request.common);
}
