// Walks a JSON document of any size as it streams by. The first fault ends the walk: every loop
// then stops and every value is unknown, so a reader keeps what came before and checks once.
#pragma once

#include "base/stream.h"
#include "json/lex.h"

enum pl_scan_fault { PL_SCAN_FINE, PL_SCAN_CUT, PL_SCAN_INVALID, PL_SCAN_DEEP, PL_SCAN_LONG };

// Set `stream` and leave the rest zero.
struct pl_scan {
    struct pl_stream *stream;
    enum pl_scan_fault fault;
    uint64_t fault_offset;
    uint32_t depth;
    bool in_object, just_entered;
    char *text;
};
void pl_scan_deinit(struct pl_scan *scan);

// The next byte that is not white space; 0 at the end.
char pl_scan_peek(struct pl_scan *scan);

// Each of these steps over one value, and gives nothing if it is of another type.
bool pl_scan_enter(struct pl_scan *scan, char bracket);
bool pl_scan_number(struct pl_scan *scan, struct pl_decimal *number);
int64_t pl_scan_figure(struct pl_scan *scan, uint64_t unit); // The number times `unit`, or PL_NONE.
// A string's meaning, or a number as it is written. It lasts until the next text or key.
const char *pl_scan_text(struct pl_scan *scan);
void pl_scan_skip(struct pl_scan *scan);

// Each comes before a value of the container entered last, or leaves that container at its end.
bool pl_scan_item(struct pl_scan *scan);
const char *pl_scan_key(struct pl_scan *scan);

// The body must step over exactly one value.
#define PL_SCAN_ITEMS(scan) for (bool in_ = pl_scan_enter(scan, '['); in_ && pl_scan_item(scan);)
// NOLINTBEGIN(bugprone-macro-parentheses): `key` is a name being declared.
#define PL_SCAN_MEMBERS(key, scan)                                                                 \
    for (const char *key = pl_scan_enter(scan, '{') ? pl_scan_key(scan) : NULL; key;               \
         key = pl_scan_key(scan))
// NOLINTEND(bugprone-macro-parentheses)
