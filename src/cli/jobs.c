#include "cli/jobs.h"

#include "analyze/attempts.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/ruins.h"
#include "model/merge.h"
#include "read/source.h"

enum { NOT_CHOSEN = PL_ABSENT - 1 };
enum { MOST_KEPT = 8 }; // Of runs that could be shelved, which means reading them again.

// A run that may be part of a job. Its identity has the same row.
struct pl_job_member {
    struct pl_model *model;
    uint64_t key; // The same in a second reading.
};

struct pl_job_group {
    uint32_t first;   // The row of its first member.
    uint32_t attempt; // What the plan calls it; PL_ABSENT if it is only a guess.
    struct pl_number_range period;
    struct pl_map ranks;
    struct pl_model **models;
    struct pl_job *job;
};

// Without a plan this is a guess, which is nearly always right and then saves a second reading: of
// the jobs that lack its ranks, one from its own folder, and then the nearest in time.
static struct pl_job_group *find_group(const struct pl_jobs *jobs, const struct pl_identity *own,
                                       uint32_t attempt) {
    struct pl_job_group *best = NULL;
    uint64_t least = UINT64_MAX;
    PL_EACH (group, jobs->groups) {
        const struct pl_identity *first = &jobs->identities[group->first];
        if (first->kind != own->kind || (attempt != PL_ABSENT && group->attempt != attempt) ||
            pl_ranks_clash(own->ranks, &group->ranks))
            continue;
        uint64_t distance = (uint64_t)pl_higher(pl_range_gap(group->period, own->period), 0);
        if (first->folder != own->folder) distance += (uint64_t)INT64_MAX;
        if (distance >= least) continue;
        least = distance;
        best = group;
    }
    return best;
}

// The model's address stays the same, since the list of runs holds it. It still says whose it is.
static void hollow(struct pl_model *model) {
    PL_AUTO_MODEL struct pl_model *other = pl_model_create();
    other->name = pl_model_text(other, pl_text(model, model->name));
    pl_model_append_inputs(other, model);
    other->import.is_imported = model->import.is_imported;
    other->import.rank = model->import.rank;
    PL_EACH (run, model->runs)
        arrput(other->runs,
               ((struct pl_run){.host = pl_model_text(other, pl_text(model, run->host)),
                                .job = pl_model_text(other, pl_text(model, run->job)),
                                .world_size = run->world_size}));
    PL_AUTO_ARRAY int64_t *ranks = pl_ranks_list(model);
    PL_EACH (rank, ranks)
        arrput(other->processes,
               ((struct pl_process){.role = PL_IS_RANK, .rank = (uint32_t)*rank}));
    struct pl_model contents = *model;
    *model = *other;
    *other = contents;
}

static const char *host_of(const struct pl_model *model) {
    return pl_text(model, arrlen(model->runs) ? model->runs->host : 0);
}

// Returns how many of its ranks are chosen, and gives one of them. A run without any counts as one.
static size_t count_chosen(const struct pl_jobs *jobs, const struct pl_model *model,
                           int64_t *chosen) {
    PL_AUTO_ARRAY int64_t *ranks = pl_ranks_list(model);
    if (!ranks) arrput(ranks, PL_NONE);
    size_t count = 0;
    PL_EACH (rank, ranks) {
        if (!pl_rank_choice_admits(&jobs->question.choice, *rank, host_of(model))) continue;
        *chosen = *rank;
        count++;
    }
    return count;
}

static bool is_member(const struct pl_jobs *jobs, const struct pl_model *model) {
    PL_AUTO_ARRAY int64_t *ranks = pl_ranks_list(model);
    return arrlen(model->runs) && (ranks || model->runs->job) &&
           (jobs->files > 1 || arrlen(ranks) > 1 || jobs->is_folder);
}

static struct pl_analysed_run *analyse(const struct pl_jobs *jobs, struct pl_model *model) {
    int64_t chosen;
    if (!jobs->question.merges_ranks || !is_member(jobs, model) ||
        !count_chosen(jobs, model, &chosen))
        return NULL;
    pl_selection_apply(&jobs->question.selection, model);
    struct pl_analysed_run *run = pl_zalloc(1, sizeof *run);
    *run = pl_analysed_run_make(model, jobs->question);
    return run;
}

static void *prepare(void *context, struct pl_model *model) {
    const struct pl_jobs *jobs = context;
    return jobs->has_pipe ? NULL : analyse(jobs, model);
}

static uint32_t attempt_of(const struct pl_jobs *jobs, size_t member) {
    return pl_map_get(&jobs->plan, jobs->members[member].key);
}

