// Turns a stretch of a trace's array of events into records, repairing what it can.
#pragma once

#include "read/trace/trace.h"

struct pl_stretch {
    const char *first, *end; // PL_PADDING_BYTES of zeros follow.
    uint64_t offset;
    bool ends_between_events; // So it seems. If not, the next stretch goes on with the last event.
    bool is_last;
};

enum pl_decoded_end { PL_BETWEEN_EVENTS, PL_IN_EVENT, PL_IN_DAMAGE, PL_ARRAY_CLOSED, PL_TOO_DEEP };

// Starts out zeroed, and serves one stretch after another.
struct pl_decoded {
    struct pl_record *records;
    struct pl_damage *damage;
    uint64_t events;
    bool has_session;
    enum pl_decoded_end how;
    const char *stop; // The first byte that was not used.

    struct pl_known_text *known_texts;
    struct pl_map known_index;
    char *scratch;
};

// Takes the stretch to start between two events. Several threads may decode for one trace.
void pl_trace_decode(struct pl_trace *trace, struct pl_stretch stretch, struct pl_decoded *decoded);
void pl_decoded_deinit(struct pl_decoded *decoded);
