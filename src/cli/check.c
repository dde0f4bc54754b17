// peakline check: budgets, for CI.
#include <ctype.h>
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "cli/analysis.h"
#include "cli/request.h"
#include "render/check.h"

// clang-format off
static const char usage[] =
    "Usage: peakline check [OPTION]... INPUT...\n"
    "Holds a run to budgets, each of which may be repeated. The status is 1 if one is exceeded,\n"
    "and 2 if the input cannot answer one.\n\n"
    "      --max-peak [DEVICE=]SIZE        The peak, such as 8GiB or cuda:0=80GiB; host=1TiB\n"
    "                                      is for the ranks of each host together\n"
    "      --max-added [DEVICE=]SIZE       The peak, less what was held at the start\n"
    "      --max-leak-rate [DEVICE=]RATE   Lasting growth, such as 1MiB/s, 2GiB/h or 64KiB/step\n"
    "      --max-step-time [WHICH=]TIME    The median step, such as 200ms; or p99=1s, decode:max=40ms\n"
    "      --baseline INPUT                The run that the next two are measured from\n"
    "      --max-growth [DEVICE=]AMOUNT    Growth of the peak, such as 10% or 500MiB\n"
    "      --max-slowdown [STEPS=]AMOUNT   Of the median step or else the run, such as 5% or 20ms\n"
    "      --format FORMAT        text (the default) or json\n"
    PL_OUTPUT_USAGE PL_TOP_USAGE PL_READING_USAGE;
// clang-format on

enum { EXIT_FAILED = 1, USUAL_CULPRITS = 5, FIRST_BOUND = 256 };

// The budgets come first, in the order of their kinds.
static const struct option options[] = {
    {"max-peak", required_argument, NULL, FIRST_BOUND + PL_MAX_PEAK},
    {"max-added", required_argument, NULL, FIRST_BOUND + PL_MAX_ADDED},
    {"max-leak-rate", required_argument, NULL, FIRST_BOUND + PL_MAX_LEAK},
    {"max-step-time", required_argument, NULL, FIRST_BOUND + PL_MAX_STEP_TIME},
    {"max-growth", required_argument, NULL, FIRST_BOUND + PL_MAX_GROWTH},
    {"max-slowdown", required_argument, NULL, FIRST_BOUND + PL_MAX_SLOWDOWN},
    {"baseline", required_argument, NULL, 'b'},
    PL_OUTPUT_OPTIONS,
    PL_TOP_OPTION,
    PL_READING_OPTIONS,
    PL_LAST_OPTIONS};

static const struct format {
    const char *name;
    pl_check_renderer *render;
} formats[] = {{"text", pl_render_check_text}, {"json", pl_render_check_json}};

struct request {
    struct pl_request common;
    struct pl_bound *bounds;
    char *baseline;
    bool has_failed;
};

static bool parse_size(const char *text, struct pl_bound *bound) {
    int64_t bytes;
    if (!pl_parse_size(text, &bytes)) return false;
    bound->amount = (double)bytes;
    return true;
}

// A bare number could be meant as seconds or as milliseconds.
static bool parse_time(const char *text, struct pl_bound *bound) {
    int64_t time_ns;
    if (!pl_parse_seconds(text, &time_ns) ||
        (time_ns && !isalpha((unsigned char)text[strlen(text) - 1])))
        return false;
    bound->amount = (double)time_ns;
    return true;
}

static bool parse_percent(const char *text, struct pl_bound *bound) {
    char *end;
    bound->amount = strtod(text, &end) / 100;
    return bound->is_relative =
               end > text && !strcmp(end, "%") && bound->amount >= 0 && isfinite(bound->amount);
}

static bool parse_rate(const char *text, struct pl_bound *bound) {
    const char *slash = strchr(text, '/');
    if (!slash) return parse_size(text, bound) && !bound->amount;
    PL_AUTO_FREE char *size = pl_format("%.*s", (int)(slash - text), text);
    bound->is_per_step = !strcmp(slash + 1, "step");
    int64_t period_ns = bound->is_per_step ? PL_SECOND : pl_time_unit_ns(slash + 1);
    if (!period_ns || !parse_size(size, bound)) return false;
    bound->amount /= pl_seconds(period_ns);
    return true;
}

// Takes "p99" off the end of "decode:p99". Any other word is part of the steps' name.
static void split_statistic(struct pl_bound *bound) {
    char *colon = strrchr(bound->subject, ':');
    const char *word = colon ? colon + 1 : bound->subject;
    uint64_t percent;
    if (!strcmp(word, "mean")) bound->percentile = PL_MEAN;
    else if (!strcmp(word, "max")) bound->percentile = 100;
    else if (*word == 'p' && pl_parse_count(word + 1, &percent) && percent <= 100)
        bound->percentile = (int)percent;
    else if (strcmp(word, "median") != 0) return;
    *(colon ? colon : bound->subject) = 0;
}