// Takes over the run.
static void join(struct pl_jobs *jobs, uint32_t member, struct pl_analysed_run *run) {
    struct pl_model *model = jobs->members[member].model;
    const struct pl_identity *own = &jobs->identities[member];
    uint32_t attempt = attempt_of(jobs, member);
    struct pl_job_group *group = find_group(jobs, own, attempt);
    if (!group) {
        arrput(jobs->groups, ((struct pl_job_group){member, attempt, own->period,
                                                    .job = pl_job_create(jobs->files)}));
        group = &arrlast(jobs->groups);
    }
    if (!pl_range_gap(group->period, own->period))
        group->period = pl_range_hull(group->period, own->period);
    PL_EACH (rank, own->ranks) pl_map_put(&group->ranks, (uint64_t)*rank, 0);
    pl_job_add(group->job, run, &jobs->question.choice);
    pl_analysed_run_deinit(run);
    free(run);
    pl_map_put(&jobs->roles, (uintptr_t)model, (uint32_t)(group - jobs->groups));
    arrput(group->models, model);
    // A job's only part gets the full report of a run.
    if (arrlen(group->models) == 2) hollow(*group->models);
    if (arrlen(group->models) > 1) hollow(model);
}

// Runs that were not chosen count too: they show where one attempt ends and the next begins.
static void enrol(struct pl_jobs *jobs, struct pl_model *model) {
    arrput(jobs->identities, pl_identity_make(model));
    const char *path = pl_text(model, model->inputs->path);
    uint64_t key = pl_string_hash(path);
    // Reduced captures may each have a file of that name.
    uint32_t repeat = pl_map_get(&jobs->path_counts, key) + 1;
    pl_map_put(&jobs->path_counts, key, repeat);
    arrput(jobs->members, ((struct pl_job_member){model, pl_mix(key, repeat)}));
}

static void shelve(struct pl_jobs *jobs, struct pl_model *model,
                   const struct pl_listed_file *file) {
    if (!jobs->options.shelves_runs || !file || pl_source_is_pipe(file->path) ||
        jobs->kept++ < MOST_KEPT)
        return;
    pl_map_put(&jobs->shelved, (uintptr_t)model, (uint32_t)(file - jobs->listing));
    hollow(model);
}

static void take(void *context, struct pl_model *model, void *prepared,
                 const struct pl_listed_file *file) {
    struct pl_jobs *jobs = context;
    if (prepared || is_member(jobs, model)) enrol(jobs, model);
    int64_t chosen;
    if (prepared) join(jobs, (uint32_t)arrlen(jobs->members) - 1, prepared);
    else if (!count_chosen(jobs, model, &chosen)) {
        pl_map_put(&jobs->roles, (uintptr_t)model, NOT_CHOSEN);
        hollow(model);
    } else shelve(jobs, model, file);
}

// Returns whether the groups so far are the attempts.
static bool make_plan(struct pl_jobs *jobs) {
    PL_AUTO_FREE uint32_t *attempts = pl_attempts_find(jobs->identities);
    PL_AUTO_MAP struct pl_map group_of = {0};
    bool agrees = true;
    for (uint32_t row = 0; row < arrlenu(jobs->members); row++) {
        pl_map_put(&jobs->plan, jobs->members[row].key, attempts[row]);
        uint32_t group = pl_map_get(&jobs->roles, (uintptr_t)jobs->members[row].model);
        if (group >= arrlenu(jobs->groups)) continue;
        if (pl_map_get(&group_of, attempts[row]) == PL_ABSENT)
            pl_map_put(&group_of, attempts[row], group);
        agrees &= pl_map_get(&group_of, attempts[row]) == group &&
                  attempts[jobs->groups[group].first] == attempts[row];
    }
    return agrees;
}

static void forget_runs(struct pl_jobs *jobs) {
    PL_EACH (group, jobs->groups) {
        pl_map_deinit(&group->ranks);
        arrfree(group->models);
        pl_job_destroy(group->job);
    }
    PL_EACH (identity, jobs->identities) pl_identity_deinit(identity);
    arrfree(jobs->groups);
    arrfree(jobs->identities);
    arrfree(jobs->members);
    pl_map_deinit(&jobs->roles);
    pl_map_deinit(&jobs->path_counts);
}

static char *folder_of(const struct pl_model *model) {
    return pl_path_folder(pl_text(model, model->inputs->path));
}

