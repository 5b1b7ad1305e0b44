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

#include "steps.h"

bool run_steps_avx2(Steps steps, Flow *flow, Room *room) { return run_steps(steps, flow, room); }

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
