// The one profile that every input becomes. It grows with stacks and processes, never with
// allocations. Tables are stb_ds arrays that refer to each other by index; row 0 of the texts,
// frames, stacks and processes means "none".
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/map.h"
#include "base/memory.h"
#include "model/activity.h"
#include "model/card.h"
#include "model/series.h"

enum pl_frame_flag {
    PL_FRAME_PYTHON = 1,
    PL_FRAME_USER = 2,  // The user's own code: not the system's, the standard library or a package.
    PL_FRAME_GAP = 4,   // Stands for frames left out of a very deep stack.
    PL_FRAME_LABEL = 8, // No code, only a name: an operator, a tensor or a category.
};

struct pl_frame {
    uint32_t file, line, function;
    uint32_t flags;
    uint32_t module, offset; // Native frames only.
    uint32_t inlined_into;   // The frame that this one's code was inlined into; always a later row.
    uint32_t first_line,
        definition; // Python: where its function begins, and the frame of that line.
};

struct pl_stack {
    uint32_t caller; // Always an earlier row.
    uint32_t frame;
};

struct pl_source {
    uint32_t file, text;
};

// A compiled Python module that the job loaded.
struct pl_extension {
    uint32_t path;
};

enum pl_outcome_kind { PL_OUTCOME_UNKNOWN, PL_EXITED, PL_SIGNALED, PL_OOM_KILLED };

struct pl_outcome {
    uint32_t kind;
    uint32_t code; // The exit code or the signal.
};

// A rank's own children, such as its data loaders, help it. Launchers have no rank.
enum pl_role { PL_NO_RANK, PL_IS_RANK, PL_HELPS_RANK };
enum { PL_MOST_RANKS = 1 << 24 };

// The Python exception that a process died of.
struct pl_exception {
    uint32_t type;  // Its name; none if there was no exception.
    uint32_t frame; // The line that answers for its traceback.
    int64_t time_ns;
};

struct pl_process {
    uint32_t pid, parent_pid, command;
    uint32_t unfollowed_because;  // Text; none if its allocations were seen.
    int64_t started_ns, ended_ns; // The end is 0 while it runs.
    struct pl_outcome outcome;
    int64_t cpu_ns;      // By the kernel's clock.
    uint32_t role, rank; // The number means nothing without a role.
    struct pl_exception exception;
    int64_t descendants_cpu_ns; // Not stored.
};
enum { PL_ROOT_PROCESS = 1 };

// The ledger keeps every figure as it is now and as it was at each of these moments.
enum pl_moment { PL_AT_JOB_PEAK, PL_AT_OWN_PEAK, PL_AT_END, PL_NOW, PL_MOMENT_COUNT };

// Blocks whose pages are not all known to be resident, by how likely they are to have gained some.
enum pl_doubt { PL_FILLING, PL_FRESH, PL_DORMANT, PL_DOUBT_COUNT };

// What a set of live blocks amounts to.
struct pl_tally {
    uint64_t bytes, count;
    uint64_t variance_kib2;  // Of the sampled part, in KiB squared.
    uint64_t exact_resident; // Measured, in blocks that are tracked exactly.
    uint64_t sampled_resident;
    uint64_t shared_resident;            // In shared-memory files.
    uint64_t copied;                     // The part of the resident bytes copied after a fork.
    uint64_t unmeasured[PL_DOUBT_COUNT]; // Bytes that may be resident as well.
};

// What the kernel says one process holds. Pages that processes share are charged to one of them.
struct pl_footprint {
    uint64_t private_bytes, shared_bytes;
    uint64_t static_bytes, stack_bytes; // Parts of the private bytes.
    uint64_t loose_bytes;               // In none of those and in no block, when last measured.
    uint64_t known_per_million;         // How much of the loose bytes is in an allocator's heap.
    uint64_t file_backed_bytes, profiler_bytes; // Not part of the peak.
};

struct pl_high_water {
    uint64_t bytes;
    int64_t time_ns;
    uint64_t mark; // The model's clock when the figures for this peak were taken; 0 if never.
    uint64_t marked_bytes, marked_requested_bytes;
};

// What one line gained during a climb.
struct pl_gain {
    uint32_t climb, stack;
    int64_t bytes, resident_bytes;
    uint64_t rise_count, largest_rise_bytes; // Over all climbs, on an exact device.
};

// The rise that a device is in while it is recorded.
struct pl_climb {
    uint32_t number;
    struct pl_point foot, top;
    uint32_t checkpoint; // The stage that the top was reached in.
    struct pl_gain most_requested, most_resident;
};

