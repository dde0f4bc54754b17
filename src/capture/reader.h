// Reads a capture, whole, damaged or still being written.
#pragma once

#include "base/error.h"
#include "model/model.h"

#define PL_LATEST INT64_MAX

// Also true for the first few bytes of one.
bool pl_capture_sniff(const uint8_t *bytes, size_t length);

// Fills an empty model with the last state saved by `until_ns`. Damage goes to `input`; the only
// error is a format that is too new.
struct pl_error *pl_capture_read(const uint8_t *bytes, size_t length, int64_t until_ns,
                                 struct pl_model *model, struct pl_input *input);
