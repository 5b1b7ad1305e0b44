#include "word_cache.h"

enum { MOST_WORDS = 1 << 16 };
enum { MISSES_TO_A_REFILL = 16 }; /* so that filling it again adds a sixteenth to their cost */
static const size_t CLOSED = (size_t)1 << 30; /* a flag in `users` */

static size_t slot_bytes(const WordCache *cache) {
    return (cache->table.slot_mask + 1) * sizeof(uint64_t);
}

bool cache_open(WordCache *cache, size_t word_size, size_t most_bytes) {
    size_t capacity = smaller(most_bytes / word_size, MOST_WORDS);
    *cache = (WordCache){.capacity = capacity, .table.word_size = word_size};
    cache->table.slot_mask = power_of_two_from(4 * capacity) - 1;
    cache->table.slots = calloc(1, slot_bytes(cache));
    cache->table.words = allocate_in_huge_pages(capacity * word_size);
    return cache->table.slots && cache->table.words;
}

void cache_close(WordCache *cache) {
    free((void *)cache->table.slots);
    free_aligned(cache->table.words);
}

static void empty_and_reopen(WordCache *cache) {
    memset((void *)cache->table.slots, 0, slot_bytes(cache));
    cache->offered = 0;
    cache->users = 0;
}

bool cache_enter(WordCache *cache) {
    size_t users = cache->users;
    while (!(users & CLOSED))
        if (atomic_compare_exchange_weak(&cache->users, &users, users + 1)) return true;
    return false;
}

void cache_leave(WordCache *cache) {
    if (cache->offered > MISSES_TO_A_REFILL * cache->capacity) cache->users |= CLOSED;
    if (--cache->users == CLOSED) empty_and_reopen(cache);
}

void cache_offer(WordCache *cache, const Word *word) {
    size_t number = cache->offered++;
    if (number >= cache->capacity) return;
    memcpy(word_at(&cache->table, number), word, cache->table.word_size);
    list_word(&cache->table, number);
}

void cache_after_fork(WordCache *cache) {
    if (cache->users & CLOSED) empty_and_reopen(cache);
    cache->users = 0;
}
