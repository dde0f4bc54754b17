#include "read/read.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/pipeline.h"
#include "base/text.h"
#include "capture/reduced.h"
#include "model/merge.h"
#include "read/formats.h"
#include "read/rss_log.h"
#include "read/source.h"
#include "read/step_file.h"

struct job {
    const struct pl_listed_file *file;
    struct pl_step step;
    struct pl_reading reading;
    struct pl_error *error;
    void *prepared;
};

struct gathering {
    const struct pl_listed_file *files;
    size_t next;
    uint64_t total_bytes;
    struct pl_read_options options;
    struct pl_progress progress;
    struct pl_runs runs;
    struct pl_run_taker taker;
    struct pl_model **joint; // The runs of several files.
    // The runs that the present family's files join.
    uint32_t family;
    struct pl_model *steps;
    const char *series;
    struct pl_reading log;
};

static bool produce(void *context, void *slot) {
    struct gathering *gathering = context;
    if (gathering->next == arrlenu(gathering->files)) return false;
    *(struct job *)slot = (struct job){.file = &gathering->files[gathering->next++]};
    return true;
}

static int64_t rank_in(const char *name) {
    for (const char *at = name; (at = strcasestr(at, "rank")); at++) {
        const char *digits = at + strlen("rank");
        digits += *digits && strchr("-_=. ", *digits);
        // "local_rank_0" is on every host, and "crank2" is no rank.
        bool is_local = at - name >= 6 && !strncasecmp(at - 6, "local", 5);
        if (!isdigit((unsigned char)*digits) || is_local ||
            (at > name && islower((unsigned char)at[-1]) && *at == 'r'))
            continue;
        long long rank = strtoll(digits, NULL, 10);
        if (rank < PL_MOST_RANKS) return rank;
    }
    return PL_NONE;
}

int64_t pl_path_rank(const char *path) {
    PL_AUTO_FREE char *folder = pl_path_folder(path);
    int64_t rank = rank_in(pl_path_name(path));
    return rank == PL_NONE ? rank_in(pl_path_name(folder)) : rank;
}

static bool is_part_of_run(const struct pl_model *model) {
    return model->import.is_rss_log || !strcmp(model->inputs->format, "step-traces");
}

static struct pl_error *read_path(struct pl_reading *reading, const char *path,
                                  struct pl_progress *progress) {
    struct pl_error *error = pl_source_open(path, progress, &reading->stream);
    if (!error) error = pl_read_any(reading, path);
    pl_stream_destroy(reading->stream);
    reading->stream = NULL;
    return error;
}

// Takes the file's reduced copy for the file, if there is one and it makes no difference. The files
// of an RSS log have to be replayed together.
static bool read_part(struct pl_reading *reading, const char *path) {
    struct pl_read_options options = reading->options;
    if (!options.parts || options.replay.spike_bytes != PL_NONE || options.columns) return false;
    // A link keeps its own name, which may give a step or a rank.
    PL_AUTO_FREE char *folder = pl_path_folder(path);
    PL_AUTO_FREE char *real_folder = realpath(folder, NULL);
    if (!real_folder) return false;
    PL_AUTO_FREE char *real = pl_format("%s/%s", real_folder, pl_path_name(path));
    PL_AUTO_FREE char *part = pl_format("%s%s", options.parts, real);
    PL_CLEANUP(pl_reading_deinit) struct pl_reading copy = {.options = options};
    pl_error_destroy(read_path(&copy, part, NULL));
    struct pl_model *model = arrlen(copy.reduced) == 1 ? *copy.reduced : NULL;
    if (!model || model->import.is_rss_log || arrlen(model->inputs) != 1 ||
        strcmp(pl_text(model, model->inputs->path), real) != 0)
        return false;
    model->inputs->path = pl_model_text(model, path);
    reading->model = arrpop(copy.reduced);
    return true;
}

static void work(void *context, void *slot) {
    struct gathering *gathering = context;
    struct job *job = slot;
    const struct pl_listed_file *file = job->file;
    struct pl_reading *reading = &job->reading;
    if (file->failure) {
        job->error =
            pl_error_create("%s", file->failure == ENODATA ? "the folder has nothing to read"
                                                           : strerror(file->failure));
        return;
    }
    reading->options = gathering->options;
    // Each file gets its share of the threads, so that one large file among small ones has all.
    if (file->bytes)
        reading->options.threads =
            pl_scale(gathering->options.threads, file->bytes - 1, gathering->total_bytes) + 1;
    if (file->phase) {
        job->step = pl_step_file_describe(file);
        reading->step = &job->step;
    }
    if (!read_part(reading, file->path))
        job->error = read_path(reading, file->path, &gathering->progress);
    struct pl_model *model = reading->model;
    if (job->error || reading->reduced) return;
    if (model->import.rank == PL_NONE &&
        (model->import.has_spans || !strcmp(model->inputs->format, "cuda-snapshot")))
        model->import.rank = pl_path_rank(file->path);
    if (gathering->taker.prepare && !is_part_of_run(model))
        job->prepared = gathering->taker.prepare(gathering->taker.context, model);
}

static struct pl_model *add_run(struct gathering *gathering, struct pl_model *model,
                                const char *path) {
    model->name = pl_model_text(model, path);
    arrput(gathering->runs.models, model);
    return model;
}

