// A reduced capture: runs of any format as they were once read, with all that a report needs.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "model/model.h"

bool pl_reduced_sniff(const uint8_t *bytes, size_t length);

void pl_reduced_write_header(FILE *out);
struct pl_error *pl_reduced_write_run(FILE *out, struct pl_model *model);
// A file that could not be read is kept as a run with only its path and the reason.
struct pl_error *pl_reduced_write_unreadable(FILE *out, const struct pl_unreadable *file);
// False for any other run.
bool pl_reduced_take_unreadable(const struct pl_model *model, struct pl_unreadable *file);

// An stb_ds array of the runs that are intact. `damage` is an stb_ds array to add to.
struct pl_model **pl_reduced_read(const uint8_t *bytes, size_t length, struct pl_damage **damage);
// One run, from the plain bytes of its chunk, into an empty model.
bool pl_reduced_decode(struct pl_model *model, const uint8_t *plain, size_t length);
