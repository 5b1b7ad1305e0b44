/* Scratch memory that grows to the largest size asked of it, and is then used again. */
#ifndef MVCNN_BUFFER_H
#define MVCNN_BUFFER_H

#include <string.h>

#include "platform.h"

enum { CACHE_LINE = 64 };

typedef struct {
    void *memory;
    size_t size;
} Buffer;

static inline size_t round_up(size_t number, size_t unit) {
    return (number + unit - 1) / unit * unit;
}

static inline size_t power_of_two_from(size_t least) {
    size_t power = 16;
    while (power < least) power *= 2;
    return power;
}

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }

/* Room for `count` items, or NULL. What the buffer held is lost. */
static inline void *reserve(Buffer *buffer, size_t count, size_t item_size) {
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > (size_t)-1 / 4) return NULL;
    if (buffer->memory && size <= buffer->size) return buffer->memory;
    free_aligned(buffer->memory);
#ifndef __SANITIZE_ADDRESS__ /* Room to spare would hide an overrun. */
    size += size / 4;
#endif
    buffer->size = size;
    return buffer->memory = allocate_aligned(larger(size, 1), CACHE_LINE);
}

static inline void *zeroed(Buffer *buffer, size_t count, size_t item_size) {
    void *memory = reserve(buffer, count, item_size);
    return memory ? memset(memory, 0, count * item_size) : NULL;
}

static inline void release(Buffer *buffers, size_t count) {
    for (size_t i = 0; i < count; i++) free_aligned(buffers[i].memory);
}

#endif