// With several jobs, a ruined file is only for those in its folder. Takes the ones that it places.
static void place_ruins(struct pl_jobs *jobs, struct pl_job_group *group, const char **ruins) {
    PL_AUTO_FREE char *own_folder = folder_of(*group->models);
    PL_AUTO_ARRAY const char **near = NULL;
    PL_AUTO_ARRAY const char ***places = NULL;
    PL_EACH (ruin, ruins) {
        PL_AUTO_FREE char *folder = *ruin ? pl_path_folder(*ruin) : NULL;
        if (!folder || (arrlen(jobs->groups) > 1 && strcmp(own_folder, folder) != 0)) continue;
        arrput(near, *ruin);
        arrput(places, ruin);
    }
    if (!near) return;
    PL_AUTO_ARRAY struct pl_sibling *siblings = NULL;
    for (size_t row = 0; row < arrlenu(jobs->members); row++) {
        const struct pl_model *model = jobs->members[row].model;
        uint32_t role = pl_map_get(&jobs->roles, (uintptr_t)model);
        if (role == group - jobs->groups ||
            (role == NOT_CHOSEN && attempt_of(jobs, row) == attempt_of(jobs, group->first)))
            arrput(siblings, ((struct pl_sibling){pl_text(model, model->inputs->path),
                                                  host_of(model), jobs->identities[row].ranks}));
    }
    PL_AUTO_ARRAY int64_t *ranks = pl_ruins_place(near, siblings, group->job->world_size);
    PL_EACH (rank, ranks) {
        if (pl_rank_choice_admits(&jobs->question.choice, *rank, ""))
            pl_job_add_unreadable(group->job, *rank);
    }
    for (size_t i = 0; i < arrlenu(places); i++) *places[i] = near[i];
}

// After the folder that all its files are in.
static char *name_job(const struct pl_job_group *group) {
    PL_AUTO_FREE char *folder = folder_of(*group->models);
    PL_AUTO_FREE char *common = pl_format("%s/", folder);
    PL_EACH (model, group->models) {
        const char *path = pl_text(*model, (*model)->inputs->path);
        size_t length = 0;
        while (common[length] && common[length] == path[length]) length++;
        while (length && common[length - 1] != '/') length--;
        common[length] = 0;
    }
    PL_AUTO_FREE char *whole = realpath(*common ? common : ".", NULL);
    // The folder is gone if only a reduced capture of it was kept.
    if (*common) common[strlen(common) - 1] = 0;
    const char *name = pl_path_name(whole ? whole : common);
    return pl_format("%s", *name ? name : "job");
}

static void close_jobs(struct pl_jobs *jobs, const struct pl_runs *runs) {
    PL_AUTO_ARRAY const char **ruins = NULL;
    PL_EACH (file, runs->unreadable) arrput(ruins, file->path);
    PL_AUTO_MODEL struct pl_model *taken = pl_model_create();
    PL_EACH (model, runs->models) {
        pl_model_text(taken, pl_text(*model, (*model)->name));
        if (pl_map_get(&jobs->roles, (uintptr_t)*model) == PL_ABSENT && (*model)->inputs->damage)
            arrput(ruins, pl_text(*model, (*model)->inputs->path));
    }
    PL_EACH (group, jobs->groups) {
        place_ruins(jobs, group, ruins);
        struct pl_model *joint = group->job->model;
        PL_EACH (model, group->models)
            group->job->parts[model - group->models].name =
                pl_model_text(joint, pl_text(*model, (*model)->name));
        joint->name = group->job->parts->name;
        if (arrlen(group->models) == 1) continue;
        PL_AUTO_FREE char *name = name_job(group);
        PL_AUTO_FREE char *numbered = pl_format("%s#%td", name, group - jobs->groups + 1);
        size_t known = arrlenu(taken->texts);
        joint->name = pl_model_text(joint, pl_model_text(taken, name) < known ? numbered : name);
    }
}

struct pl_runs pl_jobs_read(struct pl_jobs *jobs, const struct pl_listed_file *files,
                            struct pl_read_options options) {
    PL_EACH (file, files) jobs->has_pipe |= !file->bytes && pl_source_is_pipe(file->path);
    jobs->listing = files;
    jobs->options = options;
    struct pl_run_taker taker = {jobs, prepare, take, &jobs->files};
    struct pl_runs runs = pl_read_runs(files, options, taker);
    if (!make_plan(jobs)) {
        forget_runs(jobs);
        pl_runs_deinit(&runs);
        jobs->files = arrlenu(files);
        runs = pl_read_runs(files, options, taker);
    }
    for (uint32_t row = 0; jobs->has_pipe && row < arrlenu(jobs->members); row++) {
        struct pl_analysed_run *run = analyse(jobs, jobs->members[row].model);
        if (run) join(jobs, row, run);
    }
    close_jobs(jobs, &runs);
    return runs;
}

