// peakline steps: only the table of steps and its totals, at the highest speed.
#include "base/file.h"
#include "cli/analysis.h"
#include "cli/request.h"

static const char usage[] =
    "Usage: peakline steps [OPTION]... INPUT...\n"
    "Lists the steps of traces with their times and sizes, and compares runs side by side.\n"
    "An input is a trace, a folder of traces, or - for standard input.\n\n"
    "      --format FORMAT  text (the default), json or csv\n"
    "  -o, --output FILE    Write there instead of to standard output\n"
    "  -o, --output DIR/    Write one table for each run (csv by default), and totals.json\n";

enum { TEXT, JSON, CSV };
static const struct pl_report_format formats[] = {[TEXT] = {"text", pl_render_steps_text},
                                                  [JSON] = {"json", pl_render_steps_json},
                                                  [CSV] = {"csv", pl_render_steps_csv}};

// An stb_ds array: a name for each run, and last that of the totals.
static char **name_tables(const char *format, struct pl_reports reports) {
    char **names = NULL;
    PL_AUTO_MODEL struct pl_model *taken = pl_model_create();
    for (size_t run = 0; run < reports.count; run++) {
        const struct pl_model *model = reports.runs[run].model;
        PL_AUTO_FREE char *name = pl_format("%.200s", pl_text(model, model->name));
        for (char *at = name; (at = strpbrk(at, "/*"));) *at = '_';
        size_t known = arrlenu(taken->texts);
        PL_AUTO_FREE char *number =
            pl_format(pl_model_text(taken, name) < known ? "#%zu" : "", run + 1);
        arrput(names,
               pl_format("%s%s.steps.%s", name, number, strcmp(format, "text") ? format : "txt"));
    }
    arrput(names, pl_format("totals.json"));
    return names;
}

struct tables {
    struct pl_reports reports;
    pl_renderer *render;
};

static void write_table(FILE *out, size_t run, const void *context) {
    const struct tables *tables = context;
    struct pl_render_options options = {0};
    if (run == tables->reports.count) pl_render_totals_json(out, tables->reports, options);
    else tables->render(out, (struct pl_reports){tables->reports.runs + run, 1}, options);
}

static struct pl_error *write_tables(const struct pl_request *request,
                                     const struct pl_analysis *analysis) {
    const struct pl_report_format *format = request->format ? request->format : &formats[CSV];
    struct tables tables = {pl_analysis_reports(analysis), format->render};
    return pl_analysis_write_folder(
        analysis, request->output, name_tables(format->name, tables.reports), write_table, &tables);
}

static struct pl_error *answer(void *context, char *const *paths, size_t count) {
    struct pl_request *request = context;
    request->reading.steps_only = true;
    PL_CLEANUP(pl_analysis_deinit) struct pl_analysis analysis;
    struct pl_error *error = pl_request_read(request, paths, count, &analysis);
    if (error) return error;
    if (pl_path_means_folder(request->output)) return write_tables(request, &analysis);
    const struct pl_report_format *format = request->format ? request->format : &formats[TEXT];
    return pl_reports_write(pl_analysis_reports(&analysis), format->render,
                            (struct pl_render_options){0}, request->output);
}

int pl_command_steps(int argc, char **argv) {
    static const struct option options[] = {PL_OUTPUT_OPTIONS, PL_LAST_OPTIONS};
    struct pl_request request;
    return pl_request_serve(
        argc, argv,
        (struct pl_syntax){usage, options, PL_FORMATS(formats), pl_request_take, answer}, &request);
}
