/* What passes from one step to the next, and the functions that run steps. */
#ifndef MVCNN_FLOW_H
#define MVCNN_FLOW_H

#include "buffer.h"
#include "kernel.h"

enum { MOST_TEXTS = 16 };

/* A few texts end to end, with a row of features for each time step and no padding between. */
typedef struct {
    size_t texts;
    size_t starts[MOST_TEXTS + 1]; /* each text's first row, and then the number of rows */
    size_t width, stride;          /* the features in a row, and the floats from row to row */
    float *values;
    const float **rows; /* in place of `values`, while the rows still lie in their words */
} Flow;

/* The memory that steps work in. They write to each of `outputs` in turn. */
typedef struct {
    Buffer outputs[2], scratch[2];
    int turn;
    bool has_dot; /* whether the processor has an instruction for dot products of bytes */
} Room;

static inline size_t padded(size_t width) { return round_up(width, PANEL); }

static inline size_t steps_of(const Flow *flow, size_t text) {
    return flow->starts[text + 1] - flow->starts[text];
}

static inline float *first_row(const Flow *flow, size_t text) {
    return flow->values + flow->starts[text] * flow->stride;
}

static inline const float *row_at(const Flow *flow, size_t row) {
    return flow->rows ? flow->rows[row] : flow->values + row * flow->stride;
}

/* Each is steps.h, compiled for other instructions. False means that memory ran out. */
typedef bool RunSteps(Steps steps, Flow *flow, Room *room);
RunSteps run_steps_baseline, run_steps_avx2, run_steps_avx512;

#endif
