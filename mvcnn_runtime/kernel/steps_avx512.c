/* The steps in AVX-512. Nothing here runs until `best_instructions` has found them. */
#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "flow.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,fma")
#endif

#define LANES 16
#include "vectors.h"

enum { TILE_ROWS = 14 };
INLINE Vector highest(Vector a, Vector b) { return _mm512_max_ps(a, b); }
INLINE Vector lowest(Vector a, Vector b) { return _mm512_min_ps(a, b); }

#include "steps.h"

bool run_steps_avx512(Steps steps, Flow *flow, Room *room) { return run_steps(steps, flow, room); }

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
