#include "capture/reader.h"

#include <zstd.h>

#include "capture/rows.h"

bool pl_capture_sniff(const uint8_t *bytes, size_t length) {
    size_t magic_bytes = sizeof PL_CAPTURE_MAGIC - 1,
           first_chunk = sizeof(struct pl_capture_header);
    if (length && !memcmp(bytes, PL_CAPTURE_MAGIC, pl_min(length, magic_bytes))) return true;
    return length >= first_chunk + 4 && !memcmp(bytes + first_chunk, PL_CHUNK_MAGIC, 4);
}

static void note_damage(struct pl_input *input, uint64_t offset, const char *what) {
    arrput(input->damage, ((struct pl_damage){offset, what, 1}));
}

static void apply(struct pl_capture_reader *reader, const struct pl_chunk_place *place,
                  const uint8_t *stored, struct pl_model *model, struct pl_input *input) {
    const struct pl_chunk_header *header = &place->header;
    PL_AUTO_FREE uint8_t *plain = pl_realloc(NULL, stored ? header->plain_bytes : 1);
    if (!reader->decompressor) reader->decompressor = ZSTD_createDCtx();
    if (!stored || !reader->decompressor ||
        ZSTD_decompressDCtx(reader->decompressor, plain, header->plain_bytes, stored,
                            header->stored_bytes) != header->plain_bytes ||
        !pl_rows_decode(model, plain, header->plain_bytes, &input->events))
        note_damage(input, place->offset, "a chunk could not be decoded");
    reader->time_ns = header->time_ns;
}

// A slot counts only if it builds on the last chunk applied: its rows may name that chunk's. The
// result is a copy of its stored bytes, as an stb_ds array; NULL if there is none.
static uint8_t *copy_slot(struct pl_chunks *chunks, const struct pl_chunk_place *last,
                          int64_t after_ns, int64_t until_ns, struct pl_chunk_place *slot) {
    uint8_t *copy = NULL;
    PL_EACH (offset, chunks->slot_offsets) {
        struct pl_chunk_header header;
        const uint8_t *stored = pl_chunks_load(chunks, *offset, &header);
        if (!stored || header.sequence != last->header.sequence + 1 || header.time_ns > until_ns ||
            header.time_ns <= after_ns)
            continue;
        *slot = (struct pl_chunk_place){*offset, header};
        after_ns = header.time_ns;
        PL_CLEAR(copy);
        PL_APPEND(copy, stored, header.stored_bytes);
    }
    return copy;
}

// What a slot changed, every later slot and chunk changes again. So the next can go on top of it.
// Returns whether the model changed.
static bool apply_chunks(struct pl_capture_reader *reader, int64_t until_ns, struct pl_model *model,
                         struct pl_input *input) {
    struct pl_chunks *chunks = &reader->chunks;
    size_t first = reader->applied, end = first;
    for (size_t i = first; i < arrlenu(chunks->appended); i++) {
        if (end && chunks->appended[i].header.time_ns > until_ns) continue;
        if (chunks->appended[i].header.kind != PL_CHUNK_CHANGES) first = i;
        end = i + 1;
    }
    if (!end) return false;
    // Taken first, before the recorder can move on from the chunks that were found.
    struct pl_chunk_place slot;
    PL_AUTO_ARRAY uint8_t *slot_bytes =
        copy_slot(chunks, &chunks->appended[end - 1], first < end ? PL_NONE : reader->time_ns,
                  until_ns, &slot);
    for (size_t i = first; i < end; i++) {
        struct pl_chunk_place place = chunks->appended[i];
        const uint8_t *stored = pl_chunks_load(chunks, place.offset, &place.header);
        apply(reader, &place, stored, model, input);
    }
    reader->applied = end;
    if (slot_bytes) apply(reader, &slot, slot_bytes, model, input);
    return first < end || slot_bytes;
}

static struct pl_error *check_header(struct pl_chunks *chunks, struct pl_input *input) {
    struct pl_capture_header header;
    const uint8_t *bytes = pl_chunks_view(chunks, 0, sizeof header);
    if (!bytes) return NULL;
    memcpy(&header, bytes, sizeof header);
    bool intact = header.version == ~header.inverted_version &&
                  !memcmp(header.magic, PL_CAPTURE_MAGIC, sizeof header.magic);
    if (intact && header.version > PL_CAPTURE_VERSION)
        return pl_error_hint(
            pl_error_create("capture format version %u is newer than this peakline reads (%d)",
                            header.version, PL_CAPTURE_VERSION),
            "upgrade peakline");
    if (!intact) note_damage(input, 0, "the file header is damaged");
    return NULL;
}

struct pl_error *pl_capture_advance(struct pl_capture_reader *reader, int64_t until_ns,
                                    struct pl_model *model, struct pl_input *input) {
    struct pl_error *error = check_header(&reader->chunks, input);
    if (error) return error;
    pl_chunks_find(&reader->chunks, &input->damage);
    if (apply_chunks(reader, until_ns, model, input)) pl_rows_repair(model);
    return NULL;
}

bool pl_capture_is_rewritten(struct pl_capture_reader *reader) {
    if (!reader->applied) return false;
    const struct pl_chunk_place *last = &reader->chunks.appended[reader->applied - 1];
    const uint8_t *bytes = pl_chunks_view(&reader->chunks, last->offset, sizeof last->header);
    return !bytes || memcmp(bytes, &last->header, sizeof last->header) != 0;
}

void pl_capture_reader_deinit(struct pl_capture_reader *reader) {
    pl_chunks_deinit(&reader->chunks);
    ZSTD_freeDCtx(reader->decompressor);
    reader->decompressor = NULL;
}

struct pl_error *pl_capture_read(const uint8_t *bytes, size_t length, int64_t until_ns,
                                 struct pl_model *model, struct pl_input *input) {
    PL_CLEANUP(pl_capture_reader_deinit) struct pl_capture_reader reader = {{bytes, length, -1}};
    return pl_capture_advance(&reader, until_ns, model, input);
}
