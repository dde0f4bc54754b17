#include "json/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512bw,bmi,pclmul")))
#define CARRYLESS
typedef __m512i block;

TARGET PL_INLINE block load(const char *text) { return _mm512_loadu_si512(text); }
TARGET PL_INLINE block lower_case(block bytes) {
    return _mm512_or_si512(bytes, _mm512_set1_epi8(0x20));
}
TARGET PL_INLINE uint64_t equal(block bytes, char byte) {
    return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(byte));
}
TARGET PL_INLINE uint64_t below(block bytes, char byte) {
    return _mm512_cmplt_epi8_mask(bytes, _mm512_set1_epi8(byte));
}

#include "json/vector_loops.h"

static bool is_supported(void) {
    return __builtin_cpu_supports("avx512bw") && pl_vector_avx2.is_supported();
}

const struct pl_vector pl_vector_avx512 = {"avx512", is_supported, find_special, skip_container};
#endif
