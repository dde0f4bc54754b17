#include "json/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi,pclmul")))
#define CARRYLESS
typedef struct {
    __m256i low, high;
} block;

TARGET PL_INLINE uint64_t bits_of(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high)
                                                     << 32;
}
TARGET PL_INLINE block load(const char *text) {
    return (block){_mm256_loadu_si256((const void *)text),
                   _mm256_loadu_si256((const void *)(text + 32))};
}
TARGET PL_INLINE block lower_case(block bytes) {
    __m256i bit = _mm256_set1_epi8(0x20);
    return (block){_mm256_or_si256(bytes.low, bit), _mm256_or_si256(bytes.high, bit)};
}
TARGET PL_INLINE uint64_t equal(block bytes, char byte) {
    __m256i all = _mm256_set1_epi8(byte);
    return bits_of(_mm256_cmpeq_epi8(bytes.low, all), _mm256_cmpeq_epi8(bytes.high, all));
}
TARGET PL_INLINE uint64_t below(block bytes, char byte) {
    __m256i all = _mm256_set1_epi8(byte);
    return bits_of(_mm256_cmpgt_epi8(all, bytes.low), _mm256_cmpgt_epi8(all, bytes.high));
}

#include "json/vector_loops.h"

static bool is_supported(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("pclmul");
}

const struct pl_vector pl_vector_avx2 = {"avx2", is_supported, find_special, skip_container};
#endif
