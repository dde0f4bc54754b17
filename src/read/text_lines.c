#include "read/text_lines.h"

#include <inttypes.h>

bool pl_text_line_next(struct pl_stream *stream, struct pl_text_line *line) {
    while (pl_stream_need(stream, 1) && strchr("\r\n", *stream->at)) stream->at++; // And NULs.
    size_t length;
    while ((length = strcspn(stream->at, "\r\n")) == pl_stream_left(stream) &&
           length <= PL_JSON_MOST_BYTES && pl_stream_more(stream)) {
    }
    *line = (struct pl_text_line){.offset = pl_stream_offset(stream),
                                  .is_unended = length == pl_stream_left(stream)};
    if (length > PL_JSON_MOST_BYTES)
        line->error = pl_error_create("byte %" PRIu64 ": a line is longer than the limit of %d MiB",
                                      line->offset, (int)(PL_JSON_MOST_BYTES / PL_MIB));
    if (!length || line->error) return false;
    line->text = stream->buffer + (stream->at - stream->buffer);
    line->text[length] = 0;
    stream->at += length;
    return true;
}
