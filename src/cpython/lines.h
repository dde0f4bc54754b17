// Decodes a code object's line table. This runs in the recorder, so the job never pays for it.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The line of an instruction; for one without a line, the nearest line before it.
uint32_t pl_python_line(uint32_t python_minor, const uint8_t *table, size_t table_bytes,
                        uint32_t first_line, uint32_t instruction);
