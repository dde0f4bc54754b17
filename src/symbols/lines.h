// Source lines and inlined calls, from DWARF.
#pragma once

#include <libelf.h>

#include "symbols/symbols.h"

struct pl_line_index;

// A file without debugging information gives an index that finds nothing.
struct pl_line_index *pl_line_index_open(Elf *elf);
void pl_line_index_close(struct pl_line_index *index);
void pl_line_index_find(const struct pl_line_index *index, struct pl_lookup *lookup);