// What other tools' files say about a device. A figure that they leave out is PL_NONE. A recorded
// GPU has the reserved peak and the utilisation too.
struct pl_imported_device {
    bool measured, has_holders;
    uint32_t account;     // It stays as it was at the peak.
    uint32_t end, chosen; // Stills of the end and of the moment asked about; 0 if there is none.
    uint32_t peak_frame;  // The line that was running at the peak.
    int64_t reserved_peak_bytes, end_reserved_bytes, largest_free_bytes;
    int64_t utilization_sum, utilization_count; // Of percentages read while it held memory.
};

enum { PL_DEVICE_POINTS = 3000 };

struct pl_device {
    uint32_t name;
    uint32_t limit_source;
    uint32_t is_exact; // A recorded GPU, or pinned memory: every change to it was seen.
    uint64_t limit_bytes;
    uint64_t file_backed_bytes, profiler_bytes; // At the peak.
    uint64_t held_bytes, requested_bytes;
    struct pl_high_water peak;
    struct pl_series timeline;
    struct pl_climb climb;
    struct pl_imported_device imported;
};

// One process's memory on one device.
struct pl_account {
    uint32_t process, device;
    uint64_t changed, end_mark;
    struct pl_footprint footprint[PL_MOMENT_COUNT];
    struct pl_high_water peak;
    struct pl_series timeline;
    uint32_t folded;     // Its holdings were given up to bound the model.
    uint32_t is_still;   // A picture of the device at one moment, and no part of its total.
    struct pl_tally sum; // Of its holdings now. This and the index are not stored.
    struct pl_map holding_by_stack;
    uint32_t *holdings;
};

// How much of a holding is resident, as best it is known at each moment. model/tracks.h keeps it.
struct pl_held {
    uint64_t bytes, peak_bytes;
    double timed_changes; // Each change in bytes times its time, which gives the average.
    // The rest is not stored.
    uint64_t sure_bytes, unproven_bytes;
    bool fills_blocks;
    uint32_t tracks[PL_SCOPE_COUNT]; // Rows plus one.
};

// What one stack holds in one account, and what it has used.
struct pl_holding {
    uint32_t account, stack;
    uint64_t changed;
    uint64_t allocated_bytes, allocated_count;
    uint64_t usage[PL_USAGE_COUNT];
    struct pl_held held;
    struct pl_tally tally[PL_MOMENT_COUNT];
};

// What one line, function or file held on one device over time, in all processes together.
struct pl_track {
    uint32_t device, frame, scope;
    struct pl_series history; // Up to the change before the latest.
    struct pl_point latest;
    int64_t grew_ns;  // When a block was last added.
    bool is_resizing; // Not stored.
    bool is_rough;    // Its stacks have been shared out among lines in another way since.
};

enum pl_recovery {
    PL_NOT_RECOVERED,
    PL_WENT_ON,            // The job went on allocating.
    PL_RECOVERED_IN_PLACE, // The next allocation came from the same line.
};

struct pl_refusal {
    uint32_t account, stack;
    uint64_t bytes; // The largest request.
    uint64_t count;
    int64_t time_ns; // The latest.
    // The rest is of the latest, and is not known for a recorded host.
    uint32_t holders;                   // A still of that moment; 0 if there is none.
    uint32_t recovered;                 // enum pl_recovery
    int64_t reserved_bytes, free_bytes; // By the framework; on the device. Either may be PL_NONE.
    // Only for a recorded GPU: the request, and what the process had there.
    uint64_t latest_bytes, tensor_bytes, other_bytes;
    uint64_t context_bytes; // 0 if not known.
};

struct pl_rise {
    uint32_t device, stack;
    uint32_t checkpoint; // Its name.
    uint32_t other_name; // Of the GPU if this is the host, and the reverse; none if its level is
                         // unknown.
    int64_t time_ns;
    uint64_t growth_bytes, bytes, other_bytes;
};

enum pl_side { PL_HOST, PL_GPU, PL_SIDE_COUNT }; // Of several GPUs, the one with the highest peak.

struct pl_mark_level {
    uint32_t device;             // PL_ABSENT if there is none.
    int64_t before_bytes, bytes; // At the sample before the mark's, and at its own.
    int64_t peak_bytes;          // Until the next mark.
};

// Where a stage of the job starts. One without a name only ends the stage before it.
struct pl_mark {
    uint32_t name;
    uint32_t step;  // The step whose edge this is; PL_ABSENT for a checkpoint.
    bool continues; // The sample before it had the same name, so it is the same stage.
    int64_t time_ns;
    struct pl_mark_level levels[PL_SIDE_COUNT];
    uint64_t left_out; // Repeats of it that came before the next one that was kept.
    // Only while recording: its name without numbers, and whether it is among the first of those.
    uint64_t family;
    bool is_early;
};

