// grown_capture PATH NAME=COUNT...: writes the capture of a made-up job that is small in every
// dimension but those named. With several ranks, PATH is a folder.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/writer.h"
#include "model/ledger.h"
#include "model/marks.h"
#include "model/tracks.h"

enum dimension {
    STACKS,
    LINES,
    FILES,
    DEPTH,
    WIDTH,
    NATIVES,
    PROCESSES,
    DEVICES,
    MOMENTS,
    STEPS,
    TAGS,
    REFUSALS,
    RANKS,
    DIMENSION_COUNT
};
static const char *const names[DIMENSION_COUNT] = {
    "stacks",  "lines",   "files", "depth", "width",    "natives", "processes",
    "devices", "moments", "steps", "tags",  "refusals", "ranks"};
static uint32_t counts[DIMENSION_COUNT] = {8, 8, 1, 6, 1, 0, 1, 1, 12, 4, 0, 0, 1};

// Each line has a function of its own, and they are dealt to the files in turn.
static uint32_t *add_code(struct pl_model *model) {
    uint32_t *frames = NULL;
    for (uint32_t file = 0; file < counts[FILES]; file++) {
        PL_AUTO_FREE char *path = pl_format("/job/part_%u.py", file), *text = NULL;
        FILE *source = open_memstream(&text, &(size_t){0});
        struct pl_frame frame = {pl_model_text(model, path),
                                 .flags = PL_FRAME_PYTHON | PL_FRAME_USER};
        for (uint32_t i = file; i < counts[LINES]; i += counts[FILES]) {
            PL_AUTO_FREE char *name = pl_format("work_%u", i);
            fprintf(source, "def %s(x):\n    kept.append(x", name);
            for (uint32_t term = 0; term < counts[WIDTH]; term++) fputs(" + f(x)", source);
            fputs(")\n", source);
            frame.function = pl_model_text(model, name);
            frame.first_line = frame.line += 1;
            frame.definition = 0;
            frame.definition = pl_model_frame(model, frame);
            frame.line++;
            arrput(frames, pl_model_frame(model, frame));
        }
        fclose(source);
        struct pl_source row = {frame.file, pl_model_text(model, text)};
        (void)PL_MODEL_ADD(model, PL_SOURCES, sources, row);
    }
    return frames;
}

// The digits of its number choose the frames, so that stacks differ even if lines are few.
static uint32_t add_stack(struct pl_model *model, const uint32_t *frames, uint32_t number) {
    uint32_t stack = 0, lines = counts[LINES], rest = number / lines;
    for (uint32_t level = 1; level < counts[DEPTH]; level++, rest /= lines)
        stack = pl_model_stack(model, stack, frames[rest % lines]);
    stack = pl_model_stack(model, stack, frames[number % lines]);
    if (!counts[NATIVES]) return stack;
    PL_AUTO_FREE char *name = pl_format("kernel<%u>()", number);
    PL_AUTO_FREE char *module = pl_format("/lib/lib%u.so", number / 8);
    struct pl_frame native = {.function = pl_model_text(model, name), .offset = number};
    native.module = pl_model_text(model, module);
    return pl_model_stack(model, stack, pl_model_frame(model, native));
}

// Each process is on the host, and the first is on every GPU too.
static void add_accounts(struct pl_model *model, uint32_t rank) {
    pl_ledger_add_device(model, "cpu");
    for (uint32_t i = 0; i < counts[PROCESSES]; i++) {
        PL_AUTO_FREE char *command = pl_format("python worker.py %u", i);
        struct pl_process process = {100 + i, 99 + (i + 1) / 2, pl_model_text(model, command),
                                     .cpu_ns = PL_SECOND, .rank = rank};
        if (counts[RANKS] > 1) process.role = PL_IS_RANK;
        pl_ledger_add_account(model, PL_MODEL_ADD(model, PL_PROCESSES, processes, process), 0);
    }
    for (uint32_t i = 1; i < counts[DEVICES]; i++) {
        PL_AUTO_FREE char *name = pl_format("cuda:%u", i - 1);
        pl_ledger_add_account(model, PL_ROOT_PROCESS, pl_ledger_add_exact_device(model, name, 0));
    }
}

