// The framing of a .peak file. docs/capture-format.md describes it in full.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PL_CAPTURE_MAGIC "\x89PEAK\r\n\x1a"
#define PL_CHUNK_MAGIC "\xc5PKC"
enum { PL_CAPTURE_VERSION = 1, PL_CHUNK_MOST_BYTES = 1 << 30 };

// Little-endian, as is every machine that peakline runs on.
struct pl_capture_header {
    char magic[8];
    uint32_t version, inverted_version; // The second tells a newer file from a damaged one.
};

enum pl_chunk_kind {
    PL_CHUNK_CHANGES,  // The rows that changed since the previous changes or keyframe.
    PL_CHUNK_KEYFRAME, // Every row.
    PL_CHUNK_SUMMARY,  // The closing keyframe.
    PL_CHUNK_SLOT,     // Changes not yet appended. Two slots are rewritten in turn.
    PL_CHUNK_RUN,      // One whole run. A reduced capture has these, and no others.
};

struct pl_chunk_header {
    char magic[4];
    uint32_t kind;
    uint64_t checksum;   // XXH3 of all that follows it in the chunk, seeded with the kind.
    uint32_t room_bytes; // After this header. Only a slot has more than it uses.
    uint32_t stored_bytes, plain_bytes;
    uint32_t sequence; // How many chunks, slots aside, came before.
    int64_t time_ns;
};

uint64_t pl_chunk_checksum(const uint8_t *chunk, const struct pl_chunk_header *header);
// Completes the header, and puts it before the chunk's stored bytes.
void pl_chunk_seal(uint8_t *chunk, struct pl_chunk_header *header);
struct pl_capture_header pl_capture_header_usual(void);
// Leaves a file with a header alone, or empty if it has no room for one. False if more may be left.
bool pl_capture_reset(int fd);
