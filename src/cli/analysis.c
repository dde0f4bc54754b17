#include "cli/analysis.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "read/step_file.h"

enum { MOST_WARNINGS = 10 };

// PL_ABSENT if the path, which may be NULL, names none of those files.
static uint32_t find_file(const struct pl_map *files, const char *path) {
    struct stat status;
    return path && !stat(path, &status) ? pl_map_get(files, pl_file_identity(&status)) : PL_ABSENT;
}

// An error if any of the outputs is one of the inputs.
static struct pl_error *protect(const struct pl_analysis *analysis, const char *const *outputs,
                                size_t count) {
    PL_AUTO_MAP struct pl_map existing = {0};
    struct stat status;
    for (uint32_t i = 0; i < count; i++)
        if (!stat(outputs[i], &status) && S_ISREG(status.st_mode))
            pl_map_put(&existing, pl_file_identity(&status), i);
    if (!existing.count) return NULL;
    PL_EACH (file, analysis->files) {
        PL_AUTO_FREE char *size_path = file->phase ? pl_step_file_find_size(file) : NULL;
        size_t clash =
            pl_min(find_file(&existing, strcmp(file->path, "-") ? file->path : "/dev/stdin"),
                   find_file(&existing, size_path));
        if (clash < count)
            return pl_error_create("%s: the output would replace the input", outputs[clash]);
    }
    return NULL;
}

struct pl_error *pl_analysis_list(struct pl_analysis *analysis, char *const *paths, size_t count,
                                  const char *output) {
    *analysis = (struct pl_analysis){.files = pl_listing_make(paths, count)};
    if (!analysis->files)
        return pl_error_create("a step's size file is read with its trace, not alone");
    analysis->jobs.files = arrlenu(analysis->files);
    analysis->jobs.is_folder = strcmp(analysis->files->path, *paths) != 0;
    return protect(analysis, &output, output != NULL);
}

static bool may_warn(size_t *count) {
    if (++*count == MOST_WARNINGS + 1)
        pl_error_report(pl_error_create("warning: there is more; --format json lists it all"));
    return *count <= MOST_WARNINGS;
}

// On standard error: damage, and the files that could not be read.
static void warn(const struct pl_analysis *analysis) {
    size_t unread = 0, damaged = 0;
    PL_EACH (file, analysis->runs.unreadable) {
        if (!may_warn(&unread)) break;
        pl_error_report(pl_error_hint(
            pl_error_create("%s%s: %s", analysis->runs.models ? "warning: skipped " : "",
                            file->path, file->error->message),
            file->error->hint));
    }
    PL_EACH (model, analysis->runs.models) {
        PL_EACH (input, (*model)->inputs) {
            PL_EACH (damage, input->damage) {
                if (!may_warn(&damaged)) return;
                PL_AUTO_FREE char *times = pl_format(
                    damage->count > 1 ? " (the first of %" PRIu64 " times)" : "", damage->count);
                pl_error_report(pl_error_create("warning: %s: byte %" PRIu64 ": %s%s",
                                                pl_text(*model, input->path), damage->offset,
                                                damage->what, times));
            }
        }
    }
}

static struct pl_error *check_moment(const struct pl_model *model, int64_t at_ns,
                                     const char *asker) {
    int64_t duration_ns = arrlen(model->runs) ? model->runs[0].duration_ns : 0;
    if (at_ns == PL_NONE) return NULL;
    if (model->import.is_imported && (model->import.is_untimed || !model->import.has_history))
        return pl_error_create("%s needs memory over time, which this input does not have", asker);
    if (model->import.is_imported && !strcmp(model->inputs->format, "step-traces"))
        return pl_error_hint(
            pl_error_create("%s needs one trace, not a run of one for each step", asker),
            "peakline report --at SECONDS - < FILE");
    if (at_ns <= duration_ns) return NULL;
    return pl_error_create("%s is past the end of the input, which covers %s", asker,
                           pl_duration_text(duration_ns).text);
}

