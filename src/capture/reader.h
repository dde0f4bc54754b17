// Reads a capture, whole, damaged or still being written.
#pragma once

#include "base/error.h"
#include "capture/chunks.h"

#define PL_LATEST INT64_MAX

// Also true for the first few bytes of one.
bool pl_capture_sniff(const uint8_t *bytes, size_t length);

// Fills an empty model with the last state saved by `until_ns`. Damage goes to `input`; the only
// error is a format that is too new.
struct pl_error *pl_capture_read(const uint8_t *bytes, size_t length, int64_t until_ns,
                                 struct pl_model *model, struct pl_input *input);

// For a file, which may be growing. Set up its chunks, and zero the rest.
struct pl_capture_reader {
    struct pl_chunks chunks;
    size_t applied; // How many of the appended chunks the model has got past.
    int64_t time_ns;
    struct ZSTD_DCtx_s *decompressor; // Making one takes longer than a small chunk does.
};

// As pl_capture_read. Called again with the same model, it reads only what has been written since.
struct pl_error *pl_capture_advance(struct pl_capture_reader *reader, int64_t until_ns,
                                    struct pl_model *model, struct pl_input *input);
// Whether the file no longer holds the capture that has been read so far.
bool pl_capture_is_rewritten(struct pl_capture_reader *reader);
void pl_capture_reader_deinit(struct pl_capture_reader *reader);
