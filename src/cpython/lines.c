#include "cpython/lines.h"

// 3.10: pairs of bytes covered and line change.
static void advance_over_pairs(struct pl_line_table *table, uint32_t instruction) {
    enum { NO_LINE = -128 };
    for (; table->position + 2 <= table->length && table->covered <= (uint64_t)instruction * 2;
         table->position += 2) {
        const uint8_t *pair = table->bytes + table->position;
        table->covered += pair[0];
        if ((int8_t)pair[1] != NO_LINE) table->line_offset += (uint32_t)(int8_t)pair[1];
    }
}

static uint32_t signed_varint(const uint8_t *at, const uint8_t *end) {
    uint32_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 63) << shift;
        if (!(*at++ & 64)) break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

// 3.11+: an entry starts at a byte with the top bit set, which holds its form and its length.
static void advance_over_locations(struct pl_line_table *table, uint32_t instruction) {
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    for (; table->position < table->length && table->covered <= instruction; table->position++) {
        const uint8_t *at = table->bytes + table->position;
        if (!(*at & 128)) continue;
        unsigned form = *at >> 3 & 15;
        table->covered += (*at & 7) + 1u;
        if (form == NO_COLUMNS || form == LONG_FORM)
            table->line_offset += signed_varint(at + 1, table->bytes + table->length);
        else if (form >= ONE_LINE && form < NO_COLUMNS) table->line_offset += form - ONE_LINE;
    }
}

uint32_t pl_python_line(struct pl_line_table *table, uint32_t instruction) {
    if (instruction < table->instruction) table->position = table->covered = table->line_offset = 0;
    table->instruction = instruction;
    (table->python_minor == 10 ? advance_over_pairs : advance_over_locations)(table, instruction);
    return table->first_line + table->line_offset;
}