static void add_holdings(struct pl_model *model) {
    PL_AUTO_ARRAY uint32_t *frames = add_code(model);
    uint32_t accounts = (uint32_t)arrlen(model->accounts);
    for (uint32_t i = 0; frames && accounts && i < pl_max(counts[STACKS], accounts); i++) {
        uint32_t stack = add_stack(model, frames, i);
        pl_ledger_holding(model, i % accounts, stack);
        struct pl_refusal refusal = {i % accounts, stack, PL_GIB + i, 1, PL_SECOND};
        if (i < counts[REFUSALS]) (void)PL_MODEL_ADD(model, PL_REFUSALS, refusals, refusal);
    }
    for (uint32_t i = 0; i < counts[TAGS]; i++) {
        PL_AUTO_FREE char *tag = pl_format("tag%u", i);
        struct pl_subtotal row = {pl_model_text(model, tag), i, true, i, i};
        (void)PL_MODEL_ADD(model, PL_TAG_SUBTOTALS, subtotals[PL_BY_TAG], row);
    }
}

// Every holding leaks.
static void advance(struct pl_model *model, int64_t time_ns) {
    for (uint32_t row = 0; row < arrlenu(model->holdings); row++) {
        uint64_t growth = 2 * PL_MIB + row;
        struct pl_tally before = model->holdings[row].tally[PL_NOW], after = before;
        after.exact_resident = after.bytes += growth;
        after.count++;
        pl_ledger_change(model, row, &before, &after);
        pl_ledger_count_allocation(model, row, growth, 1);
        pl_tracks_change(model, row, (struct pl_held_change){time_ns, (int64_t)growth});
        pl_ledger_use(model, row, PL_PYTHON_NS, PL_MS + row);
    }
    for (uint32_t row = 0; row < arrlenu(model->accounts); row++) {
        pl_ledger_set_footprint(model, row, (struct pl_footprint){model->accounts[row].sum.bytes});
        pl_ledger_observe_account(model, row, time_ns);
    }
    for (uint32_t row = 0; row < counts[DEVICES]; row++)
        pl_ledger_observe_device(model, row, time_ns);
    PL_MODEL_EDIT(model, PL_RUNS, runs, 0)->duration_ns = time_ns;
}

static void add_step(struct pl_model *model, uint32_t number, int64_t time_ns) {
    PL_AUTO_FREE char *name = pl_format("stage %u", number);
    pl_marks_add_checkpoint(model, (struct pl_occasion){time_ns + number}, name);
    pl_marks_begin_step(model, (struct pl_occasion){time_ns + number},
                        &(struct pl_step_start){1, name, PL_TRAIN, PL_ROOT_PROCESS, number, 8});
    pl_marks_end_step(model, (struct pl_occasion){time_ns + number + 1}, 1);
}

static bool write_capture(const char *path, uint32_t rank) {
    PL_AUTO_MODEL struct pl_model *model = pl_model_create();
    PL_AUTO_FREE char *host = pl_format("node%u", rank / 8);
    struct pl_run run = {pl_model_text(model, "python train.py"), .has_times = true};
    run.host = pl_model_text(model, host);
    run.world_size = counts[RANKS] > 1 ? counts[RANKS] : 0;
    (void)PL_MODEL_ADD(model, PL_RUNS, runs, run);
    add_accounts(model, rank);
    add_holdings(model);
    PL_AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    struct pl_capture_writer *writer = pl_capture_writer_create(fd);
    int64_t time_ns = 0;
    bool has_failed = false;
    for (uint64_t moment = 1, step = 0; moment <= counts[MOMENTS]; moment++) {
        advance(model, time_ns += 30 * PL_SECOND);
        for (; step < moment * counts[STEPS] / counts[MOMENTS]; step++)
            add_step(model, (uint32_t)step, time_ns);
        has_failed |= !!pl_capture_save(writer, model, time_ns);
    }
    for (uint32_t row = 0; row < arrlenu(model->accounts); row++) pl_ledger_mark_end(model, row);
    PL_MODEL_EDIT(model, PL_RUNS, runs, 0)->finished = true;
    has_failed |= !!pl_capture_finish(writer, model, time_ns);
    pl_capture_writer_destroy(writer);
    return !has_failed;
}

int main(int argc, char **argv) {
    if (argc < 2) return EXIT_FAILURE;
    for (int i = 2; i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        for (size_t dimension = 0; argv[i] && dimension < DIMENSION_COUNT; dimension++)
            if (!strcmp(name, names[dimension]))
                counts[dimension] = (uint32_t)strtoul(argv[i], NULL, 10);
    }
    if (counts[RANKS] == 1) return !write_capture(argv[1], 0);
    if (pl_folder_make(argv[1])) return EXIT_FAILURE;
    for (uint32_t rank = 0; rank < counts[RANKS]; rank++) {
        PL_AUTO_FREE char *path = pl_format("%s/rank%u.peak", argv[1], rank);
        if (!write_capture(path, rank)) return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
