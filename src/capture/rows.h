// The model's rows as bytes: what a chunk holds once it is decompressed.
#pragma once

#include "model/model.h"

enum pl_row_choice { PL_CHANGED_ROWS, PL_ALL_ROWS };

// Appends to an stb_ds array.
void pl_rows_encode(const struct pl_model *model, enum pl_row_choice choice, uint8_t **bytes);
// Adds or replaces rows, and counts them. False if the bytes are malformed.
bool pl_rows_decode(struct pl_model *model, const uint8_t *bytes, size_t length, uint64_t *rows);
// Makes every reference between rows valid, whatever chunks were lost.
void pl_rows_repair(struct pl_model *model);
