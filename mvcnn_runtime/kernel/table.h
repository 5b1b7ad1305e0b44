/* Reads the rows of a table, quantised or not. */
#ifndef MVCNN_TABLE_H
#define MVCNN_TABLE_H

#include "kernel.h"

static inline void prefetch_row(const Table *table, size_t row) {
    size_t start = row * table->width;
    __builtin_prefetch(table->floats ? (const void *)&table->floats[start] : &table->bytes[start]);
}

/* Adds `factor` times a row to `sum`. */
static inline void add_row(const Table *table, size_t row, float factor, float *restrict sum) {
    size_t width = table->width;
    if (table->floats) {
        const float *values = table->floats + row * width;
        for (size_t at = 0; at < width; at++) sum[at] += factor * values[at];
        return;
    }
    const int8_t *values = table->bytes + row * width;
    if (table->row_scales) {
        factor *= table->row_scales[row];
        for (size_t at = 0; at < width; at++) sum[at] += factor * values[at];
    } else {
        for (size_t at = 0; at < width; at++)
            sum[at] += factor * table->column_scales[at] * values[at];
    }
}

#endif
