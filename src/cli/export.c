// peakline export: writes an input in the format of another tool.
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/scalene.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/reduced.h"
#include "cli/analysis.h"
#include "cli/request.h"
#include "render/exports.h"
#include "render/sheets.h"

#define FORMATS "scalene, pprof, perfetto, speedscope, folded, csv or peak"

static const char usage[] =
    "Usage: peakline export --format FORMAT [OPTION]... INPUT...\n"
    "Writes a capture, or another tool's file, in a format that other viewers open.\n\n"
    "      --format FORMAT        " FORMATS "\n" PL_OUTPUT_USAGE
    "  -o, --output DIR/          Write each table of csv into a file of its own\n"
    "      --measure NAME         Weigh the stacks by this alone, such as cpu (pprof, speedscope, "
    "folded)\n"
    "      --table NAME           Write only this table, such as at_peak (csv)\n"
    "      --reduced              Leave out idle lines (scalene)\n" PL_FOCUS_USAGE PL_LIMIT_USAGE
        PL_READING_USAGE;

struct request {
    struct pl_request common;
    const char *measure, *table;
    const struct format *format;
    bool is_reduced;
};

typedef struct pl_error *exporter(const struct request *request,
                                  const struct pl_analysis *analysis);

struct format {
    const char *name;
    exporter *write;
    pl_stack_renderer *render_stacks;
    bool is_binary; // Of the formats for stacks only pprof is, which alone tells processes apart.
};

static struct pl_error *lacks(const struct pl_analysis *analysis, const char *what) {
    const struct pl_model *first = analysis->reports->model;
    if (arrlen(analysis->reports) > 1) return pl_error_create("the inputs have no %s", what);
    return pl_error_create(
        "%s has no %s",
        pl_text(first, arrlen(first->inputs) > 1 ? first->name : first->inputs->path), what);
}

// Adds a name to a list in an stb_ds array, which it keeps terminated.
static void list(char **names, const char *name) {
    if (*names) arrlast(*names) = ',';
    arrput(*names, ' ');
    PL_APPEND(*names, name, strlen(name) + 1);
}

static struct pl_error *open_output(const struct request *request, struct pl_output *output) {
    struct pl_error *error = pl_output_open(request->common.output, output);
    if (error || !request->format->is_binary || !isatty(fileno(output->stream))) return error;
    pl_output_abandon(output);
    return pl_error_hint(pl_error_create("this format is not for a terminal"), "add -o FILE");
}

static struct pl_error *export_peak(const struct request *request,
                                    const struct pl_analysis *analysis) {
    struct pl_output output;
    struct pl_error *error = open_output(request, &output);
    if (error) return error;
    // As for any capture: it holds source code and command lines.
    if (output.draft) fchmod(fileno(output.stream), 0600);
    pl_reduced_write_header(output.stream);
    PL_EACH (model, analysis->runs.models) {
        if (!error && pl_jobs_reports_on(&analysis->jobs, *model))
            error = pl_reduced_write_run(output.stream, *model);
    }
    PL_EACH (file, analysis->runs.unreadable) {
        if (!error) error = pl_reduced_write_unreadable(output.stream, file);
    }
    if (!error) return pl_output_finish(&output);
    pl_output_abandon(&output);
    return error;
}

static struct pl_error *export_scalene(const struct request *request,
                                       const struct pl_analysis *analysis) {
    struct pl_reports reports = pl_analysis_reports(analysis);
    if (reports.count > 1) {
        const struct pl_model *first = reports.runs->model, *second = reports.runs[1].model;
        return pl_error_hint(
            pl_error_create("this format holds one run, and the inputs are %zu: %s, %s%s",
                            reports.count, pl_text(first, first->name),
                            pl_text(second, second->name), reports.count > 2 ? ", …" : ""),
            "export each one by itself");
    }
    if (!pl_report_has_code(reports.runs))
        return pl_error_hint(lacks(analysis, "lines of code to export"),
                             "captures and Scalene's profiles have them; so do PyTorch's snapshots "
                             "and traces, if they recorded allocations with their stacks");
    return pl_reports_write(reports, pl_render_scalene,
                            (struct pl_render_options){.all_lines = !request->is_reduced},
                            request->common.output);
}

static struct pl_error *export_stacks(const struct request *request,
                                      const struct pl_analysis *analysis) {
    PL_CLEANUP(pl_stack_profile_deinit)
    struct pl_stack_profile profile = pl_stack_profile_make(
        analysis->reports, arrlenu(analysis->reports), request->format->is_binary);
    if (!profile.measures)
        return pl_error_hint(lacks(analysis, "stacks, operators or holders of memory to export"),
                             "for totals over time, use --format perfetto or csv");
    if (request->measure && !pl_stack_profile_keep(&profile, request->measure)) {
        PL_AUTO_ARRAY char *names = NULL;
        PL_EACH (measure, profile.measures) list(&names, measure->name);
        PL_AUTO_FREE char *what = pl_format("measure %s (present:%s)", request->measure, names);
        return lacks(analysis, what);
    }
    struct pl_output output;
    struct pl_error *error = open_output(request, &output);
    if (error) return error;
    request->format->render_stacks(output.stream, &profile);
    return pl_output_finish(&output);
}

static struct pl_error *export_perfetto(const struct request *request,
                                        const struct pl_analysis *analysis) {
    PL_CLEANUP(pl_chronicle_deinit)
    struct pl_chronicle chronicle =
        pl_chronicle_make(analysis->reports, arrlenu(analysis->reports));
    if (!chronicle.counters && !chronicle.happenings)
        return pl_error_hint(lacks(analysis, "steps or memory over time to export"),
                             analysis->reports->model->import.has_spans
                                 ? "Perfetto opens the trace itself"
                                 : "--format csv has all that it does give");
    struct pl_output output;
    struct pl_error *error = pl_output_open(request->common.output, &output);
    if (error) return error;
    pl_render_perfetto(output.stream, &chronicle);
    return pl_output_finish(&output);
}

