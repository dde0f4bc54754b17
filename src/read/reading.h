// What a reader of one file is given, and the steps that readers share.
#pragma once

#include "base/error.h"
#include "model/replay.h"
#include "json/scan.h"

struct pl_read_options {
    struct pl_replay_options replay;
    int64_t training_step; // The only memory map of ONNX Runtime to look at, or PL_NONE.
    const char *columns;   // Of an nvidia-smi log that has no header, or NULL.
    const char *parts; // A folder with reduced copies, each under its file's real path; or NULL.
    bool keeps_paths;  // Runs are named by their whole paths.
    bool shelves_runs; // The caller borrows one run at a time; see analyze/shelf.h.
    bool steps_only;   // Whatever the table of steps does not need may be left out.
    bool with_time_stacks; // Split a trace's work by call stack, which the report does not need.
    size_t threads, block_bytes;
};
struct pl_read_options pl_read_options_usual(void);

struct pl_reading {
    struct pl_stream *stream;
    struct pl_read_options options;
    struct pl_model *model;
    struct pl_input *input;     // The model's only one.
    const struct pl_step *step; // For a trace of one step: what its file's name says.
    const char *path;
    struct pl_change *changes; // Left by an RSS log, whose files are replayed together.
    struct pl_model **reduced; // The runs of a reduced capture, in place of `model`.
};

// A sniffer looks at the first bytes, which end in zeros and may stop anywhere. A reader returns an
// error only to refuse the whole file; what it can read of a damaged one, it keeps.
typedef bool pl_sniffer(const struct pl_stream *head);
typedef struct pl_error *pl_reader(struct pl_reading *reading);

#define PL_CUT_SHORT "the file is cut short; what was complete has been read"

// `what` is static text.
void pl_reading_damage(struct pl_reading *reading, uint64_t offset, const char *what);
// Turns a scan's fault into damage or a refusal, and releases the scan.
struct pl_error *pl_reading_end_scan(struct pl_reading *reading, struct pl_scan *scan);

// Adds a device's level to the reading's changes. A negative level is unknown.
void pl_reading_level(struct pl_reading *reading, uint32_t device, int64_t time_ns, int64_t level);
// Puts the changes in order, starts the run's clock at the first, replays them and frees them.
void pl_reading_replay(struct pl_reading *reading);

// A frame of another tool's stack, marked as Python and as the user's if its path says so.
uint32_t pl_reading_frame(struct pl_model *model, const char *file, int64_t line,
                          const char *function);
