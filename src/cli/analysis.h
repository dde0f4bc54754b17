// What the commands that analyse files share: reading them, warning, and writing a result.
#pragma once

#include "cli/jobs.h"
#include "render/render.h"

struct pl_analysis {
    struct pl_listed_file *files;
    struct pl_runs runs;
    struct pl_jobs jobs;
    struct pl_report *reports;
    bool is_repeat; // Of an earlier reading, which gave the warnings. Set it after listing.
};

// An error if nothing could be read, or if no run can answer the question. Deinit in any case.
struct pl_error *pl_analysis_list(struct pl_analysis *analysis, char *const *paths, size_t count,
                                  const char *output);
struct pl_error *pl_analysis_run(struct pl_analysis *analysis, struct pl_read_options options,
                                 struct pl_question question);
void pl_analysis_deinit(struct pl_analysis *analysis);

struct pl_reports pl_analysis_reports(const struct pl_analysis *analysis);
// To standard output if `path` is NULL. The stream decides the width and the colour.
struct pl_error *pl_reports_write(struct pl_reports reports, pl_renderer *render,
                                  struct pl_render_options wishes, const char *path);

typedef void pl_file_writer(FILE *out, size_t index, const void *context);
// Writes a file for each name or, if one is an input or cannot be written, none. Takes the stb_ds
// array and the names.
struct pl_error *pl_analysis_write_folder(const struct pl_analysis *analysis, const char *folder,
                                          char **names, pl_file_writer *write, const void *context);

struct pl_report_format {
    const char *name;
    pl_renderer *render;
};
