#include "capture/writer.h"

#include <errno.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/format.h"
#include "capture/rows.h"

// History is appended at an interval that widens with the job's age, and only while the file is
// within its allowance, which comes to 70 MB after a day. In between, the slots take the changes.
#define LONGEST_INTERVAL_NS (30 * PL_SECOND)
#define ALLOWANCE_BYTES (8 * PL_MIB)
#define LEAST_SLOT_BYTES (8 * PL_KIB)
enum { AGE_PER_INTERVAL = 100, ALLOWANCE_BYTES_PER_SECOND = 700, CHANGES_PER_KEYFRAME = 8 };

struct pl_capture_writer {
    int fd;
    ZSTD_CCtx *compressor;
    uint8_t *plain, *chunk;
    uint64_t end, next_keyframe_at;
    uint32_t sequence;
    int64_t appended_ns;
    struct slot {
        uint64_t offset, room_bytes;
    } slots[2];
    size_t next_slot;
};

struct pl_capture_writer *pl_capture_writer_create(int fd) {
    struct pl_capture_writer *writer = pl_zalloc(1, sizeof *writer);
    writer->fd = fd;
    writer->compressor = ZSTD_createCCtx();
    writer->next_keyframe_at = 2 * PL_MIB;
    return writer;
}

void pl_capture_writer_destroy(struct pl_capture_writer *writer) {
    ZSTD_freeCCtx(writer->compressor);
    arrfree(writer->plain);
    arrfree(writer->chunk);
    free(writer);
}

static bool write_file_header(struct pl_capture_writer *writer) {
    struct pl_capture_header header = pl_capture_header_usual();
    if (!pl_file_write_at(writer->fd, &header, sizeof header, 0)) return false;
    writer->end = sizeof header;
    return true;
}

static bool pack(struct pl_capture_writer *writer, const struct pl_model *model,
                 struct pl_chunk_header *header) {
    bool whole = header->kind == PL_CHUNK_KEYFRAME || header->kind == PL_CHUNK_SUMMARY;
    PL_CLEAR(writer->plain);
    pl_rows_encode(model, whole ? PL_ALL_ROWS : PL_CHANGED_ROWS, &writer->plain);
    size_t plain_bytes = arrlenu(writer->plain), bound = ZSTD_compressBound(plain_bytes);
    errno = EFBIG;
    if (bound > PL_CHUNK_MOST_BYTES) return false;
    arrsetlen(writer->chunk, sizeof *header + bound);
    errno = ENOMEM;
    if (!writer->compressor) return false;
    // Below level 1 there is no entropy coding, whose tables are most of a small chunk's cost.
    int level = header->kind == PL_CHUNK_SLOT || (!whole && writer->end < PL_MIB) ? -1 : 1;
    size_t stored_bytes = ZSTD_compressCCtx(writer->compressor, writer->chunk + sizeof *header,
                                            bound, writer->plain, plain_bytes, level);
    if (ZSTD_isError(stored_bytes)) return false;
    arrsetlen(writer->chunk, sizeof *header + stored_bytes);
    header->plain_bytes = (uint32_t)plain_bytes;
    header->room_bytes = header->stored_bytes = (uint32_t)stored_bytes;
    return true;
}

static bool write_chunk(struct pl_capture_writer *writer, struct pl_chunk_header *header,
                        uint64_t offset) {
    PL_EXTEND(writer->chunk, sizeof *header + header->room_bytes);
    header->sequence = writer->sequence;
    pl_chunk_seal(writer->chunk, header);
    if (!pl_file_write_at(writer->fd, writer->chunk, arrlenu(writer->chunk), offset)) return false;
    writer->end = pl_max(writer->end, offset + arrlenu(writer->chunk));
    return true;
}

static bool write_slot(struct pl_capture_writer *writer, struct pl_chunk_header *header) {
    struct slot slot = writer->slots[writer->next_slot];
    if (slot.room_bytes < header->stored_bytes)
        slot = (struct slot){writer->end,
                             pl_max(2 * (uint64_t)header->stored_bytes, LEAST_SLOT_BYTES)};
    header->room_bytes = (uint32_t)slot.room_bytes;
    if (!write_chunk(writer, header, slot.offset)) return false;
    writer->slots[writer->next_slot] = slot;
    writer->next_slot ^= 1;
    return true;
}

static bool append(struct pl_capture_writer *writer, struct pl_model *model,
                   struct pl_chunk_header *header) {
    if (!write_chunk(writer, header, writer->end)) return false;
    if (header->kind == PL_CHUNK_KEYFRAME)
        writer->next_keyframe_at =
            writer->end + (uint64_t)header->stored_bytes * CHANGES_PER_KEYFRAME;
    writer->sequence++;
    writer->appended_ns = header->time_ns;
    pl_model_clear_changes(model);
    return true;
}

static struct pl_error *save(struct pl_capture_writer *writer, struct pl_model *model,
                             struct pl_chunk_header header) {
    bool saved = (writer->end || write_file_header(writer)) && pack(writer, model, &header) &&
                 (header.kind == PL_CHUNK_SLOT ? write_slot(writer, &header)
                                               : append(writer, model, &header));
    return saved ? NULL : pl_error_system("writing the capture");
}

static struct pl_error *save_state(struct pl_capture_writer *writer, struct pl_model *model,
                                   int64_t time_ns, bool is_due) {
    bool allowed = writer->end <
                   ALLOWANCE_BYTES + (uint64_t)(time_ns / PL_SECOND) * ALLOWANCE_BYTES_PER_SECOND;
    enum pl_chunk_kind kind = PL_CHUNK_SLOT;
    if (is_due && allowed)
        kind = writer->end >= writer->next_keyframe_at ? PL_CHUNK_KEYFRAME : PL_CHUNK_CHANGES;
    return save(writer, model, (struct pl_chunk_header){.kind = kind, .time_ns = time_ns});
}

struct pl_error *pl_capture_save(struct pl_capture_writer *writer, struct pl_model *model,
                                 int64_t time_ns) {
    int64_t waited_ns = time_ns - writer->appended_ns;
    return save_state(writer, model, time_ns,
                      waited_ns >= time_ns / AGE_PER_INTERVAL || waited_ns >= LONGEST_INTERVAL_NS);
}

struct pl_error *pl_capture_save_moment(struct pl_capture_writer *writer, struct pl_model *model,
                                        int64_t time_ns) {
    return save_state(writer, model, time_ns, true);
}

struct pl_error *pl_capture_save_whole(struct pl_capture_writer *writer, struct pl_model *model,
                                       int64_t time_ns) {
    return save(writer, model,
                (struct pl_chunk_header){.kind = PL_CHUNK_SUMMARY, .time_ns = time_ns});
}

struct pl_error *pl_capture_finish(struct pl_capture_writer *writer, struct pl_model *model,
                                   int64_t time_ns) {
    // The changes go first, so that a damaged summary costs nothing.
    struct pl_chunk_header header = {.kind = PL_CHUNK_CHANGES, .time_ns = time_ns};
    struct pl_error *error = save(writer, model, header);
    return error ? error : pl_capture_save_whole(writer, model, time_ns);
}
