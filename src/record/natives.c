#include "record/natives.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "model/tracks.h"
#include "record/budget.h"
#include "record/origin.h"
#include "record/worker.h"
#include "symbols/symbols.h"

// Each look-up reads a whole symbol table. A short job should pay for that once, at its end.
#define INSTALLED_DELAY_NS (5 * PL_SECOND)
enum { MOST_HELD_OPEN = 256, TIME_PER_INSTALLED_COST = 2000, TIME_PER_OWN_COST = 100 };

struct unnamed {
    uint32_t frame, offset;
};

struct module {
    const char *path;
    uint32_t path_text;
    bool is_users;
    int fd; // Held for the user's own, which may be rebuilt or deleted while the job runs.
    uint64_t version; // Of its file, when the job was first seen to use it.
    bool is_missed;
    struct pl_symbol_file *symbols; // The worker's alone.
    struct unnamed *unnamed;
    struct pl_budget budget;
};

struct batch {
    struct module *module;
    struct unnamed *frames;
    struct pl_lookup *lookups;
    bool is_trusted; // The file was read, and is the one that the job loaded.
};

struct pl_natives {
    struct pl_model *model;
    struct pl_sources *sources;
    struct pl_worker *worker;
    struct pl_map index;
    struct module **modules, **waiting;
    size_t held_open;
};

static int by_offset(const void *a, const void *b) {
    return pl_compare(((const struct unnamed *)a)->offset, ((const struct unnamed *)b)->offset);
}

