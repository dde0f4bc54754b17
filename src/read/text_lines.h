// The lines of a text log.
#pragma once

#include "read/reading.h"

struct pl_text_line {
    char *text; // Without its ending; NULL after the last line. The reader may write in it.
    uint64_t offset;
    bool is_unended;        // The file stops without a line break, so the line may have been cut.
    struct pl_error *error; // Why there are no more, if not because the file ended.
};

// Start from a zeroed line, and call it until it returns false. LF, CRLF and CR all end a line.
bool pl_text_line_next(struct pl_stream *stream, struct pl_text_line *line);
