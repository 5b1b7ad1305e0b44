/* A word's hashes, as mvcnn_runtime/hashing.py defines them, and the rows that they select. */
#ifndef MVCNN_SPELLING_H
#define MVCNN_SPELLING_H

#include "kernel.h"
#include "tokenizer.h"

enum { LONGEST_WORD = 256, SMALLEST_GRAM = 2, LARGEST_GRAM = 5 };
enum { PRIME = 2147483647, BASE = 1500450271, PAIR_BASE = 1103515245 };

typedef struct {
    uint32_t word;
    bool is_unspaced;
    size_t code_count, gram_count;
    uint32_t codes[LONGEST_WORD + 2]; /* its first characters, between two marks */
    uint32_t grams[(LARGEST_GRAM - SMALLEST_GRAM + 1) * (LONGEST_WORD + 1)];
} Spelling;

void spell(Token token, int tokenizer_version, Spelling *spelling);

/* The hash of some characters that are followed by one more. */
static inline uint32_t extended(uint32_t hash, uint32_t code) {
    return (uint32_t)(((uint64_t)hash * BASE + code) % PRIME);
}

/* The hash of a word, or of a pair, that is followed by a word. */
static inline uint32_t joined(uint32_t first, uint32_t second) {
    return (uint32_t)(((uint64_t)first * PAIR_BASE + second + 1) % PRIME);
}

static inline uint32_t row_of_hash(const Table *table, uint32_t hash) {
    uint32_t rows = (uint32_t)table->rows;
    return rows & (rows - 1) ? hash % rows : hash & (rows - 1);
}

#endif
