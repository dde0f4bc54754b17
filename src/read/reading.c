#include "read/reading.h"

#include <inttypes.h>

#include "base/origin.h"
#include "base/pipeline.h"
#include "base/text.h"

struct pl_read_options pl_read_options_usual(void) {
    // A block stays in one core's second-level cache from being read to being decoded.
    return (struct pl_read_options){.replay = {PL_NONE, PL_NONE},
                                    .training_step = PL_NONE,
                                    .threads = pl_pipeline_cores(),
                                    .block_bytes = 256 * PL_KIB};
}

void pl_reading_damage(struct pl_reading *reading, uint64_t offset, const char *what) {
    pl_damage_note(&reading->input->damage, (struct pl_damage){offset, what});
}

struct pl_error *pl_reading_end_scan(struct pl_reading *reading, struct pl_scan *scan) {
    uint64_t offset = scan->fault_offset;
    if (pl_scan_peek(scan))
        pl_reading_damage(reading, pl_stream_offset(scan->stream),
                          "text after the end of the JSON was ignored");
    pl_scan_deinit(scan);
    if (scan->fault == PL_SCAN_DEEP)
        return pl_error_create("byte %" PRIu64 ": nesting is deeper than the limit of %d levels",
                               offset, PL_JSON_MOST_DEPTH);
    if (scan->fault == PL_SCAN_LONG)
        return pl_error_create("byte %" PRIu64 ": a value is longer than the limit of %d MiB",
                               offset, (int)(PL_JSON_MOST_BYTES / PL_MIB));
    if (scan->fault)
        pl_reading_damage(reading, offset,
                          scan->fault == PL_SCAN_CUT
                              ? PL_CUT_SHORT
                              : "the JSON is not valid; what came before has been read");
    return NULL;
}

void pl_reading_level(struct pl_reading *reading, uint32_t device, int64_t time_ns, int64_t level) {
    struct pl_change change = {.time_ns = time_ns,
                               .level = level < 0 ? PL_NONE : level,
                               .device = (uint16_t)device,
                               .kind = PL_LEVEL};
    arrput(reading->changes, change);
}

void pl_reading_replay(struct pl_reading *reading) {
    struct pl_model *model = reading->model;
    pl_changes_sort(reading->changes);
    if (arrlen(reading->changes)) {
        model->import.epoch_ns = reading->changes->time_ns;
        PL_EACH (change, reading->changes) change->time_ns -= model->import.epoch_ns;
        model->runs->duration_ns = arrlast(reading->changes).time_ns;
    }
    pl_replay(model, reading->changes, reading->options.replay);
    arrfree(reading->changes);
}

uint32_t pl_reading_frame(struct pl_model *model, const char *file, int64_t line,
                          const char *function) {
    static const char *const native[] = {".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".so"};
    if (!file || !strcmp(file, "??")) file = "";
    bool is_python = *file && line > 0;
    for (size_t i = 0; i < PL_COUNT(native); i++) is_python &= !pl_text_ends(file, native[i]);
    struct pl_frame frame = {.file = pl_model_text(model, file),
                             .line = line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0,
                             .function = pl_model_text(model, function)};
    if (is_python)
        frame.flags = PL_FRAME_PYTHON | (pl_foreign_path_is_installed(file) ? 0 : PL_FRAME_USER);
    return pl_model_frame(model, frame);
}
