/* The steps in AVX2 and FMA. Nothing here runs until `best_instructions` has found them. */
#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "flow.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define LANES 8
#include "vectors.h"

enum { TILE_ROWS = 6 };
INLINE Vector highest(Vector a, Vector b) { return _mm256_max_ps(a, b); }
INLINE Vector lowest(Vector a, Vector b) { return _mm256_min_ps(a, b); }

enum { BYTE_ROWS = 6, BYTE_VECTORS = 2, BYTE_OFFSET = 128 };

INLINE void store_low_bytes(uint8_t *to, Integers lanes) {
    __m256i bytes = _mm256_shuffle_epi8((__m256i)lanes, _mm256_set1_epi32(0x0C080400));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_set1_epi64x(4LL << 32));
    _mm_storel_epi64((__m128i *)to, _mm256_castsi256_si128(bytes));
}

INLINE Integers load_bytes(const int8_t *from) {
    return (Integers)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from));
}

/* What takes the offset's share out of the sums again. */
INLINE Integers dot_start(Integers totals, const bool has_dot) {
    __m256i factor = _mm256_set1_epi16(-BYTE_OFFSET);
    return (Integers)(has_dot ? _mm256_madd_epi16((__m256i)totals, factor)
                              : _mm256_mullo_epi16((__m256i)totals, factor));
}

/* In assembly, since compilers move the sums from register to register, or to the stack. */
INLINE Integers dot(Integers sums, Integers bytes, Integers weights, const bool has_dot) {
#if CAN_ASSEMBLE_AVX_VNNI
    if (has_dot) __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(bytes), "x"(weights));
#endif
    if (has_dot) return sums;
    __m256i pairs = _mm256_maddubs_epi16((__m256i)bytes, (__m256i)weights);
    __asm__("vpaddw %1, %0, %0" : "+x"(sums) : "x"(pairs));
    return sums;
}

INLINE Integers dot_end(Integers sums, const bool has_dot) {
    return has_dot ? sums : (Integers)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}

#include "steps.h"

bool run_steps_avx2(Steps steps, Flow *flow, Room *room) { return run_steps(steps, flow, room); }

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
