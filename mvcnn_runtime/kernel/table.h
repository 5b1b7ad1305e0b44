/* Reads the rows of a table, quantised or not. */
#ifndef MVCNN_TABLE_H
#define MVCNN_TABLE_H

#include "kernel.h"

static inline void prefetch_row(const Table *table, size_t row) {
    if (table->floats) __builtin_prefetch(table->floats + row * table->width);
    else if (table->bytes) __builtin_prefetch(table->bytes + row * table->width);
}

/* Adds `factor` times a row to `sum`. */
static inline void add_row(const Table *table, size_t row, float factor, float *restrict sum) {
    size_t width = table->width;
    if (table->floats) {
        const float *values = table->floats + row * width;
        for (size_t at = 0; at < width; at++) sum[at] += factor * values[at];
    } else if (table->shorts) {
        const int16_t *values = table->shorts + row * width;
        factor *= table->row_scales[row];
        for (size_t at = 0; at < width; at++) sum[at] += factor * values[at];
    } else if (table->row_scales) {
        const int8_t *values = table->bytes + row * width;
        factor *= table->row_scales[row];
        for (size_t at = 0; at < width; at++) sum[at] += factor * values[at];
    } else {
        const int8_t *values = table->bytes + row * width;
        for (size_t at = 0; at < width; at++)
            sum[at] += factor * table->column_scales[at] * values[at];
    }
}

#endif
