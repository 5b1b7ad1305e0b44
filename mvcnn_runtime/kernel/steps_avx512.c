/* The steps in AVX-512. Nothing here runs until `best_instructions` has found them. */
#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "flow.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512bw,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC target("avx512bw,avx512dq,fma")
#endif

#define LANES 16
#include "vectors.h"

enum { TILE_ROWS = 14 };
INLINE Vector highest(Vector a, Vector b) { return _mm512_max_ps(a, b); }
INLINE Vector lowest(Vector a, Vector b) { return _mm512_min_ps(a, b); }

enum { BYTE_ROWS = 6, BYTE_VECTORS = 4, BYTE_OFFSET = 128 };

INLINE void store_low_bytes(uint8_t *to, Integers lanes) {
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)lanes));
}

INLINE Integers load_bytes(const int8_t *from) {
    return (Integers)_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)from));
}

/* What takes the offset's share out of the sums again. */
INLINE Integers dot_start(Integers totals, const bool has_dot) {
    __m512i factor = _mm512_set1_epi16(-BYTE_OFFSET);
    return (Integers)(has_dot ? _mm512_madd_epi16((__m512i)totals, factor)
                              : _mm512_mullo_epi16((__m512i)totals, factor));
}

/* In assembly, since compilers move the sums from register to register, or to the stack. */
INLINE Integers dot(Integers sums, Integers bytes, Integers weights, const bool has_dot) {
    if (has_dot) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(bytes), "v"(weights));
    if (has_dot) return sums;
    __m512i pairs = _mm512_maddubs_epi16((__m512i)bytes, (__m512i)weights);
    __asm__("vpaddw %1, %0, %0" : "+v"(sums) : "v"(pairs));
    return sums;
}

INLINE Integers dot_end(Integers sums, const bool has_dot) {
    return has_dot ? sums : (Integers)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1));
}

#include "steps.h"

bool run_steps_avx512(Steps steps, Flow *flow, Room *room) { return run_steps(steps, flow, room); }

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
