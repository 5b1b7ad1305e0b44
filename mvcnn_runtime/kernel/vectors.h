/* Arithmetic on LANES floats at once, in the vector types that GCC and Clang share.
 *
 * The file that includes this defines LANES, and after it `highest` and `lowest`.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Integers __attribute__((vector_size(4 * LANES))); /* A comparison gives 0 or -1. */
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

INLINE Vector highest(Vector a, Vector b);
INLINE Vector lowest(Vector a, Vector b);

INLINE Vector load(const float *from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

INLINE void store(float *to, Vector vector) { memcpy(to, &vector, sizeof vector); }

/* Stores no more than `count` lanes. */
INLINE void store_some(float *to, Vector vector, size_t count) {
    if (count >= LANES) {
        store(to, vector);
        return;
    }
    for (size_t lane = 0; lane < count; lane++) to[lane] = vector[lane];
}

INLINE Vector all(float value) { return value - (Vector){0}; }

INLINE Integers choose(Integers condition, Integers chosen, Integers otherwise) {
    return (condition & chosen) | (~condition & otherwise);
}

/* e^x - 1, to a few parts in ten million, near 0 too. It splits x into n ln 2 + r. */
INLINE Vector exp_minus_one(Vector x) {
    const float rounder = 0x1.8p23f + 127; /* A sum with this has n + 127 in its last bits. */
    x = lowest(highest(x, all(-80)), all(80));
    Vector rounded = x * 1.44269504f + rounder;
    Vector r = x - (rounded - rounder) * 0.693147181f;
    Vector series = (((r * (1.f / 720) + 1.f / 120) * r + 1.f / 24) * r + 1.f / 6) * r + 0.5f;
    Vector two_to_n = (Vector)((Bits)rounded << 23);
    return (series * (r * r) + r) * two_to_n + (two_to_n - 1);
}

INLINE Vector hyperbolic_tangent(Vector x) {
    Vector grown = exp_minus_one(x + x);
    return grown / (grown + 2);
}

INLINE Vector times_sigmoid(Vector value, Vector x) { return value / (exp_minus_one(-x) + 2); }

/* To a part in a thousand, which is finer than a quantised model's other roundings. */
INLINE Vector times_rough_sigmoid(Vector value, Vector x) {
    const float rounder = 0x1.8p23f + 127;
    Vector power = lowest(highest(x * -1.44269504f, all(-100)), all(100));
    Vector rounded = power + rounder, r = power - (rounded - rounder);
    Vector two_to_r = (r * 0.23842894f + 0.70344800f) * r + 1.00044314f;
    return value / (two_to_r * (Vector)((Bits)rounded << 23) + 1);
}
