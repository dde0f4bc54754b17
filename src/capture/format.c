#include "capture/format.h"

#include <stddef.h>
#include <xxhash.h>

uint64_t pl_chunk_checksum(const uint8_t *chunk, const struct pl_chunk_header *header) {
    size_t start = offsetof(struct pl_chunk_header, room_bytes);
    return XXH3_64bits_withSeed(chunk + start, sizeof *header - start + header->room_bytes,
                                header->kind);
}
