#include "cpython/lines.h"

// 3.10: pairs of bytes covered and line change.
static uint32_t line_from_pairs(const uint8_t *at, const uint8_t *end, uint32_t line,
                                uint32_t instruction) {
    enum { NO_LINE = -128 };
    for (uint64_t covered = 0; end - at >= 2 && covered <= (uint64_t)instruction * 2; at += 2) {
        covered += at[0];
        if ((int8_t)at[1] != NO_LINE) line += (uint32_t)(int8_t)at[1];
    }
    return line;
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
static uint32_t line_from_locations(const uint8_t *at, const uint8_t *end, uint32_t line,
                                    uint32_t instruction) {
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    for (uint64_t covered = 0; at < end && covered <= instruction; at++) {
        if (!(*at & 128)) continue;
        unsigned form = *at >> 3 & 15;
        covered += (*at & 7) + 1u;
        if (form == NO_COLUMNS || form == LONG_FORM) line += signed_varint(at + 1, end);
        else if (form >= ONE_LINE && form < NO_COLUMNS) line += form - ONE_LINE;
    }
    return line;
}

uint32_t pl_python_line(uint32_t python_minor, const uint8_t *table, size_t table_bytes,
                        uint32_t first_line, uint32_t instruction) {
    return (python_minor == 10 ? line_from_pairs : line_from_locations)(table, table + table_bytes,
                                                                        first_line, instruction);
}
