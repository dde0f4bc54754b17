// A window that moves over a sequence of bytes, so that no reader needs all of them at once.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

// This many zero bytes follow a window: scanners stop at them, and may load a vector past its end.
enum { PL_PADDING_BYTES = 128 };

struct pl_stream {
    const char *at, *end; // The bytes at hand. Readers advance `at`.
    uint64_t end_offset;
    const char *trouble; // Static text, if the bytes ended early.
    bool drained;

    size_t step_bytes; // The least that the window grows by.
    // Delivers up to `room` bytes; none only at the end.
    size_t (*pull)(struct pl_stream *stream, char *into, size_t room);
    void (*release)(void *state);
    void *state;
    char *buffer;
    size_t capacity;
};

// The window is empty at first. `release` may be NULL.
struct pl_stream *pl_stream_create(size_t (*pull)(struct pl_stream *, char *, size_t),
                                   void (*release)(void *), void *state);
// The bytes must outlive the stream.
struct pl_stream *pl_stream_of_bytes(const void *bytes, size_t length);
void pl_stream_destroy(struct pl_stream *stream);

static inline size_t pl_stream_left(const struct pl_stream *stream) {
    return (size_t)(stream->end - stream->at);
}
static inline uint64_t pl_stream_offset(const struct pl_stream *stream) {
    return stream->end_offset - pl_stream_left(stream);
}

// These move the window, so pointers into it go stale. The first keeps the bytes from `at` on and
// at least doubles them, which makes "scan, fall short, try again" linear. False if none came.
bool pl_stream_more(struct pl_stream *stream);
bool pl_stream_need(struct pl_stream *stream, size_t bytes);
// Fills `room` unless the stream ends. What is not yet in the window never passes through it.
size_t pl_stream_read(struct pl_stream *stream, char *into, size_t room);
// Gives back the bytes that were read last.
void pl_stream_unread(struct pl_stream *stream, const char *bytes, size_t length);
