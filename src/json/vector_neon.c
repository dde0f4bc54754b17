#include "json/vector.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define TARGET
typedef int8x16x4_t block;

// A block is loaded with its bytes dealt in turn to the four vectors. So the four results for one
// lane are neighbours, and shifting them together gives a nibble of the mask.
PL_INLINE uint64_t bits_of(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d) {
    uint8x16_t high_nibbles = vsriq_n_u8(vsriq_n_u8(d, c, 1), vsriq_n_u8(b, a, 1), 2);
    uint8x16_t both_nibbles = vsriq_n_u8(high_nibbles, high_nibbles, 4);
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(both_nibbles), 4)),
                         0);
}
PL_INLINE block load(const char *text) { return vld4q_s8((const int8_t *)text); }
PL_INLINE block lower_case(block bytes) {
    for (int i = 0; i < 4; i++) bytes.val[i] = vorrq_s8(bytes.val[i], vdupq_n_s8(0x20));
    return bytes;
}
PL_INLINE uint64_t equal(block bytes, char byte) {
    int8x16_t all = vdupq_n_s8((int8_t)byte);
    return bits_of(vceqq_s8(bytes.val[0], all), vceqq_s8(bytes.val[1], all),
                   vceqq_s8(bytes.val[2], all), vceqq_s8(bytes.val[3], all));
}
PL_INLINE uint64_t below(block bytes, char byte) {
    int8x16_t all = vdupq_n_s8((int8_t)byte);
    return bits_of(vcltq_s8(bytes.val[0], all), vcltq_s8(bytes.val[1], all),
                   vcltq_s8(bytes.val[2], all), vcltq_s8(bytes.val[3], all));
}

#include "json/vector_loops.h"

const struct pl_vector pl_vector_neon = {"neon", NULL, find_special, skip_container};
#endif
