// Eight bytes at a time in ordinary registers.
#include <string.h>

#include "json/vector.h"

#define TARGET
typedef struct {
    uint64_t words[8];
} block;

// The top bit of each byte, gathered into the mask's byte number `index`.
PL_INLINE uint64_t bits_of(uint64_t word, int index) {
    return ((word & PL_EACH_BYTE(0x80)) * 0x0002040810204081u) >> 56 << 8 * index;
}
PL_INLINE block load(const char *text) {
    block bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}
PL_INLINE block lower_case(block bytes) {
    for (int i = 0; i < 8; i++) bytes.words[i] |= PL_EACH_BYTE(0x20);
    return bytes;
}
PL_INLINE uint64_t equal(block bytes, char byte) {
    uint64_t bits = 0;
    for (int i = 0; i < 8; i++) {
        uint64_t difference = bytes.words[i] ^ PL_EACH_BYTE(byte);
        bits |=
            bits_of(~(((difference & PL_EACH_BYTE(0x7f)) + PL_EACH_BYTE(0x7f)) | difference), i);
    }
    return bits;
}
PL_INLINE uint64_t below(block bytes, char byte) {
    uint64_t bits = 0;
    for (int i = 0; i < 8; i++)
        bits |= bits_of(
            bytes.words[i] | ~((bytes.words[i] | PL_EACH_BYTE(0x80)) - PL_EACH_BYTE(byte)), i);
    return bits;
}

#include "json/vector_loops.h"

const struct pl_vector pl_vector_portable = {"portable", NULL, find_special, skip_container};
