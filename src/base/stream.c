#include "base/stream.h"

#include "base/memory.h"

struct pl_stream *pl_stream_create(size_t (*pull)(struct pl_stream *, char *, size_t),
                                   void (*release)(void *), void *state) {
    static const char padding[PL_PADDING_BYTES];
    struct pl_stream *stream = pl_realloc(NULL, sizeof *stream);
    *stream = (struct pl_stream){.at = padding,
                                 .end = padding,
                                 .step_bytes = 64 * PL_KIB,
                                 .pull = pull,
                                 .release = release,
                                 .state = state};
    return stream;
}

struct span {
    const char *bytes;
    size_t length;
};

static size_t pull_span(struct pl_stream *stream, char *into, size_t room) {
    struct span *span = stream->state;
    size_t length = pl_min(room, span->length);
    if (length) memcpy(into, span->bytes, length);
    *span = (struct span){span->bytes + length, span->length - length};
    return length;
}

struct pl_stream *pl_stream_of_bytes(const void *bytes, size_t length) {
    struct span *span = pl_realloc(NULL, sizeof *span);
    *span = (struct span){bytes, length};
    return pl_stream_create(pull_span, free, span);
}

void pl_stream_destroy(struct pl_stream *stream) {
    if (!stream) return;
    if (stream->release) stream->release(stream->state);
    free(stream->buffer);
    free(stream);
}

static size_t pull_fully(struct pl_stream *stream, char *into, size_t room) {
    size_t length = 0;
    while (length < room && !stream->drained) {
        size_t got = stream->pull(stream, into + length, room - length);
        stream->drained = !got;
        length += got;
    }
    stream->end_offset += length;
    return length;
}

// Moves the bytes at hand to the front of a buffer that has room for `extra` more.
static void make_room(struct pl_stream *stream, size_t extra) {
    size_t kept = pl_stream_left(stream);
    if (kept) memmove(stream->buffer, stream->at, kept);
    if (kept + extra + PL_PADDING_BYTES > stream->capacity)
        stream->buffer =
            pl_realloc(stream->buffer, stream->capacity = 2 * kept + extra + PL_PADDING_BYTES);
}

static void set_window(struct pl_stream *stream, size_t length) {
    memset(stream->buffer + length, 0, PL_PADDING_BYTES);
    stream->at = stream->buffer;
    stream->end = stream->buffer + length;
}

bool pl_stream_more(struct pl_stream *stream) {
    if (stream->drained) return false;
    size_t kept = pl_stream_left(stream), wanted = pl_max(kept, stream->step_bytes);
    make_room(stream, wanted);
    size_t got = pull_fully(stream, stream->buffer + kept, wanted);
    set_window(stream, kept + got);
    return got;
}

bool pl_stream_need(struct pl_stream *stream, size_t bytes) {
    while (pl_stream_left(stream) < bytes)
        if (!pl_stream_more(stream)) return false;
    return true;
}

size_t pl_stream_read(struct pl_stream *stream, char *into, size_t room) {
    size_t at_hand = pl_min(room, pl_stream_left(stream));
    memcpy(into, stream->at, at_hand);
    stream->at += at_hand;
    return at_hand + pull_fully(stream, into + at_hand, room - at_hand);
}

void pl_stream_unread(struct pl_stream *stream, const char *bytes, size_t length) {
    if (!length) return;
    size_t kept = pl_stream_left(stream);
    make_room(stream, length);
    memmove(stream->buffer + length, stream->buffer, kept);
    memcpy(stream->buffer, bytes, length);
    set_window(stream, length + kept);
}
