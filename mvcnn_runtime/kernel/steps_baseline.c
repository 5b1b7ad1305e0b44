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

#include "steps.h"

bool run_steps_baseline(Steps steps, Flow *flow, Room *room) {
    return run_steps(steps, flow, room);
}
