// Reads the data in a Python pickle of protocol 2 to 5. It runs nothing: a pickle that would import
// or call anything is refused.
#pragma once

#include "base/error.h"
#include "base/stream.h"
#include "read/pickle_values.h"

enum pl_pickle_end { PL_PICKLE_WHOLE, PL_PICKLE_FOLLOWED, PL_PICKLE_CUT, PL_PICKLE_INVALID };

struct pl_pickle {
    struct pl_values values;
    // If the pickle broke off, the containers that it was in have what was complete, and are cut.
    pl_value root;
    enum pl_pickle_end end;
    uint64_t end_offset;
};

// Whether the window starts with a pickle, bare or in the archive that torch.save writes.
bool pl_pickle_sniff(const struct pl_stream *head);
// The caller deinits the pickle even after an error.
struct pl_error *pl_pickle_read(struct pl_stream *stream, struct pl_vocabulary vocabulary,
                                struct pl_pickle *pickle);
// Refuses the pickle if reading its values back has overdrawn their allowance.
struct pl_error *pl_pickle_check_expansion(const struct pl_pickle *pickle);
void pl_pickle_deinit(struct pl_pickle *pickle);