enum { PL_CHECKPOINT_STREAM = PL_PHASE_COUNT }; // Each phase of steps is a stream too.

// What model/marks.h has to remember.
struct pl_marking {
    struct pl_open_step {
        uint64_t key;
        uint32_t row, device;
    } * open;
    struct {
        uint64_t count;
        unsigned halvings; // Of its sample.
    } streams[PL_CHECKPOINT_STREAM + 1];
    size_t held, names, early;
    struct pl_map early_by_family;
};

struct pl_notice {
    uint32_t text;
};

struct pl_run {
    uint32_t command, host, directory;
    uint32_t finished;
    int64_t started_unix_ns, duration_ns;
    uint32_t cores; // That the job was allowed to use; 0 if that is not known.
    uint64_t dropped_records;
    int64_t worked_ns;     // When the user's own code last ran; the rest is shutting down.
    uint32_t lacks_timers; // So a line without CPU time may have had some.
    uint32_t has_times;    // Its lines' time and copies were measured.
    uint32_t is_tracked; // By libpeakline alone: its devices hold what the program said they hold.
    uint64_t held_before_bytes; // By a root that was running already; 0 for one that was launched.
    uint64_t most_added_bytes;  // To that, counting what new blocks reused of it.
    uint32_t job;        // Text that is the same in every rank's file; none if nothing names it.
    uint32_t world_size; // 0 if it is not known.
    int64_t asked_to_end_ns;     // When SIGTERM first came from outside the job; 0 if it never did.
    uint64_t unlisted_processes; // Ended, and gave their rows to later ones.
};

struct pl_damage {
    uint64_t offset;  // Of the first, in the uncompressed bytes.
    const char *what; // Static text.
    uint64_t count;
};

// The samples in one file of an RSS log, before they are merged with the other files'.
struct pl_chunk {
    int64_t samples;
    int64_t start_ns, end_ns; // On the log's own clock.
    int64_t start_bytes, end_bytes, peak_bytes;
};

struct pl_input {
    uint32_t path;
    const char *format;
    uint64_t events;
    struct pl_damage *damage;
    struct pl_chunk chunk;
};

static inline int64_t pl_chunk_growth(const struct pl_chunk *chunk) {
    return chunk->start_bytes == PL_NONE ? PL_NONE : chunk->end_bytes - chunk->start_bytes;
}

struct pl_unreadable {
    char *path;
    struct pl_error *error;
};

// Counts damage of one kind together.
void pl_damage_note(struct pl_damage **list, struct pl_damage damage);

// What a Scalene profile says that only an export to that format has a use for.
struct pl_stated {
    bool is_known;
    uint32_t *arguments;
    struct pl_source *imports; // Statements that import native modules.
    int64_t allocations, growth_ppm, peak_python_ppm;
};

// What is known of a run that another tool recorded.
struct pl_import {
    bool is_imported, is_rss_log;
    bool has_spans, has_history; // It is a trace; it gives every reading of its memory.
    bool counts_no_blocks;       // Its holders are categories.
    bool is_untimed;             // Its times only put things in order.
    bool has_dump;    // It describes the end in its own right, not just as the last sample.
    int64_t rank;     // PL_NONE if it has none.
    int64_t epoch_ns; // The start, on the file's own clock.
    struct pl_stated stated;
};

// These numbers are stored in captures.
enum pl_table {
    PL_TEXTS,
    PL_FRAMES,
    PL_STACKS,
    PL_SOURCES,
    PL_RUNS,
    PL_PROCESSES,
    PL_DEVICES,
    PL_ACCOUNTS,
    PL_HOLDINGS,
    PL_REFUSALS,
    PL_NOTICES,
    PL_RISES,
    PL_TRACKS,
    PL_EXTENSIONS,
    PL_MARKS,
    PL_STEPS,
    PL_LEFT_OUT_STEPS,
    PL_TAG_SUBTOTALS,
    PL_DEVICE_SUBTOTALS,
    PL_OLD_BLOCKS,
    PL_PATTERNS,
    PL_CARDS,
    PL_CURVES,
    PL_TABLE_COUNT
};

// The rows of a table that were added or altered since the changes were last cleared.
struct pl_changes {
    uint32_t *rows;
    bool *listed;
};

// Works out sites as stacks are added. Zeroed means new.
struct pl_site_finder {
    struct pl_candidate *best;
    uint32_t *sites;
    struct pl_map frame_by_line;
};