static struct pl_model *add_joint_run(struct gathering *gathering,
                                      const struct pl_listed_file *file) {
    bool is_alone = (file == gathering->files || file[-1].family != file->family) &&
                    (file == &arrlast(gathering->files) || file[1].family != file->family);
    PL_AUTO_FREE char *whole =
        pl_text_ends(file->folder, ".") ? realpath(file->folder, NULL) : NULL;
    PL_AUTO_FREE char *folder =
        pl_format(file->series ? "%s/%s" : "%s", whole ? whole : file->folder, file->series);
    arrput(gathering->joint, pl_model_create_imported());
    return add_run(gathering, arrlast(gathering->joint),
                   is_alone && file->number == PL_NONE ? file->path : folder);
}

static void end_family(struct gathering *gathering) {
    if (gathering->log.model) pl_rss_log_finish(&gathering->log);
    gathering->log = (struct pl_reading){.options = gathering->options};
    gathering->steps = NULL;
    struct pl_run_taker taker = gathering->taker;
    PL_EACH (model, gathering->joint) {
        if (taker.take)
            taker.take(taker.context, *model, taker.prepare(taker.context, *model), NULL);
    }
    arrfree(gathering->joint);
}

static void add_reduced_runs(struct gathering *gathering, struct job *job) {
    struct pl_run_taker taker = gathering->taker;
    PL_AUTO_ARRAY struct pl_model **models = job->reading.reduced;
    job->reading.reduced = NULL;
    size_t files = 0;
    PL_EACH (model, models) files += arrlenu((*model)->inputs);
    if (taker.files) *taker.files += files - 1;
    PL_EACH (model, models) {
        struct pl_unreadable file;
        if (pl_reduced_take_unreadable(*model, &file)) {
            arrput(gathering->runs.unreadable, file);
            pl_model_destroy(*model);
            continue;
        }
        arrput(gathering->runs.models, *model);
        if (taker.take)
            taker.take(taker.context, *model, taker.prepare(taker.context, *model),
                       arrlen(models) == 1 ? job->file : NULL);
    }
}

static void commit(void *context, void *slot) {
    struct gathering *gathering = context;
    struct job *job = slot;
    struct pl_model *part = job->reading.model;
    if (job->file->family != gathering->family) end_family(gathering);
    gathering->family = job->file->family;
    if (job->error)
        arrput(gathering->runs.unreadable,
               ((struct pl_unreadable){pl_format("%s", job->file->path), job->error}));
    else if (job->reading.reduced) add_reduced_runs(gathering, job);
    else if (part->import.is_rss_log) {
        if (!gathering->log.model) gathering->log.model = add_joint_run(gathering, job->file);
        pl_rss_log_join(&gathering->log, &job->reading);
    } else if (!strcmp(part->inputs->format, "step-traces")) {
        const char *series = job->file->series;
        if (!gathering->steps || (series && strcmp(series, gathering->series) != 0))
            gathering->steps = add_joint_run(gathering, job->file);
        gathering->series = series ? series : "";
        pl_model_append(gathering->steps, part);
    } else {
        add_run(gathering, part, job->file->path);
        job->reading.model = NULL;
        if (gathering->taker.take)
            gathering->taker.take(gathering->taker.context, part, job->prepared, job->file);
    }
    pl_reading_deinit(&job->reading);
}

static const char *last_parts(const char *path, size_t count) {
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --count)) start--;
    return start;
}

// Each run is called by as little of the end of its path as tells all of them apart.
static void shorten_names(struct pl_model **models) {
    enum { MOST_PARTS = 8 };
    size_t parts = 1;
    for (; parts < MOST_PARTS; parts++) {
        PL_AUTO_MODEL struct pl_model *paths = pl_model_create();
        PL_AUTO_MODEL struct pl_model *names = pl_model_create();
        PL_EACH (model, models) {
            pl_model_text(paths, pl_text(*model, (*model)->name));
            pl_model_text(names, last_parts(pl_text(*model, (*model)->name), parts));
        }
        if (arrlen(names->texts) == arrlen(paths->texts)) break;
    }
    PL_AUTO_MODEL struct pl_model *taken = pl_model_create();
    PL_EACH (model, models) {
        const char *name = last_parts(pl_text(*model, (*model)->name), parts);
        size_t known = arrlenu(taken->texts);
        PL_AUTO_FREE char *numbered = pl_format("%s#%td", name, model - models + 1);
        (*model)->name =
            pl_model_text(*model, pl_model_text(taken, name) < known ? numbered : name);
    }
}

struct pl_runs pl_read_runs(const struct pl_listed_file *files, struct pl_read_options options,
                            struct pl_run_taker taker) {
    struct gathering gathering = {
        .files = files, .options = options, .taker = taker, .log.options = options};
    PL_EACH (file, files) gathering.total_bytes += file->bytes;

    pl_progress_start(&gathering.progress, gathering.total_bytes);
    struct pl_pipeline pipeline = {&gathering, sizeof(struct job), produce, work, commit, NULL};
    pl_pipeline_run(&pipeline, options.threads);
    end_family(&gathering);
    pl_progress_finish(&gathering.progress);
    if (!options.keeps_paths) shorten_names(gathering.runs.models);
    return gathering.runs;
}

void pl_runs_deinit(struct pl_runs *runs) {
    PL_EACH (model, runs->models) pl_model_destroy(*model);
    PL_EACH (file, runs->unreadable) {
        free(file->path);
        pl_error_destroy(file->error);
    }
    arrfree(runs->models);
    arrfree(runs->unreadable);
}
