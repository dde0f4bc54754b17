#include "read/formats.h"

bool pl_sniff_snapshot(const struct pl_stream *head) { return *head->at == '\x80'; }

struct pl_error *pl_read_snapshot(struct pl_reading *reading) {
    return pl_error_create("%s files cannot be read yet", reading->input->format);
}
