#include "capture/format.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"

uint64_t pl_chunk_checksum(const uint8_t *chunk, const struct pl_chunk_header *header) {
    size_t start = offsetof(struct pl_chunk_header, room_bytes);
    return XXH3_64bits_withSeed(chunk + start, sizeof *header - start + header->room_bytes,
                                header->kind);
}

void pl_chunk_seal(uint8_t *chunk, struct pl_chunk_header *header) {
    memcpy(header->magic, PL_CHUNK_MAGIC, sizeof header->magic);
    memcpy(chunk, header, sizeof *header);
    header->checksum = pl_chunk_checksum(chunk, header);
    memcpy(chunk, header, sizeof *header);
}

struct pl_capture_header pl_capture_header_usual(void) {
    struct pl_capture_header header = {.version = PL_CAPTURE_VERSION,
                                       .inverted_version = ~(uint32_t)PL_CAPTURE_VERSION};
    memcpy(header.magic, PL_CAPTURE_MAGIC, sizeof header.magic);
    return header;
}

bool pl_capture_reset(int fd) {
    struct pl_capture_header header = pl_capture_header_usual();
    struct rlimit limit; // A write past it would raise SIGXFSZ.
    bool has_header = !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= sizeof header &&
                      pl_file_write_at(fd, &header, sizeof header, 0);
    return !ftruncate(fd, has_header ? sizeof header : 0) || errno == EINVAL; // As for /dev/null.
}
