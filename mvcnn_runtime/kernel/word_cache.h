/* The words that an engine has worked out, shared by all threads without a lock.
 *
 * Words are only ever added, until the cache is full. If it then keeps missing, the texts have
 * changed: no thread may enter any more, and the last to leave empties it.
 */
#ifndef MVCNN_WORD_CACHE_H
#define MVCNN_WORD_CACHE_H

#include "word.h"

typedef struct {
    WordTable table;
    size_t capacity;
    _Alignas(CACHE_LINE) atomic_size_t offered; /* words, since it was last empty */
    atomic_size_t users;
} WordCache;

bool cache_open(WordCache *cache, size_t word_size, size_t most_bytes);
void cache_close(WordCache *cache);

/* If this is true, the thread may find and offer words, and keep those found, until it leaves. */
bool cache_enter(WordCache *cache);
void cache_leave(WordCache *cache);

/* Keeps a copy, if there is room. */
void cache_offer(WordCache *cache, const Word *word);

void cache_after_fork(WordCache *cache);

#endif