static int open_module(const struct module *module) {
    return open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

// 0 if there is no such file.
static uint64_t version_of(const struct module *module) {
    struct stat status;
    if (module->fd >= 0 ? fstat(module->fd, &status) : stat(module->path, &status)) return 0;
    return pl_mix(pl_mix(0, (uint64_t)status.st_size),
                  (uint64_t)status.st_mtim.tv_sec * PL_SECOND + (uint64_t)status.st_mtim.tv_nsec);
}

static void look_up(struct batch *batch) {
    struct module *module = batch->module;
    if (version_of(module) != module->version) return;
    if (!module->symbols) {
        PL_AUTO_CLOSE int fd = module->fd >= 0 ? dup(module->fd) : open_module(module);
        module->symbols = pl_symbol_file_open(fd);
    }
    if (!module->symbols) return;
    PL_SORT(batch->frames, by_offset);
    // A return address may belong to the next line; the byte before it is in the call.
    PL_EACH (frame, batch->frames)
        arrput(batch->lookups, (struct pl_lookup){.address = frame->offset - 1u});
    pl_symbols_resolve(module->symbols, batch->lookups, arrlenu(batch->lookups), module->is_users);
    batch->is_trusted = version_of(module) == module->version;
    if (module->fd >= 0) return;
    pl_symbol_file_close(module->symbols);
    module->symbols = NULL;
}

static void look_up_all(void *batches) {
    PL_EACH (batch, (struct batch *)batches) look_up(batch);
}

struct pl_natives *pl_natives_create(struct pl_model *model, struct pl_sources *sources) {
    struct pl_natives *natives = pl_zalloc(1, sizeof *natives);
    *natives = (struct pl_natives){model, sources, pl_worker_create(look_up_all), .held_open = 0};
    return natives;
}

void pl_natives_destroy(struct pl_natives *natives) {
    pl_worker_destroy(natives->worker);
    PL_EACH (module, natives->modules) {
        pl_symbol_file_close((*module)->symbols);
        pl_fd_drop(&(*module)->fd);
        arrfree((*module)->unnamed);
        free(*module);
    }
    arrfree(natives->modules);
    arrfree(natives->waiting);
    pl_map_deinit(&natives->index);
    free(natives);
}

void pl_natives_add_module(struct pl_natives *natives, uint64_t key, const char *path,
                           bool is_interpreter) {
    if (pl_map_get(&natives->index, key) != PL_ABSENT) return;
    struct module *module = pl_zalloc(1, sizeof *module);
    module->path_text = pl_model_text(natives->model, path);
    module->path = pl_text(natives->model, module->path_text);
    module->is_users = pl_selection_admits(&natives->sources->selection, path,
                                           !is_interpreter && !pl_origin_is_installed(path));
    module->fd = module->is_users && natives->held_open < MOST_HELD_OPEN ? open_module(module) : -1;
    natives->held_open += module->fd >= 0;
    module->version = version_of(module);
    module->budget = module->is_users
                         ? (struct pl_budget){TIME_PER_OWN_COST, PL_SECOND, 0}
                         : (struct pl_budget){TIME_PER_INSTALLED_COST, 0, INSTALLED_DELAY_NS};
    pl_map_put(&natives->index, key, (uint32_t)arrlen(natives->modules));
    arrput(natives->modules, module);
}

bool pl_natives_is_users(const struct pl_natives *natives, uint64_t module_key) {
    uint32_t index = pl_map_get(&natives->index, module_key);
    return index != PL_ABSENT && natives->modules[index]->is_users;
}

uint32_t pl_natives_add_frame(struct pl_natives *natives, uint64_t module_key, uint32_t offset) {
    uint32_t index = pl_map_get(&natives->index, module_key);
    if (index == PL_ABSENT) return 0;
    struct module *module = natives->modules[index];
    struct pl_frame frame = {.module = module->path_text,
                             .offset = offset,
                             .flags = module->is_users ? PL_FRAME_USER : 0};
    uint32_t row = PL_MODEL_ADD(natives->model, PL_FRAMES, frames, frame);
    if (!module->unnamed) arrput(natives->waiting, module);
    arrput(module->unnamed, ((struct unnamed){row, offset}));
    return row;
}

static void name_frame(struct pl_natives *natives, uint32_t row,
                       const struct pl_location *locations) {
    struct pl_model *model = natives->model;
    const struct pl_frame unnamed = model->frames[row];
    PL_EACH (location, locations) {
        struct pl_frame frame = unnamed;
        frame.function = pl_model_text(model, location->function);
        frame.file = pl_model_text(model, location->file);
        frame.line = location->line;
        if (frame.file)
            frame.flags = pl_sources_admit(
                natives->sources, model, frame.file,
                (struct pl_source_user){getpid(),
                                        arrlen(model->runs) ? model->runs->started_unix_ns : 0});
        if (location != &arrlast(locations))
            frame.inlined_into = PL_MODEL_ADD(model, PL_FRAMES, frames, unnamed);
        *PL_MODEL_EDIT(model, PL_FRAMES, frames, row) = frame;
        row = frame.inlined_into;
    }
}

static void note_missed(struct pl_natives *natives, struct module *module) {
    bool is_kernels = pl_text_starts(pl_path_name(module->path), "linux-vdso"); // It has no file.
    if (!module->is_missed && !is_kernels)
        pl_sources_notice(
            natives->sources, natives->model, *module->path ? module->path : "a program",
            "changed or could not be read, so some of its functions and lines have no names");
    module->is_missed = true;
}

static void take_in(struct pl_natives *natives, struct batch *done, int64_t cost_ns, bool is_last,
                    int64_t time_ns) {
    PL_AUTO_ARRAY struct batch *batches = done;
    if (!batches) return;
    int64_t start_ns = pl_thread_cpu_ns();
    PL_EACH (batch, batches) {
        for (size_t i = 0; i < arrlenu(batch->lookups); i++) {
            if (batch->is_trusted)
                name_frame(natives, batch->frames[i].frame, batch->lookups[i].locations);
            pl_lookup_deinit(&batch->lookups[i]);
        }
        if (!batch->is_trusted) note_missed(natives, batch->module);
    }
    bool has_lines = false;
    PL_EACH (batch, batches) has_lines |= batch->module->is_users;
    if (!is_last) pl_tracks_reassign(natives->model, time_ns, has_lines);
    cost_ns += pl_thread_cpu_ns() - start_ns;
    PL_EACH (batch, batches) {
        pl_budget_spend(&batch->module->budget, time_ns, cost_ns);
        arrfree(batch->lookups);
        arrfree(batch->frames);
    }
}

static void collect(struct pl_natives *natives, bool wait, int64_t time_ns) {
    int64_t cost_ns = 0;
    struct batch *batches = pl_worker_collect(natives->worker, wait, &cost_ns);
    take_in(natives, batches, cost_ns, wait, time_ns);
}

static struct batch *take_due(struct pl_natives *natives, int64_t time_ns, bool urgent) {
    struct batch *batches = NULL;
    for (size_t i = arrlenu(natives->waiting); i--;) {
        struct module *module = natives->waiting[i];
        if (!pl_budget_allows(&module->budget, time_ns, urgent)) continue;
        arrput(batches, ((struct batch){module, module->unnamed}));
        module->unnamed = NULL;
        arrdelswap(natives->waiting, i);
    }
    return batches;
}

void pl_natives_tick(struct pl_natives *natives, int64_t time_ns, bool urgent) {
    collect(natives, false, time_ns);
    struct batch *batches =
        pl_worker_idle(natives->worker) ? take_due(natives, time_ns, urgent) : NULL;
    if (batches) pl_worker_submit(natives->worker, batches);
}

void pl_natives_finish(struct pl_natives *natives) {
    collect(natives, true, 0);
    // On this thread: there is nothing else to do, and libpeakline must start none.
    struct batch *batches = take_due(natives, INT64_MAX / 2, false);
    look_up_all(batches);
    take_in(natives, batches, 0, true, 0);
}
