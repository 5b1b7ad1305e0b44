/* Checks the tokenizer's tables, and searches them. */
#include "tokenizer_tables.h"

#include <string.h>

#include "tokenizer_utf8.h"

enum { VERSION, CHARACTERS, PARTS, COMPOSITIONS, SPELLINGS, SPELLING_WORDS, HEADER_SIZE };
enum { NEWEST_VERSION = 3, WORDS_IN_A_ROW = 3 };

/* No text in memory has so many tokens, and sizes that are worked out from it cannot overflow. */
static const size_t MOST_TOKENS = SIZE_MAX >> 14;

static bool may_be_in_a_text(uint32_t code) {
    return code >= ' ' && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

static uint64_t pair_key(uint32_t first, uint32_t second) {
    return (uint64_t)first << 32 | second;
}

/* Most pieces of a text are no spelling, and this nearly always shows it without a search. */
static uint32_t filter_bit(uint32_t first, uint32_t last, size_t count) {
    return (first * 40503u + last * 257u + (uint32_t)count) % FILTER_BITS;
}

static bool open_characters(Tokenizer *tokenizer, size_t part_count) {
    size_t count = tokenizer->character_count;
    if (count == 0 || count > UINT16_MAX || tokenizer->characters[0].first != 0) return false;
    for (size_t part = 0; part < part_count; part++)
        if (!may_be_in_a_text(tokenizer->parts[part])) return false;
    for (size_t number = 0; number < count; number++) {
        const Characters *row = &tokenizer->characters[number];
        uint32_t end = number + 1 < count ? row[1].first : 0x110000;
        if (row->first >= end || row->properties >> RANK_SHIFT >= RANKS) return false;
        if ((row->parts >> LENGTH_BITS) + (row->parts & LENGTH_MASK) > part_count) return false;
        for (uint32_t code = row->first; code < end && code < COMMON_CODES; code++)
            tokenizer->rows[code] = (uint16_t)number;
    }
    return true;
}

static bool open_compositions(const Tokenizer *tokenizer) {
    uint64_t before = 0;
    for (size_t number = 0; number < tokenizer->composition_count; number++) {
        const Composition *row = &tokenizer->compositions[number];
        uint64_t key = pair_key(row->first, row->second);
        if (key <= before || !may_be_in_a_text(row->joined)) return false;
        before = key;
    }
    return true;
}

/* The NUL that ends a short string, or NULL if there is none in time. */
static const uint8_t *string_end(const uint8_t *start, const uint8_t *limit) {
    size_t room = (size_t)(limit - start);
    return memchr(start, 0, room <= LONGEST_SPELLING ? room : LONGEST_SPELLING + 1);
}

static bool open_spellings(Tokenizer *tokenizer, size_t size) {
    const uint8_t *bytes = (const uint8_t *)tokenizer->spellings;
    const char *before = "";
    memset(tokenizer->spelling_filter, 0, sizeof tokenizer->spelling_filter);
    for (size_t number = 0; number < tokenizer->spelling_count; number++) {
        if (tokenizer->spelling_starts[number] >= size) return false;
        const uint8_t *at = bytes + tokenizer->spelling_starts[number];
        const uint8_t *end = string_end(at, bytes + size);
        if (!end || !string_end(end + 1, bytes + size)) return false;
        if (strcmp(before, (const char *)at) >= 0) return false;
        before = (const char *)at;

        uint32_t first = read_utf8(&at, end), last = first;
        size_t count = 1;
        for (; at < end; count++) last = read_utf8(&at, end);
        uint32_t bit = filter_bit(first, last, count);
        tokenizer->spelling_filter[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    return true;
}

size_t tokenizer_size(void) { return sizeof(Tokenizer); }

int tokenizer_version(const Tokenizer *tokenizer) { return tokenizer->version; }

const char *tokenizer_open(Tokenizer *tokenizer, const uint32_t *tables, size_t count,
                           size_t max_tokens) {
    if (max_tokens == 0) return "max_tokens is 0";
    if (count < HEADER_SIZE) return "the tokenizer's tables are cut short";
    if (tables[VERSION] < 1 || tables[VERSION] > NEWEST_VERSION)
        return "the tokenizer is of a version that this release does not know";
    uint64_t rows = (uint64_t)tables[CHARACTERS] + tables[COMPOSITIONS];
    uint64_t words = (uint64_t)tables[PARTS] + tables[SPELLINGS] + tables[SPELLING_WORDS];
    if (HEADER_SIZE + WORDS_IN_A_ROW * rows + words != count)
        return "the tokenizer's tables are not of the size that they state";

    tokenizer->version = (int)tables[VERSION];
    tokenizer->max_tokens = max_tokens < MOST_TOKENS ? max_tokens : MOST_TOKENS;
    tokenizer->character_count = tables[CHARACTERS];
    tokenizer->composition_count = tables[COMPOSITIONS];
    tokenizer->spelling_count = tables[SPELLINGS];
    tokenizer->characters = (const Characters *)(tables + HEADER_SIZE);
    tokenizer->parts = (const uint32_t *)(tokenizer->characters + tables[CHARACTERS]);
    tokenizer->compositions = (const Composition *)(tokenizer->parts + tables[PARTS]);
    tokenizer->spelling_starts = (const uint32_t *)(tokenizer->compositions + tables[COMPOSITIONS]);
    tokenizer->spellings = (const char *)(tokenizer->spelling_starts + tables[SPELLINGS]);

    if (!open_characters(tokenizer, tables[PARTS])) return "the tokenizer's characters are damaged";
    if (!open_compositions(tokenizer)) return "the tokenizer's compositions are damaged";
    if (!open_spellings(tokenizer, tables[SPELLING_WORDS] * sizeof *tables))
        return "the tokenizer's spellings are damaged";
    return NULL;
}

const Characters *rare_characters(const Tokenizer *tokenizer, uint32_t code) {
    size_t low = tokenizer->rows[COMMON_CODES - 1], high = tokenizer->character_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (tokenizer->characters[middle].first <= code) low = middle;
        else high = middle;
    }
    return &tokenizer->characters[low];
}

uint32_t composition_of(const Tokenizer *tokenizer, uint32_t first, uint32_t second) {
    uint64_t wanted = pair_key(first, second);
    for (size_t low = 0, high = tokenizer->composition_count; low < high;) {
        size_t middle = (low + high) / 2;
        const Composition *row = &tokenizer->compositions[middle];
        uint64_t key = pair_key(row->first, row->second);
        if (key == wanted) return row->joined;
        if (key < wanted) low = middle + 1;
        else high = middle;
    }
    return 0;
}

const char *plain_spelling(const Tokenizer *tokenizer, const uint32_t *codes, size_t count) {
    if (count == 0 || count > LONGEST_SPELLING) return NULL;
    uint32_t bit = filter_bit(codes[0], codes[count - 1], count);
    if (!(tokenizer->spelling_filter[bit / 8] >> bit % 8 & 1)) return NULL;

    uint8_t wanted[LONGEST_SPELLING * LONGEST_CHARACTER + 1], *end = wanted;
    for (size_t at = 0; at < count; at++) end = write_utf8(end, codes[at]);
    *end = 0;
    for (size_t low = 0, high = tokenizer->spelling_count; low < high;) {
        size_t middle = (low + high) / 2;
        const char *written = tokenizer->spellings + tokenizer->spelling_starts[middle];
        int order = strcmp(written, (const char *)wanted);
        if (order == 0) return written + (end - wanted) + 1;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return NULL;
}