// Returns what the option should have been given, or NULL if it was.
static const char *parse_amount(const char *text, struct pl_bound *bound) {
    switch (bound->kind) {
    case PL_MAX_LEAK:
        return parse_rate(text, bound)
                   ? NULL
                   : "--max-leak-rate takes a rate such as 1MiB/s, 2GiB/h or 64KiB/step";
    case PL_MAX_STEP_TIME:
        split_statistic(bound);
        return parse_time(text, bound)
                   ? NULL
                   : "--max-step-time takes a time with its unit, such as 200ms or p99=1s";
    case PL_MAX_GROWTH:
        return parse_percent(text, bound) || parse_size(text, bound)
                   ? NULL
                   : "--max-growth takes a percentage or a size, such as 10% or 500MiB";
    case PL_MAX_SLOWDOWN:
        return parse_percent(text, bound) || parse_time(text, bound)
                   ? NULL
                   : "--max-slowdown takes a percentage or a time, such as 5% or 20ms";
    default:
        return parse_size(text, bound)
                   ? NULL
                   : "a budget for memory is a size with its unit, such as 8GiB or cuda:0=80GiB";
    }
}

static const char *take_option(void *context, int option, const char *value) {
    struct request *request = context;
    if (option >= FIRST_BOUND) {
        struct pl_bound bound = {option - FIRST_BOUND, options[option - FIRST_BOUND].name, value,
                                 .percentile = 50};
        const char *wanted =
            parse_amount(pl_option_split(value, bound.subject, sizeof bound.subject), &bound);
        arrput(request->bounds, bound);
        return wanted;
    }
    if (option != 'b') return pl_request_take(&request->common, option, value);
    request->baseline = (char *)value;
    return NULL;
}

static struct pl_error *check_use(const struct request *request) {
    bool needs_baseline = false;
    PL_EACH (bound, request->bounds)
        needs_baseline |= bound->kind == PL_MAX_GROWTH || bound->kind == PL_MAX_SLOWDOWN;
    if (needs_baseline != (request->baseline != NULL))
        return pl_error_create(needs_baseline ? "--max-growth and --max-slowdown need --baseline"
                                              : "--baseline needs --max-growth or --max-slowdown");
    return request->bounds ? NULL
                           : pl_error_hint(pl_error_create("check needs a budget"),
                                           "--max-peak 8GiB, or see --help");
}

static struct pl_diff_side side_of(const char *name, struct pl_analysis *analysis) {
    return (struct pl_diff_side){name, analysis->reports, arrlenu(analysis->reports),
                                 PL_USUAL_INSTANT, pl_jobs_shelf(&analysis->jobs)};
}

// Whoever names one file, or chooses ranks or hosts, knows that there are others.
static const char *find_gap(const struct pl_analysis *analysis) {
    const struct pl_jobs *jobs = &analysis->jobs;
    if (analysis->runs.unreadable) return "a file could not be read";
    bool means_all = (jobs->is_folder || jobs->files > 1) && !jobs->question.choice.ranks &&
                     !jobs->question.choice.hosts;
    return means_all && pl_jobs_lack_ranks(jobs)
               ? "some ranks of the job have no capture here; --rank or --host checks the others"
               : NULL;
}

static struct pl_error *answer(void *context, char *const *paths, size_t count) {
    struct request *request = context;
    PL_CLEANUP(pl_analysis_deinit) struct pl_analysis input = {0};
    PL_CLEANUP(pl_analysis_deinit) struct pl_analysis baseline = {0};
    PL_CLEANUP(pl_diff_deinit) struct pl_diff diff = {0};
    PL_CLEANUP(pl_check_deinit) struct pl_check check = {0};
    request->common.reading.shelves_runs = true;
    struct pl_error *error = check_use(request);
    if (!error) error = pl_request_read(&request->common, paths, count, &input);
    if (!error && request->baseline)
        error = pl_request_read(&request->common, &request->baseline, 1, &baseline);
    if (!error && request->baseline)
        error = pl_diff_make(side_of(request->baseline, &baseline), side_of(*paths, &input), false,
                             &diff);
    if (error) return error;
    const char *gap = find_gap(&input);
    error =
        pl_check_make((struct pl_case){request->bounds, input.reports, arrlenu(input.reports),
                                       &diff, gap ? gap : find_gap(&baseline),
                                       request->common.top ? request->common.top : USUAL_CULPRITS,
                                       pl_jobs_shelf(&input.jobs)},
                      &check);
    struct pl_output output;
    if (error || (error = pl_output_open(request->common.output, &output))) return error;
    const struct format *format = request->common.format ? request->common.format : formats;
    format->render(output.stream, &check, pl_render_options_for(output.stream));
    if ((error = pl_output_finish(&output))) return error;
    PL_EACH (verdict, check.verdicts) {
        if (verdict->reason)
            return pl_error_create("--%s %s cannot be checked: %s", verdict->bound->option,
                                   verdict->bound->text, verdict->reason);
    }
    request->has_failed = check.ruling == PL_FAILED;
    return NULL;
}

int pl_command_check(int argc, char **argv) {
    struct request request = {0};
    int status = pl_request_serve(
        argc, argv, (struct pl_syntax){usage, options, PL_FORMATS(formats), take_option, answer},
        &request.common);
    arrfree(request.bounds);
    return request.has_failed ? EXIT_FAILED : status;
}
