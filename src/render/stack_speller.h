// Spells out stacks, outermost frame first. What one shares with the last is not spelt again.
#pragma once

#include <stdio.h>

#include "model/model.h"

// Set the first three and leave the rest zero.
struct pl_stack_speller {
    const struct pl_stack *stacks;
    char **words; // An stb_ds array by frame, which becomes the speller's.
    char separator;
    char *text;
    size_t *ends;             // By stack: where its word ends in the text; 0 if it is not there.
    uint32_t *path, *missing; // The stacks in the text, and those that are about to be.
};

// The stack must not be empty.
void pl_stack_spell(struct pl_stack_speller *speller, uint32_t stack, FILE *out);
void pl_stack_speller_deinit(struct pl_stack_speller *speller);
