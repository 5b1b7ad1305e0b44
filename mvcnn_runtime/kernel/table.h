/* Reads the rows of a table, quantised or not. */
#ifndef MVCNN_TABLE_H
#define MVCNN_TABLE_H

#include "kernel.h"

/* Inlined by force: GCC takes a function that only prefetches for one that does nothing. */
static inline __attribute__((always_inline)) void prefetch_row(const Table *table, size_t row) {
    const char *values = table->floats  ? (const char *)table->floats
                         : table->bytes ? (const char *)table->bytes
                                        : (const char *)table->shorts;
    size_t size = table->width * (table->floats ? sizeof(float) : table->bytes ? 1 : 2);
    __builtin_prefetch(values + row * size);
    if (size > 16) __builtin_prefetch(values + (row + 1) * size - 1);
    if (table->row_scales) __builtin_prefetch(table->row_scales + row);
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
