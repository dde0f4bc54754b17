#include "base/decompress.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "base/memory.h"

#define CUT "the compressed data is cut short"
#define CORRUPT "the compressed data is corrupt"

struct decoder {
    struct pl_stream *packed;
    struct inflate_state *gzip;
    ZSTD_DStream *zstd;
    bool inside; // Of a gzip member or a zstd frame.
};

static bool starts_gzip(struct pl_stream *stream) {
    return pl_stream_need(stream, 2) && !memcmp(stream->at, "\x1f\x8b", 2);
}

static bool starts_zstd(struct pl_stream *stream) {
    uint32_t magic;
    if (!pl_stream_need(stream, sizeof magic)) return false;
    memcpy(&magic, stream->at, sizeof magic);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void end_early(struct pl_stream *stream, const char *trouble) {
    const struct decoder *decoder = stream->state;
    stream->trouble = decoder->packed->trouble ? decoder->packed->trouble : trouble;
}

static bool begin_member(struct pl_stream *stream, struct decoder *decoder) {
    struct pl_stream *packed = decoder->packed;
    while (pl_stream_need(packed, 1) && !*packed->at) packed->at++; // Padding, as from tar.
    if (!starts_gzip(packed)) {
        end_early(stream, pl_stream_left(packed) ? "bytes after the gzip data were ignored" : NULL);
        return false;
    }
    pl_stream_need(packed, 64 * PL_KIB); // ISA-L 2.30 forgets a header that arrives in pieces.
    isal_inflate_init(decoder->gzip);
    decoder->gzip->crc_flag = ISAL_GZIP;
    return true;
}

static size_t pull_gzip(struct pl_stream *stream, char *into, size_t room) {
    struct decoder *decoder = stream->state;
    struct pl_stream *packed = decoder->packed;
    struct inflate_state *gzip = decoder->gzip;
    size_t length = 0;
    while (!length && !stream->trouble && (decoder->inside || begin_member(stream, decoder))) {
        bool starved = !pl_stream_need(packed, 1);
        gzip->next_in = (uint8_t *)packed->at;
        gzip->avail_in = (uint32_t)pl_min(pl_stream_left(packed), PL_GIB);
        gzip->next_out = (uint8_t *)into;
        gzip->avail_out = (uint32_t)pl_min(room, PL_GIB);
        int status = isal_inflate(gzip);
        packed->at = (const char *)gzip->next_in;
        length = (size_t)((char *)gzip->next_out - into);
        decoder->inside = gzip->block_state != ISAL_BLOCK_FINISH;
        if (status < 0) end_early(stream, CORRUPT);
        else if (starved && !length && decoder->inside) end_early(stream, CUT);
    }
    return length;
}

static size_t pull_zstd(struct pl_stream *stream, char *into, size_t room) {
    struct decoder *decoder = stream->state;
    struct pl_stream *packed = decoder->packed;
    ZSTD_outBuffer out = {.size = room};
    out.dst = into;
    while (!out.pos && !stream->trouble) {
        bool starved = !pl_stream_need(packed, 1);
        if (starved && !decoder->inside) {
            end_early(stream, NULL);
            break;
        }
        ZSTD_inBuffer in = {packed->at, pl_stream_left(packed), 0};
        size_t status = ZSTD_decompressStream(decoder->zstd, &out, &in);
        packed->at += in.pos;
        decoder->inside = status;
        if (ZSTD_isError(status)) end_early(stream, CORRUPT);
        else if (starved && !out.pos && decoder->inside) end_early(stream, CUT);
    }
    return out.pos;
}

static void release(void *state) {
    struct decoder *decoder = state;
    pl_stream_destroy(decoder->packed);
    ZSTD_freeDStream(decoder->zstd);
    free(decoder->gzip);
    free(decoder);
}

bool pl_stream_decompress(struct pl_stream **stream) {
    bool is_gzip = starts_gzip(*stream);
    if (!is_gzip && !starts_zstd(*stream)) return false;
    struct decoder *decoder = pl_zalloc(1, sizeof *decoder);
    decoder->packed = *stream;
    if (is_gzip) decoder->gzip = pl_realloc(NULL, sizeof *decoder->gzip);
    else {
        decoder->zstd = ZSTD_createDStream();
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, 31); // For `zstd --long`.
    }
    *stream = pl_stream_create(is_gzip ? pull_gzip : pull_zstd, release, decoder);
    return true;
}