struct pl_model {
    char **texts;
    struct pl_frame *frames;
    struct pl_stack *stacks;
    struct pl_source *sources;
    struct pl_run *runs;
    struct pl_process *processes;
    struct pl_device *devices;
    struct pl_account *accounts;
    struct pl_holding *holdings;
    struct pl_refusal *refusals;
    struct pl_notice *notices;
    struct pl_rise *rises;
    struct pl_track *tracks;
    struct pl_extension *extensions;
    struct pl_mark *marks;
    struct pl_step *steps;
    struct pl_step_tally *left_out_steps; // By phase, if any were.
    struct pl_subtotal *subtotals[PL_SUBTOTAL_KIND_COUNT];
    struct pl_old_block *old_blocks;
    struct pl_patterns *patterns; // One row, or none.
    struct pl_card *cards;
    struct pl_curve *curves;

    // A capture does not store the rest.
    uint32_t name;            // Of the run, among others.
    struct pl_model *earlier; // A capture as it was at the moment asked about, or NULL.
    // Only if read with `keeps_history`: a capture's bytes, or the changes of another tool's file.
    uint8_t *capture;
    struct pl_change *history;
    struct pl_input *inputs;
    struct pl_import import;
    struct pl_work *work;
    struct pl_gpu *gpus;
    struct pl_line *lines, *functions;
    struct pl_leak *leaks;
    struct pl_plan_row *plan;
    struct pl_marking marking;
    uint64_t largest_dropped_rise;
    struct pl_gain *gains;
    struct pl_site_finder finder;
    struct pl_source_index *source_index; // Filled in as sources are asked for, by readers too.
    uint32_t **appended_peaks;            // By device: the holdings that model/merge.h last filled.
    struct pl_map gain_index;

    uint64_t clock; // Orders the changes to the ledger against its marks.
    struct pl_changes changes[PL_TABLE_COUNT];
    struct pl_map text_index, frame_index, stack_index, device_index, work_index, track_index;
    uint32_t *spare_holdings;
};

struct pl_model *pl_model_create(void);
void pl_model_destroy(struct pl_model *model);
void pl_model_drop(struct pl_model **model);
#define PL_AUTO_MODEL PL_CLEANUP(pl_model_drop)

void pl_model_touch(struct pl_model *model, enum pl_table table, uint32_t row);
void pl_model_clear_changes(struct pl_model *model);

// Appends a row to a table and returns its index.
#define PL_MODEL_ADD(model, table, member, ...)                                                    \
    (arrput((model)->member, (__VA_ARGS__)),                                                       \
     pl_model_touch(model, table, (uint32_t)arrlen((model)->member) - 1),                          \
     (uint32_t)arrlen((model)->member) - 1)
// A row to alter. The pointer lasts until the table next grows.
#define PL_MODEL_EDIT(model, table, member, row)                                                   \
    (pl_model_touch(model, table, row), &(model)->member[row])

// Each of these returns the existing row if there is one.
uint32_t pl_model_text(struct pl_model *model, const char *text);
// For bytes without a NUL, whose pl_text_hash may have been worked out on another thread.
uint32_t pl_model_hashed_text(struct pl_model *model, const char *bytes, size_t length,
                              uint64_t hash);
uint64_t pl_text_hash(const char *bytes, size_t length);
static inline uint64_t pl_string_hash(const char *text) { return pl_text_hash(text, strlen(text)); }
uint32_t pl_model_frame(struct pl_model *model, struct pl_frame frame);
uint32_t pl_model_stack(struct pl_model *model, uint32_t caller, uint32_t frame);
// For a text that one row owns, and no other is given. `*row` is 0 until it has one.
void pl_model_rewrite_text(struct pl_model *model, uint32_t *row, const char *text);
// PL_ABSENT if the model does not have it.
uint32_t pl_model_find_text(const struct pl_model *model, const char *bytes, size_t length);

uint32_t pl_model_label(struct pl_model *model, uint32_t caller, uint32_t name); // A stack.
uint32_t pl_model_work(struct pl_model *model, uint32_t name, enum pl_work_kind kind);
struct pl_gpu *pl_model_gpu(struct pl_model *model, const char *name);

// Gives a run its command, and this machine's name and this process's folder.
void pl_run_describe(struct pl_model *model, struct pl_run *run, const char *command);

// A model of one run, for a reader of another tool's file to fill.
struct pl_model *pl_model_create_imported(void);
bool pl_device_is_gpu(const struct pl_model *model, uint32_t device);
static inline bool pl_device_is_recorded_gpu(const struct pl_model *model, uint32_t device) {
    return model->devices[device].is_exact && pl_device_is_gpu(model, device);
}

// Says, once, what is missing from the profile and why.
void pl_model_notice(struct pl_model *model, const char *text);

static inline const char *pl_text(const struct pl_model *model, uint32_t text) {
    return model->texts[text] ? model->texts[text] : "";
}
