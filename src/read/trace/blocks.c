// Spreads the array of events over threads. Blocks are cut where an event seems to start, and each
// is decoded as if that were so. Taken in order, a block that ends inside an event shows that the
// guess was wrong: the next one's result is then thrown away, and the two are decoded as one.
#include <inttypes.h>
#include <stdatomic.h>

#include "base/pipeline.h"
#include "read/trace/decode.h"
#include "read/trace/event.h"

struct block {
    char *text;
    struct pl_stretch stretch;
    struct pl_decoded decoded;
};

struct splitter {
    struct pl_trace *trace;
    char *carried; // The start of the next block, read with the one before.
    bool drained;
    atomic_bool stopped;

    // The rest belongs to whichever thread is committing.
    char *pending; // An unfinished event; or, once the array has closed, what follows it.
    uint64_t pending_offset;
    size_t tried_bytes;
    struct pl_decoded again;
    bool closed;
    struct pl_error *error;
};

// Puts the padding after an array's bytes, without adding to its length.
static struct pl_stretch pad(char **text, uint64_t offset) {
    size_t length = arrlenu(*text);
    arrsetcap(*text, length + PL_PADDING_BYTES);
    memset(*text + length, 0, PL_PADDING_BYTES);
    return (struct pl_stretch){*text, *text + length, offset};
}

static bool produce(void *context, void *slot) {
    struct splitter *splitter = context;
    struct block *block = slot;
    if (splitter->drained || splitter->stopped) return false;
    struct pl_stream *stream = splitter->trace->reading->stream;
    size_t carried = arrlenu(splitter->carried),
           wanted = splitter->trace->reading->options.block_bytes;
    if (stream->drained) wanted = pl_min(wanted, pl_stream_left(stream) + 1);
    uint64_t offset = pl_stream_offset(stream) - carried;
    PL_CLEAR(block->text);
    arrsetcap(block->text, carried + wanted + PL_PADDING_BYTES);
    PL_APPEND(block->text, splitter->carried, carried);
    PL_CLEAR(splitter->carried);
    size_t got = pl_stream_read(stream, block->text + carried, wanted);
    arrsetlen(block->text, carried + got);
    block->stretch = pad(&block->text, offset);
    if ((block->stretch.is_last = splitter->drained = got < wanted)) return true;
    const char *first = block->stretch.first, *cut = block->stretch.end;
    while ((cut = memrchr(first, '{', (size_t)(cut - first))) &&
           !pl_event_seems_to_start(first, cut)) {
    }
    if (!cut) return true;
    PL_APPEND(splitter->carried, cut, (size_t)(block->stretch.end - cut));
    arrsetlen(block->text, (size_t)(cut - first));
    block->stretch = pad(&block->text, offset);
    block->stretch.ends_between_events = true;
    return true;
}

static void work(void *context, void *slot) {
    struct block *block = slot;
    pl_trace_decode(((struct splitter *)context)->trace, block->stretch, &block->decoded);
}

static void refuse(struct splitter *splitter, const char *what, int limit, const char *unit) {
    splitter->error = pl_error_create("byte %" PRIu64 ": an event is %s than the limit of %d %s",
                                      splitter->pending_offset, what, limit, unit);
    splitter->stopped = true;
}

static void accept(struct splitter *splitter, struct pl_stretch stretch,
                   const struct pl_decoded *decoded) {
    struct pl_trace *trace = splitter->trace;
    struct pl_input *input = trace->reading->input;
    input->events += decoded->events;
    trace->has_session |= decoded->has_session;
    PL_EACH (damage, decoded->damage) pl_damage_note(&input->damage, *damage);
    PL_EACH (record, decoded->records) pl_trace_store(trace, record);

    splitter->closed = decoded->how == PL_ARRAY_CLOSED;
    const char *rest = decoded->stop + splitter->closed;
    size_t length = splitter->tried_bytes = (size_t)(stretch.end - rest);
    splitter->pending_offset = stretch.offset + (uint64_t)(rest - stretch.first);
    arrsetlen(splitter->pending, length); // It only shrinks if `rest` is in it.
    if (length) memmove(splitter->pending, rest, length);
    if (splitter->closed) splitter->stopped = true;
    else if (decoded->how == PL_TOO_DEEP)
        refuse(splitter, "nested deeper", PL_JSON_MOST_DEPTH, "levels");
    else if (stretch.is_last) {
        if (decoded->how == PL_BETWEEN_EVENTS)
            pl_reading_damage(trace->reading, splitter->pending_offset, PL_CUT_SHORT);
    } else if (length > PL_JSON_MOST_BYTES && decoded->how == PL_IN_EVENT)
        refuse(splitter, "longer", (int)(PL_JSON_MOST_BYTES / PL_MIB), "MiB");
    else if (length > PL_JSON_MOST_BYTES) {
        pl_reading_damage(trace->reading, splitter->pending_offset,
                          "a long stretch that is not JSON was left out");
        PL_CLEAR(splitter->pending);
    }
}

static void commit(void *context, void *slot) {
    struct splitter *splitter = context;
    const struct block *block = slot;
    if (splitter->error) return;
    if (!arrlen(splitter->pending) && !splitter->closed) {
        accept(splitter, block->stretch, &block->decoded);
        return;
    }
    PL_APPEND(splitter->pending, block->text, arrlenu(block->text));
    // Waiting for twice the text keeps the time for one vast event linear.
    size_t length = arrlenu(splitter->pending);
    if (splitter->closed || (length < 2 * splitter->tried_bytes && length <= PL_JSON_MOST_BYTES &&
                             !block->stretch.is_last))
        return;
    struct pl_stretch joined = pad(&splitter->pending, splitter->pending_offset);
    joined.ends_between_events = block->stretch.ends_between_events;
    joined.is_last = block->stretch.is_last;
    pl_trace_decode(splitter->trace, joined, &splitter->again);
    accept(splitter, joined, &splitter->again);
}

static void release(void *slot) {
    struct block *block = slot;
    arrfree(block->text);
    pl_decoded_deinit(&block->decoded);
}

struct pl_error *pl_trace_read_events(struct pl_trace *trace, bool *closed) {
    struct splitter splitter = {.trace = trace};
    struct pl_pipeline pipeline = {&splitter, sizeof(struct block), produce, work, commit, release};
    pl_pipeline_run(&pipeline, trace->reading->options.threads);
    if ((*closed = splitter.closed)) {
        PL_APPEND(splitter.pending, splitter.carried, arrlenu(splitter.carried));
        pl_stream_unread(trace->reading->stream, splitter.pending, arrlenu(splitter.pending));
    }
    arrfree(splitter.carried);
    arrfree(splitter.pending);
    pl_decoded_deinit(&splitter.again);
    return splitter.error;
}