struct pl_error *pl_analysis_run(struct pl_analysis *analysis, struct pl_read_options options,
                                 struct pl_question question) {
    // Buffers of a few MiB come and go with each file; keeping them saves faulting them in anew.
    mallopt(M_MMAP_THRESHOLD, 4 * PL_MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * PL_MIB);
    options.replay.at_ns = question.at_ns;
    options.replay.spike_bytes = question.spike_bytes;
    // A moment or a process is one file's own.
    question.merges_ranks &= question.at_ns == PL_NONE && !question.pid;
    analysis->jobs.question = question;
    analysis->runs = pl_jobs_read(&analysis->jobs, analysis->files, options);
    if (!analysis->is_repeat || !analysis->runs.models) warn(analysis);
    if (!analysis->runs.models) return pl_error_create("%s", "");
    size_t chosen = 0;
    PL_EACH (model, analysis->runs.models) chosen += pl_jobs_reports_on(&analysis->jobs, *model);
    if (!chosen)
        return pl_error_hint(pl_error_create("no input has that rank or host"),
                             "the report without --rank and --host lists them");
    PL_EACH (model, analysis->runs.models) {
        if (!pl_jobs_reports_on(&analysis->jobs, *model)) continue;
        struct pl_report report;
        pl_selection_apply(&question.selection, *model);
        struct pl_error *error =
            check_moment(*model, question.at_ns, analysis->is_repeat ? "the moment" : "--at");
        if (!error) error = pl_jobs_report(&analysis->jobs, *model, &report);
        if (!error) arrput(analysis->reports, report);
        else if (chosen == 1) return error;
        else
            pl_error_report(pl_error_prefix(pl_error_prefix(error, pl_text(*model, (*model)->name)),
                                            "warning: left out"));
    }
    return analysis->reports ? NULL : pl_error_create("no input can answer that");
}

void pl_analysis_deinit(struct pl_analysis *analysis) {
    PL_EACH (report, analysis->reports) pl_report_deinit(report);
    arrfree(analysis->reports);
    pl_jobs_deinit(&analysis->jobs);
    pl_runs_deinit(&analysis->runs);
    pl_listing_free(analysis->files);
}

struct pl_reports pl_analysis_reports(const struct pl_analysis *analysis) {
    return (struct pl_reports){analysis->reports, arrlenu(analysis->reports),
                               analysis->runs.unreadable};
}

struct pl_error *pl_reports_write(struct pl_reports reports, pl_renderer *render,
                                  struct pl_render_options wishes, const char *path) {
    struct pl_output output;
    struct pl_error *error = pl_output_open(path, &output);
    if (error) return error;
    struct pl_render_options options = pl_render_options_for(output.stream);
    options.top = wishes.top;
    options.all_lines = wishes.all_lines;
    render(output.stream, reports, options);
    return pl_output_finish(&output);
}

struct pl_error *pl_analysis_write_folder(const struct pl_analysis *analysis, const char *folder,
                                          char **names, pl_file_writer *write,
                                          const void *context) {
    size_t count = arrlenu(names);
    PL_EACH (name, names) {
        PL_AUTO_FREE char *bare = *name;
        *name = pl_format("%s%s%s", folder, pl_text_ends(folder, "/") ? "" : "/", bare);
    }
    PL_AUTO_FREE struct pl_output *outputs = pl_zalloc(count, sizeof *outputs);
    struct pl_error *error = protect(analysis, (const char *const *)names, count);
    if (!error) error = pl_folder_make(folder);
    for (size_t i = 0; i < count && !error; i++) {
        if ((error = pl_output_open(names[i], &outputs[i]))) break;
        write(outputs[i].stream, i, context);
        error = pl_output_seal(&outputs[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (error) pl_output_abandon(&outputs[i]);
        else error = pl_output_finish(&outputs[i]);
        free(names[i]);
    }
    arrfree(names);
    return error;
}
