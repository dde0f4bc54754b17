#include "capture/reduced.h"

#include <zstd.h>

#include "base/varint.h"
#include "capture/format.h"
#include "capture/origin.h"
#include "capture/rows.h"
#include "model/tracks.h"

enum { COMPRESSION_LEVEL = 6, HEADER_BYTES = sizeof(struct pl_chunk_header) };

bool pl_reduced_sniff(const uint8_t *bytes, size_t length) {
    struct pl_capture_header usual = pl_capture_header_usual();
    struct pl_chunk_header first;
    if (length < sizeof usual + HEADER_BYTES || memcmp(bytes, &usual, sizeof usual) != 0)
        return false;
    memcpy(&first, bytes + sizeof usual, HEADER_BYTES);
    return first.kind == PL_CHUNK_RUN;
}

void pl_reduced_write_header(FILE *out) {
    struct pl_capture_header header = pl_capture_header_usual();
    fwrite(&header, sizeof header, 1, out);
}

struct pl_error *pl_reduced_write_run(FILE *out, struct pl_model *model) {
    PL_AUTO_ARRAY uint8_t *origin = NULL;
    PL_AUTO_ARRAY uint8_t *plain = NULL;
    pl_origin_encode(model, &origin);
    pl_varint_append(&plain, arrlenu(origin));
    PL_APPEND(plain, origin, arrlenu(origin));
    pl_rows_encode(model, PL_ALL_ROWS, &plain);
    size_t bound = ZSTD_compressBound(arrlenu(plain));
    if (bound > PL_CHUNK_MOST_BYTES)
        return pl_error_create("%s is too large for a capture", pl_text(model, model->name));
    PL_AUTO_FREE uint8_t *chunk = pl_realloc(NULL, HEADER_BYTES + bound);
    size_t stored =
        ZSTD_compress(chunk + HEADER_BYTES, bound, plain, arrlenu(plain), COMPRESSION_LEVEL);
    if (ZSTD_isError(stored)) return pl_error_create("%s", ZSTD_getErrorName(stored));
    struct pl_chunk_header header = {.kind = PL_CHUNK_RUN,
                                     .room_bytes = (uint32_t)stored,
                                     .stored_bytes = (uint32_t)stored,
                                     .plain_bytes = (uint32_t)arrlen(plain)};
    pl_chunk_seal(chunk, &header);
    fwrite(chunk, 1, HEADER_BYTES + stored, out);
    return NULL;
}

static const char unreadable[] = "unreadable";

struct pl_error *pl_reduced_write_unreadable(FILE *out, const struct pl_unreadable *file) {
    PL_AUTO_MODEL struct pl_model *model = pl_model_create();
    model->name = pl_model_text(model, file->error->message);
    arrput(model->inputs, ((struct pl_input){pl_model_text(model, file->path), unreadable}));
    return pl_reduced_write_run(out, model);
}

bool pl_reduced_take_unreadable(const struct pl_model *model, struct pl_unreadable *file) {
    if (strcmp(model->inputs->format, unreadable) != 0) return false;
    *file = (struct pl_unreadable){pl_format("%s", pl_text(model, model->inputs->path)),
                                   pl_error_create("%s", pl_text(model, model->name))};
    return true;
}

bool pl_reduced_decode(struct pl_model *model, const uint8_t *plain, size_t length) {
    struct pl_varint_cursor cursor = {plain, plain + length};
    uint64_t origin_bytes = pl_varint_take(&cursor), left = (size_t)(cursor.end - cursor.at);
    if (cursor.failed || origin_bytes > left ||
        !pl_rows_decode(model, cursor.at + origin_bytes, left - origin_bytes, &(uint64_t){0}))
        return false;
    pl_rows_repair(model);
    pl_tracks_index(model);
    // A step's trace is added to those before it account by account.
    for (uint32_t row = 0; row < arrlenu(model->holdings); row++)
        arrput(model->accounts[model->holdings[row].account].holdings, row);
    return pl_origin_decode(model, cursor.at, origin_bytes);
}

// NULL unless an intact run starts there.
static struct pl_model *read_run(const uint8_t *chunk, size_t left, size_t *chunk_bytes) {
    struct pl_chunk_header header;
    if (left < HEADER_BYTES) return NULL;
    memcpy(&header, chunk, HEADER_BYTES);
    if (header.kind != PL_CHUNK_RUN || header.room_bytes > left - HEADER_BYTES ||
        header.stored_bytes > header.room_bytes || header.plain_bytes > PL_CHUNK_MOST_BYTES ||
        pl_chunk_checksum(chunk, &header) != header.checksum)
        return NULL;
    *chunk_bytes = (size_t)HEADER_BYTES + header.room_bytes;
    PL_AUTO_FREE uint8_t *plain = pl_realloc(NULL, header.plain_bytes);
    struct pl_model *model = pl_model_create();
    if (ZSTD_decompress(plain, header.plain_bytes, chunk + HEADER_BYTES, header.stored_bytes) ==
            header.plain_bytes &&
        pl_reduced_decode(model, plain, header.plain_bytes))
        return model;
    pl_model_destroy(model);
    return NULL;
}

struct pl_model **pl_reduced_read(const uint8_t *bytes, size_t length, struct pl_damage **damage) {
    struct pl_model **models = NULL;
    for (size_t offset = sizeof(struct pl_capture_header), chunk_bytes = 0; offset < length;) {
        struct pl_model *model = read_run(bytes + offset, length - offset, &chunk_bytes);
        if (model) {
            arrput(models, model);
            offset += chunk_bytes;
            continue;
        }
        pl_damage_note(
            damage, (struct pl_damage){offset, "a damaged run of a reduced capture was skipped"});
        const uint8_t *next = memmem(bytes + offset + 1, length - offset - 1, PL_CHUNK_MAGIC,
                                     sizeof PL_CHUNK_MAGIC - 1);
        offset = next ? (size_t)(next - bytes) : length;
    }
    return models;
}
