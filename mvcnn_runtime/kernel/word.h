/* All that depends on a word alone, and a hash table of such words. */
#ifndef MVCNN_WORD_H
#define MVCNN_WORD_H

#include <stdatomic.h>
#include <string.h>

#include "flow.h"
#include "tokenizer.h"

enum { HEAD_BYTES = 16, TAIL_BYTES = 32, MOST_PROBES = 32 };

/* A token's first bytes, followed by zeros, and a hash of all of them. */
typedef struct {
    uint64_t key, head[2];
} Name;

/* The header takes one cache line. A longer word than it can hold is never found again. */
typedef struct {
    Name name;
    uint8_t tail[TAIL_BYTES];
    uint32_t hash; /* of its spelling */
    uint8_t size;
    bool is_unspaced;
    _Alignas(CACHE_LINE) float values[]; /* its linear scores, its pieces' sum, and its row */
} Word;

/* A slot is 0, or the upper half of a word's key beside its number, counted from 1. */
typedef struct {
    _Atomic uint64_t *slots;
    size_t slot_mask;
    uint8_t *words;
    size_t word_size;
} WordTable;

/* For each of the linear path's two groups, a sum for each class and the sum of squares. */
static inline size_t score_count(const Network *network) {
    return network->linear.rows ? 2 * (network->classes + 1) : 0;
}

static inline size_t pieces_offset(const Network *network) { return padded(score_count(network)); }

static inline size_t row_offset(const Network *network) {
    return pieces_offset(network) + padded(network->pieces.table.width);
}

static inline size_t word_size(const Network *network) {
    return sizeof(Word) + (row_offset(network) + padded(network->row_width)) * sizeof(float);
}

static inline uint64_t mixed(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 29;
}

/* It reads into the token's slack. */
static inline Name name_of(Token token) {
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    Name name;
    uint64_t mask[2];
    size_t unused = HEAD_BYTES - smaller(token.size, HEAD_BYTES);
    memcpy(name.head, token.bytes, HEAD_BYTES);
    memcpy(mask, (const uint8_t *)ones_then_zeros + unused, HEAD_BYTES);
    name.head[0] &= mask[0];
    name.head[1] &= mask[1];
    name.key = mixed(mixed(0, name.head[0]), name.head[1]);
    for (size_t at = HEAD_BYTES; at < token.size; at++) name.key = mixed(name.key, token.bytes[at]);
    return name;
}

static inline Word *word_at(const WordTable *table, size_t number) {
    return (Word *)(table->words + number * table->word_size);
}

static inline bool can_be_found(Token token) { return token.size <= HEAD_BYTES + TAIL_BYTES; }

static inline bool is_word_of(const Word *word, Name name, Token token) {
    if (word->name.head[0] != name.head[0] || word->name.head[1] != name.head[1]) return false;
    if (word->size != token.size || !can_be_found(token)) return false;
    return token.size <= HEAD_BYTES ||
           !memcmp(word->tail, token.bytes + HEAD_BYTES, token.size - HEAD_BYTES);
}

/* Probes are few, so texts that are made to collide only miss the table. */
static inline const Word *find_word(const WordTable *table, Name name, Token token) {
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        _Atomic uint64_t *place = &table->slots[(name.key + probe) & table->slot_mask];
        uint64_t slot = atomic_load_explicit(place, memory_order_acquire);
        if (!slot) break;
        if (slot >> 32 != name.key >> 32) continue;
        const Word *word = word_at(table, (uint32_t)slot - 1);
        if (is_word_of(word, name, token)) return word;
    }
    return NULL;
}

static inline void prefetch_slot(const WordTable *table, Name name) {
    __builtin_prefetch((const void *)&table->slots[name.key & table->slot_mask]);
}

/* Asks memory for the header and the scores of the word that is most likely to be found. */
static inline void prefetch_word(const WordTable *table, Name name) {
    _Atomic uint64_t *place = &table->slots[name.key & table->slot_mask];
    uint32_t counted = (uint32_t)atomic_load_explicit(place, memory_order_relaxed);
    const Word *word = word_at(table, counted ? counted - 1 : 0);
    __builtin_prefetch(word);
    __builtin_prefetch(word->values);
}

/* Lets any thread find the word of this number. */
static inline void list_word(WordTable *table, size_t number) {
    uint64_t key = word_at(table, number)->name.key, slot = key >> 32 << 32 | (number + 1);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        uint64_t empty = 0;
        _Atomic uint64_t *place = &table->slots[(key + probe) & table->slot_mask];
        if (atomic_compare_exchange_strong(place, &empty, slot)) return;
    }
}

#endif