struct chosen_sheets {
    const struct pl_sheets *all;
    const struct pl_sheet *first;
};

static void write_sheet(FILE *out, size_t index, const void *context) {
    const struct chosen_sheets *chosen = context;
    pl_render_sheet_csv(out, chosen->all, &chosen->first[index]);
}

static struct pl_error *write_folder(const char *folder, const struct pl_analysis *analysis,
                                     const struct pl_sheets *sheets, const struct pl_sheet *first,
                                     size_t count) {
    char **names = NULL;
    for (size_t i = 0; i < count; i++) arrput(names, pl_format("%s.csv", first[i].name));
    return pl_analysis_write_folder(analysis, folder, names, write_sheet,
                                    &(struct chosen_sheets){sheets, first});
}

static struct pl_error *export_csv(const struct request *request,
                                   const struct pl_analysis *analysis) {
    PL_CLEANUP(pl_sheets_deinit) struct pl_sheets sheets;
    struct pl_error *error = pl_sheets_make(pl_analysis_reports(analysis), &sheets);
    if (error) return error;
    bool is_folder = pl_path_means_folder(request->common.output);
    if (is_folder && !request->table)
        return write_folder(request->common.output, analysis, &sheets, sheets.sheets,
                            arrlenu(sheets.sheets));
    const struct pl_sheet *sheet = request->table ? pl_sheets_find(&sheets, request->table)
                                                  : pl_sheets_usual(&sheets, analysis->reports);
    if (!sheet) {
        PL_AUTO_ARRAY char *names = NULL;
        PL_EACH (other, sheets.sheets) list(&names, other->name);
        PL_AUTO_FREE char *what = pl_format("table %s (present:%s)",
                                            request->table ? request->table : "of figures", names);
        return lacks(analysis, what);
    }
    if (is_folder) return write_folder(request->common.output, analysis, &sheets, sheet, 1);
    struct pl_output output;
    if ((error = pl_output_open(request->common.output, &output))) return error;
    pl_render_sheet_csv(output.stream, &sheets, sheet);
    return pl_output_finish(&output);
}

static const struct format formats[] = {{"scalene", export_scalene},
                                        {"pprof", export_stacks, pl_render_pprof, true},
                                        {"perfetto", export_perfetto},
                                        {"speedscope", export_stacks, pl_render_speedscope},
                                        {"folded", export_stacks, pl_render_folded},
                                        {"csv", export_csv},
                                        {"peak", export_peak, NULL, true}};

static struct pl_error *check_use(const struct request *request) {
    const struct format *format = request->format;
    if (request->measure && !format->render_stacks)
        return pl_error_create("--measure is for pprof, speedscope and folded");
    if (request->table && format->write != export_csv) return pl_error_create("--table is for csv");
    if (request->is_reduced && format->write != export_scalene)
        return pl_error_create("--reduced is for scalene");
    const struct pl_question *question = &request->common.question;
    bool has_moments = format->render_stacks || format->write == export_csv;
    if ((question->at_ns != PL_NONE || request->common.moment) && !has_moments)
        return pl_error_create("--at is for pprof, speedscope, folded and csv");
    if (question->pid && !has_moments && format->write != export_perfetto)
        return pl_error_create("--pid is for pprof, speedscope, folded, perfetto and csv");
    if (question->limits && format->write != export_csv && format->write != export_perfetto)
        return pl_error_create("--limit is for perfetto and csv");
    if (format->write != export_csv && pl_path_means_folder(request->common.output))
        return pl_error_create("%s is a folder, and %s is one file", request->common.output,
                               format->name);
    return NULL;
}

static struct pl_error *answer(void *context, char *const *paths, size_t count) {
    struct request *request = context;
    struct pl_request *common = &request->common;
    if (!(request->format = common->format))
        return pl_error_hint(pl_error_create("export needs --format"), "it takes " FORMATS);
    struct pl_error *error = check_use(request);
    if (error) return error;
    common->reading.keeps_paths = request->format->write == export_peak;
    common->reading.with_time_stacks =
        request->format->render_stacks || common->reading.keeps_paths;
    common->question.merges_ranks = !common->reading.keeps_paths;
    PL_CLEANUP(pl_analysis_deinit) struct pl_analysis analysis;
    error = pl_request_read(common, paths, count, &analysis);
    return error ? error : request->format->write(request, &analysis);
}

static const char *take_option(void *context, int option, const char *value) {
    struct request *request = context;
    switch (option) {
    case 'm': request->measure = value; return NULL;
    case 'T': request->table = value; return NULL;
    case 'r': request->is_reduced = true; return NULL;
    default: return pl_request_take(&request->common, option, value);
    }
}

int pl_command_export(int argc, char **argv) {
    static const struct option options[] = {{"measure", required_argument, NULL, 'm'},
                                            {"table", required_argument, NULL, 'T'},
                                            {"reduced", no_argument, NULL, 'r'},
                                            PL_OUTPUT_OPTIONS,
                                            PL_FOCUS_OPTIONS,
                                            PL_LIMIT_OPTION,
                                            PL_READING_OPTIONS,
                                            PL_LAST_OPTIONS};
    struct request request = {0};
    return pl_request_serve(
        argc, argv, (struct pl_syntax){usage, options, PL_FORMATS(formats), take_option, answer},
        &request.common);
}
