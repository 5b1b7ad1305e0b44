/* What the tokenizer knows of characters and spellings.
 *
 * The tables start with the version and with the number of items in each of five sections: the
 * Characters, the code points that replace some of them, the Compositions, where each spelling
 * starts, and the spellings' bytes in words of four. A spelling is "written\0plain\0" in UTF-8.
 */
#ifndef MVCNN_TOKENIZER_TABLES_H
#define MVCNN_TOKENIZER_TABLES_H

#include <stdbool.h>

#include "tokenizer.h"

/* A character's properties. Those of a rule that the version lacks are never set. */
enum {
    IS_REPLACED = 1 << 0, /* by its lower case, or in version 2 by its folded parts */
    IS_CASED = 1 << 1,
    IS_CASE_IGNORED = 1 << 2,
    IS_JOINING = 1 << 3, /* NFC may move it, or join it to a character before it */
    IS_LETTER = 1 << 4,
    IS_ACCENT = 1 << 5,
    IS_RESPELLED = 1 << 6,
    IS_SEQUENCE_START = 1 << 7,
    IS_SPACE = 1 << 8,
    IS_STRETCHED = 1 << 9,
    IS_SYMBOL = 1 << 10,
    IS_ALONE = 1 << 11,
    IS_CLUSTER_LETTER = 1 << 12,
    IS_VOWEL_BEFORE = 1 << 13,
    IS_VOWEL_AFTER = 1 << 14,
    IS_STACKER = 1 << 15,
};
enum { RANK_SHIFT = 16, RANKS = 256 }; /* above those bits lies the combining class */
enum { LENGTH_BITS = 3, LENGTH_MASK = (1 << LENGTH_BITS) - 1 };
enum { COMMON_CODES = 0x10000, LONGEST_SPELLING = 32, FILTER_BITS = 1 << 16 };

/* The characters from `first` up to the next row's. */
typedef struct {
    uint32_t first;
    uint32_t properties;
    uint32_t parts; /* where their replacement starts, and in the low bits its length */
} Characters;

typedef struct {
    uint32_t first, second, joined;
} Composition;

struct Tokenizer {
    int version;
    size_t max_tokens;
    const Characters *characters;
    size_t character_count;
    const uint32_t *parts;
    const Composition *compositions;
    size_t composition_count;
    const uint32_t *spelling_starts;
    size_t spelling_count;
    const char *spellings;

    /* Worked out when the tables are opened. */
    uint16_t rows[COMMON_CODES];             /* of `characters`, for each of these code points */
    uint8_t spelling_filter[FILTER_BITS / 8]; /* has the `filter_bit` of each written form */
};

const Characters *rare_characters(const Tokenizer *tokenizer, uint32_t code);

static inline const Characters *characters_of(const Tokenizer *tokenizer, uint32_t code) {
    if (code < COMMON_CODES) return &tokenizer->characters[tokenizer->rows[code]];
    return rare_characters(tokenizer, code);
}

static inline uint32_t properties_of(const Tokenizer *tokenizer, uint32_t code) {
    return characters_of(tokenizer, code)->properties;
}

/* The character that two make, or 0. It knows nothing of Hangul. */
uint32_t composition_of(const Tokenizer *tokenizer, uint32_t first, uint32_t second);

/* The plain form of some characters in UTF-8, or NULL if they have none. */
const char *plain_spelling(const Tokenizer *tokenizer, const uint32_t *codes, size_t count);

#endif
