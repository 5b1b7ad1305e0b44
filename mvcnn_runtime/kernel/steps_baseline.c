/* The steps in what every processor of its family has: SSE2, NEON, or else plain floats. */
#define LANES 4
#include "vectors.h"

#if defined(__aarch64__)
#include <arm_neon.h>
enum { TILE_ROWS = 5 };
INLINE Vector highest(Vector a, Vector b) { return vmaxq_f32(a, b); }
INLINE Vector lowest(Vector a, Vector b) { return vminq_f32(a, b); }
#else
enum { TILE_ROWS = 3 };
INLINE Vector highest(Vector a, Vector b) { return (Vector)choose(a > b, (Integers)a, (Integers)b); }
INLINE Vector lowest(Vector a, Vector b) { return (Vector)choose(a < b, (Integers)a, (Integers)b); }
#endif

typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));
typedef uint16_t Halves __attribute__((vector_size(4 * LANES)));

#if defined(__aarch64__)
enum { BYTE_ROWS = 4, BYTE_VECTORS = 4, BYTE_OFFSET = 0 };
#else
enum { BYTE_ROWS = 4, BYTE_VECTORS = 2, BYTE_OFFSET = 0 };
#endif

INLINE void store_low_bytes(uint8_t *to, Integers lanes) {
    for (size_t lane = 0; lane < LANES; lane++) to[lane] = (uint8_t)lanes[lane];
}

/* Each lane takes all four bytes, and shifts its own to the top. */
INLINE Integers load_bytes(const int8_t *from) {
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return (Integers)(four * (Bits){1 << 24, 1 << 16, 1 << 8, 1}) >> 24;
}

INLINE Integers dot_start(Integers totals, const bool has_dot) {
    (void)totals, (void)has_dot;
    return (Integers){0};
}

INLINE Halves even_bytes(Integers bytes) { return (Halves)((Shorts)((Halves)bytes << 8) >> 8); }
INLINE Halves odd_bytes(Integers bytes) { return (Halves)((Shorts)bytes >> 8); }

INLINE Integers dot(Integers sums, Integers bytes, Integers weights, const bool has_dot) {
#if defined(__ARM_FEATURE_DOTPROD)
    if (has_dot) sums = (Integers)vdotq_s32((int32x4_t)sums, (int8x16_t)bytes, (int8x16_t)weights);
#elif defined(__aarch64__)
    if (has_dot)
        __asm__(".arch armv8.2-a+dotprod\nsdot %0.4s, %1.16b, %2.16b"
                : "+w"(sums)
                : "w"(bytes), "w"(weights));
#endif
    if (has_dot) return sums;
    return (Integers)((Halves)sums + even_bytes(bytes) * even_bytes(weights) +
                      odd_bytes(bytes) * odd_bytes(weights));
}

INLINE Integers dot_end(Integers sums, const bool has_dot) {
    return has_dot ? sums : ((Integers)((Bits)sums << 16) >> 16) + (sums >> 16);
}

#include "steps.h"

bool run_steps_baseline(Steps steps, Flow *flow, Room *room) {
    return run_steps(steps, flow, room);
}
