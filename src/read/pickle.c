#include "read/pickle.h"

#include <inttypes.h>

#include "read/pickle_machine.h"

enum { FREE_ALLOWANCE = 1 << 20 }; // Each byte of the pickle adds one.

static struct pl_error *past_limit(const char *what, int limit, const char *unit) {
    return pl_error_create("%s the limit of %d %s", what, limit, unit);
}

// NULL if the halt leaves something to read.
static struct pl_error *refusal(enum pl_halt halt, const struct pl_stream *stream) {
    struct pl_error *error;
    switch (halt) {
    case PL_RUNS_CODE:
        error = pl_error_create("refused: this pickle would import or run code (opcode %s)",
                                pl_code_opcode_name((uint8_t)*stream->at));
        pl_error_hint(error, "nothing was run; a memory snapshot holds only data, so this may be "
                             "a model checkpoint or some other pickle");
        break;
    case PL_TOO_DEEP:
        error = past_limit("nesting is deeper than", PL_PICKLE_MOST_DEPTH, "levels");
        break;
    case PL_TOO_LONG:
        error = past_limit("a value is longer than", PL_PICKLE_MOST_STRING_BYTES >> 20, "MiB");
        break;
    case PL_TOO_MANY:
        error =
            pl_error_create("there are more values than the limit of %d in one batch or %d in all",
                            PL_PICKLE_MOST_WAITING, PL_PICKLE_MOST_STORED);
        break;
    case PL_CYCLIC:
        error = pl_error_create("a list or dict contains itself, or changes after being shared");
        break;
    default: return NULL;
    }
    PL_AUTO_FREE char *place = pl_format("byte %" PRIu64, pl_stream_offset(stream));
    return pl_error_prefix(error, place);
}

static size_t zip_length(const uint8_t *at) { return at[0] | (size_t)at[1] << 8; }

// torch.save writes a zip archive whose first member is the pickle, not compressed. 0 for others.
static size_t archive_header_bytes(const struct pl_stream *head) {
    enum { NAME_LENGTH_AT = 26, EXTRA_LENGTH_AT = 28, NAME_AT = 30 };
    const uint8_t *at = (const uint8_t *)head->at;
    if (memcmp(at, "PK\3\4", 4) != 0) return 0;
    size_t bytes = NAME_AT + zip_length(at + NAME_LENGTH_AT) + zip_length(at + EXTRA_LENGTH_AT);
    return bytes < pl_stream_left(head) ? bytes : 0;
}

bool pl_pickle_sniff(const struct pl_stream *head) {
    return pl_pickle_starts(head->at + archive_header_bytes(head));
}

struct pl_error *pl_pickle_read(struct pl_stream *stream, struct pl_vocabulary vocabulary,
                                struct pl_pickle *pickle) {
    *pickle = (struct pl_pickle){0};
    pl_values_init(&pickle->values, vocabulary);
    size_t header_bytes = archive_header_bytes(stream);
    stream->at += header_bytes;
    enum pl_halt halt = pl_pickle_run(stream, &pickle->values, &pickle->root);
    pickle->end_offset = halt == PL_HUNGRY ? stream->end_offset : pl_stream_offset(stream);
    pickle->values.allowance = FREE_ALLOWANCE + (int64_t)pickle->end_offset;
    if (halt == PL_HUNGRY) pickle->end = PL_PICKLE_CUT;
    else if (halt == PL_INVALID) pickle->end = PL_PICKLE_INVALID;
    else if (halt == PL_STOPPED && !header_bytes && pl_stream_need(stream, 1))
        pickle->end = PL_PICKLE_FOLLOWED;
    // The older torch.save writes several pickles in a row, and the code is in a later one.
    while (halt == PL_STOPPED && pl_stream_need(stream, 2) && pl_pickle_starts(stream->at))
        halt = pl_pickle_run(stream, &pickle->values, &(pl_value){0});
    return refusal(halt, stream);
}

struct pl_error *pl_pickle_check_expansion(const struct pl_pickle *pickle) {
    if (pickle->values.allowance >= 0) return NULL;
    return past_limit("its shared references expand past", FREE_ALLOWANCE,
                      "items and one more for each byte of the pickle");
}

void pl_pickle_deinit(struct pl_pickle *pickle) { pl_values_deinit(&pickle->values); }
