// Sorts runs into jobs as they are read, and lets go of each once its job has what it needs.
#pragma once

#include "analyze/job.h"
#include "analyze/shelf.h"
#include "read/read.h"

struct pl_jobs {
    struct pl_question question;
    const struct pl_listed_file *listing;
    struct pl_read_options options;
    _Atomic size_t files;
    size_t kept;
    struct pl_map shelved; // By a model's address: its file's row of the listing.
    bool is_folder;        // So other ranks' files may be missing from it.
    bool has_pipe;         // It cannot be read twice, so all runs are held until the plan is made.
    struct pl_identity *identities;
    struct pl_job_member *members;
    struct pl_job_group *groups;
    struct pl_map plan, path_counts; // The plan has each member's attempt, by its key.
    struct pl_map roles;             // By a model's address: its group, or that it was not chosen.
};

// A model that it has let go of keeps only its name and its inputs. Which job a run belongs to is
// known only when all have been read; if a guess turns out wrong, they are read again.
struct pl_runs pl_jobs_read(struct pl_jobs *jobs, const struct pl_listed_file *files,
                            struct pl_read_options options);
// False if --rank or --host left the model out, or if an earlier model's report covers it.
bool pl_jobs_reports_on(const struct pl_jobs *jobs, const struct pl_model *model);
// Whether some attempt at a job has no capture of some rank. Traces are often of a few only.
bool pl_jobs_lack_ranks(const struct pl_jobs *jobs);
// Of the model alone, or of the job that it is the first part of.
struct pl_error *pl_jobs_report(struct pl_jobs *jobs, const struct pl_model *model,
                                struct pl_report *report);
struct pl_shelf pl_jobs_shelf(struct pl_jobs *jobs);
// The reports must be gone by then.
void pl_jobs_deinit(struct pl_jobs *jobs);
