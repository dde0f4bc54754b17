#include "base/gzip_writer.h"

#include <isa-l/igzip_lib.h>

#include "base/memory.h"

struct pl_gzip_writer {
    FILE *out;
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT], packed[64 * PL_KIB];
};

struct pl_gzip_writer *pl_gzip_writer_create(FILE *out) {
    struct pl_gzip_writer *writer = pl_zalloc(1, sizeof *writer);
    writer->out = out;
    isal_deflate_init(&writer->stream);
    writer->stream.gzip_flag = IGZIP_GZIP;
    writer->stream.level = 1;
    writer->stream.level_buf = writer->tables;
    writer->stream.level_buf_size = sizeof writer->tables;
    return writer;
}

void pl_gzip_write(struct pl_gzip_writer *writer, const uint8_t *bytes, size_t length,
                   bool is_last) {
    struct isal_zstream *stream = &writer->stream;
    stream->next_in = (uint8_t *)bytes;
    while (is_last ? stream->internal_state.state != ZSTATE_END : length || stream->avail_in) {
        if (!stream->avail_in) length -= stream->avail_in = (uint32_t)pl_min(length, PL_GIB);
        stream->end_of_stream = is_last && !length;
        stream->next_out = writer->packed;
        stream->avail_out = sizeof writer->packed;
        isal_deflate(stream);
        fwrite(writer->packed, 1, sizeof writer->packed - stream->avail_out, writer->out);
    }
    if (is_last) free(writer);
}
