// Decodes a code object's line table. This runs in the recorder, so the job never pays for it.
#pragma once

#include <stdint.h>

struct pl_line_table {
    uint8_t *bytes;
    uint32_t length, python_minor, first_line;
    // Where the last look-up stopped. A module's long body is asked about from top to bottom.
    uint32_t position, covered, line_offset, instruction;
};

// The line of an instruction; for one without a line, the nearest line before it.
uint32_t pl_python_line(struct pl_line_table *table, uint32_t instruction);
