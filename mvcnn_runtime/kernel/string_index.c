#include "string_index.h"

#include <string.h>

#include "buffer.h"

/* FNV-1a, with its upper half folded in. */
static size_t hash_of(const uint8_t *bytes, size_t size) {
    uint64_t hash = 0xCBF29CE484222325u;
    for (size_t at = 0; at < size; at++) hash = (hash ^ bytes[at]) * 0x100000001B3u;
    return (size_t)(hash ^ hash >> 32);
}

/* The string's slot, or the empty one where it belongs. */
static uint32_t *slot_of(const StringIndex *index, const uint8_t *bytes, size_t size) {
    for (size_t place = hash_of(bytes, size);; place++) {
        uint32_t *slot = &index->slots[place & index->slot_mask];
        if (!*slot) return slot;
        const uint32_t *bounds = &index->strings.bounds[*slot - 1];
        if (bounds[1] - bounds[0] == size && !memcmp(index->strings.text + bounds[0], bytes, size))
            return slot;
    }
}

bool index_open(StringIndex *index, Strings strings) {
    size_t slots = power_of_two_from(2 * strings.count);
    *index = (StringIndex){strings, calloc(slots, sizeof(uint32_t)), slots - 1};
    for (uint32_t number = 0; index->slots && number < strings.count; number++) {
        const uint32_t *bounds = &strings.bounds[number];
        *slot_of(index, strings.text + bounds[0], bounds[1] - bounds[0]) = number + 1;
    }
    return index->slots;
}

void index_close(StringIndex *index) { free(index->slots); }

void index_prefetch(const StringIndex *index, const Token *tokens, size_t count) {
    enum { AT_ONCE = 64 };
    for (const Token *end = tokens + count; tokens < end; tokens += count) {
        const uint32_t *places[AT_ONCE];
        count = smaller((size_t)(end - tokens), AT_ONCE);
        for (size_t at = 0; at < count; at++) {
            size_t hash = hash_of(tokens[at].bytes, tokens[at].size);
            __builtin_prefetch(places[at] = &index->slots[hash & index->slot_mask]);
        }
        for (size_t at = 0; at < count; at++)
            __builtin_prefetch(places[at] = &index->strings.bounds[*places[at] - !!*places[at]]);
        for (size_t at = 0; at < count; at++) __builtin_prefetch(index->strings.text + *places[at]);
    }
}

size_t number_of(const StringIndex *index, const uint8_t *bytes, size_t size) {
    return *slot_of(index, bytes, size);
}