bool pl_jobs_reports_on(const struct pl_jobs *jobs, const struct pl_model *model) {
    uint32_t role = pl_map_get(&jobs->roles, (uintptr_t)model);
    return role == PL_ABSENT || (role != NOT_CHOSEN && *jobs->groups[role].models == model);
}

bool pl_jobs_lack_ranks(const struct pl_jobs *jobs) {
    // By attempt. None has a rank twice.
    PL_AUTO_FREE uint64_t *counts = pl_zalloc(arrlenu(jobs->members), sizeof *counts);
    for (size_t row = 0; row < arrlenu(jobs->members); row++)
        PL_EACH (rank, jobs->identities[row].ranks)
            counts[attempt_of(jobs, row)] += *rank < jobs->members[row].model->runs->world_size;
    for (size_t row = 0; row < arrlenu(jobs->members); row++) {
        const struct pl_model *model = jobs->members[row].model;
        if (!model->import.is_imported && jobs->identities[row].ranks &&
            counts[attempt_of(jobs, row)] < model->runs->world_size)
            return true;
    }
    return false;
}

// Of the one rank that was chosen, if it is a process under a launcher; else 0.
static uint32_t chosen_pid(const struct pl_jobs *jobs, const struct pl_model *model) {
    int64_t chosen;
    if (!jobs->question.choice.ranks || arrlen(model->processes) <= PL_ROOT_PROCESS ||
        count_chosen(jobs, model, &chosen) != 1)
        return 0;
    uint32_t pid = 0;
    PL_EACH (process, model->processes) {
        if (process->role != PL_IS_RANK || process->rank != chosen) continue;
        if (pid) return 0; // It was restarted, and neither process is the whole of it.
        pid = process->pid;
    }
    return pl_process_rank(model, PL_ROOT_PROCESS) == PL_NONE ? pid : 0;
}

struct pl_error *pl_jobs_report(struct pl_jobs *jobs, const struct pl_model *model,
                                struct pl_report *report) {
    struct pl_question question = jobs->question;
    uint32_t role = pl_map_get(&jobs->roles, (uintptr_t)model);
    if (pl_map_get(&jobs->shelved, (uintptr_t)model) != PL_ABSENT) {
        *report = (struct pl_report){model, question, .subject = model->processes};
        if (model->runs) report->run = *model->runs;
        return NULL;
    }
    if (role == PL_ABSENT) {
        if (!question.pid) question.pid = chosen_pid(jobs, model);
        return pl_report_make(model, question, report);
    }
    struct pl_job *job = jobs->groups[role].job;
    if (arrlen(job->parts) > 1) {
        *report = pl_job_merge(job, question);
        return NULL;
    }
    // One rank of a capture that has a launcher is explained as a process is.
    bool is_one_chosen = question.choice.ranks && arrlen(job->ranks) == 1;
    if (is_one_chosen && job->ranks->process > PL_ROOT_PROCESS)
        question.pid = model->processes[job->ranks->process].pid;
    struct pl_error *error = pl_report_make(model, question, report);
    if (!error && !is_one_chosen && (arrlen(job->ranks) > 1 || job->world_size > 1))
        pl_job_attach(job, report);
    return error;
}

static struct pl_error *lend(void *context, const struct pl_report *run, struct pl_loan *loan) {
    struct pl_jobs *jobs = context;
    uint32_t row = pl_map_get(&jobs->shelved, (uintptr_t)run->model);
    loan->report = run;
    if (row == PL_ABSENT) return NULL;
    PL_AUTO_ARRAY struct pl_listed_file *files = NULL;
    arrput(files, jobs->listing[row]);
    PL_CLEANUP(pl_runs_deinit)
    struct pl_runs runs = pl_read_runs(files, jobs->options, (struct pl_run_taker){0});
    if (arrlen(runs.models) != 1)
        return pl_error_create("%s: it changed while it was being read", files->path);
    pl_selection_apply(&jobs->question.selection, *runs.models);
    struct pl_error *error = pl_jobs_report(jobs, *runs.models, &loan->own);
    if (error) return error;
    loan->model = arrpop(runs.models);
    loan->report = &loan->own;
    return NULL;
}

struct pl_shelf pl_jobs_shelf(struct pl_jobs *jobs) {
    return (struct pl_shelf){jobs, lend};
}

void pl_jobs_deinit(struct pl_jobs *jobs) {
    pl_map_deinit(&jobs->shelved);
    forget_runs(jobs);
    pl_map_deinit(&jobs->plan);
}
