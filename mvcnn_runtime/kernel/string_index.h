/* Finds a string's number in a list of them. */
#ifndef MVCNN_STRING_INDEX_H
#define MVCNN_STRING_INDEX_H

#include "kernel.h"
#include "tokenizer.h"

typedef struct {
    Strings strings;
    uint32_t *slots; /* 0, or a number counted from 1 */
    size_t slot_mask;
} StringIndex;

bool index_open(StringIndex *index, Strings strings);
void index_close(StringIndex *index);

/* Asks memory for what finding these will read. Each read depends on the one before. */
void index_prefetch(const StringIndex *index, const Token *tokens, size_t count);

/* Counted from 1. It is 0 for a string that is not listed. */
size_t number_of(const StringIndex *index, const uint8_t *bytes, size_t size);

#endif
