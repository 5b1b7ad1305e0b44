/* The first step: lower case in version 1, and mvcnn_runtime/normalization.py in version 2. */
#include <string.h>

#include "tokenizer_run.h"
#include "tokenizer_utf8.h"

enum { CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };
enum { FIRST_SYLLABLE = 0xAC00, FIRST_LEAD = 0x1100, FIRST_VOWEL = 0x1161, FIRST_TRAIL = 0x11A8 };
enum { LEADS = 19, VOWELS = 21, TRAILS = 27, SYLLABLES = LEADS * VOWELS * (TRAILS + 1) };

/* Whether the character at `at` is the last of several letters that have a case. */
static bool ends_a_word(const Run *run, size_t at) {
    size_t before = at, after = at + 1;
    while (before > 0 && has_property(run, before - 1, IS_CASE_IGNORED)) before--;
    if (before == 0 || !has_property(run, before - 1, IS_CASED)) return false;
    while (has_property(run, after, IS_CASE_IGNORED)) after++;
    return !has_property(run, after, IS_CASED);
}

/* Returns all the properties that the new characters have among them. */
static uint32_t replace_characters(Run *run) {
    const Tokenizer *tokenizer = run->tokenizer;
    uint32_t seen = 0;
    for (size_t at = 0; at < run->size; at++) {
        uint32_t code = run->codes[at];
        const Characters *row = characters_of(tokenizer, code);
        if (!(row->properties & IS_REPLACED)) {
            seen |= row->properties;
            add_to_draft(run, code);
        } else if (code == CAPITAL_SIGMA && tokenizer->version == 1 && ends_a_word(run, at)) {
            add_to_draft(run, FINAL_SIGMA);
        } else {
            const uint32_t *parts = tokenizer->parts + (row->parts >> LENGTH_BITS);
            for (uint32_t part = 0; part < (row->parts & LENGTH_MASK); part++) {
                seen |= properties_of(tokenizer, parts[part]);
                add_to_draft(run, parts[part]);
            }
        }
    }
    accept_draft(run);
    return seen;
}

static uint32_t rank_at(const Run *run, size_t at) {
    return properties_of(run->tokenizer, run->codes[at]) >> RANK_SHIFT;
}

/* A counting sort, since a letter may carry thousands of marks. */
static void sort_by_rank(Run *run, size_t start, size_t end) {
    size_t places[RANKS + 1] = {0};
    for (size_t at = start; at < end; at++) places[rank_at(run, at) + 1]++;
    for (size_t rank = 1; rank < RANKS; rank++) places[rank] += places[rank - 1];
    for (size_t at = start; at < end; at++) run->draft[places[rank_at(run, at)]++] = run->codes[at];
    memcpy(run->codes + start, run->draft, (end - start) * sizeof *run->codes);
}

static void sort_marks(Run *run) {
    for (size_t at = 0; at < run->size; at++) {
        size_t start = at;
        bool sorted = true;
        for (uint32_t before = 0, rank; at < run->size && (rank = rank_at(run, at)); at++) {
            sorted &= before <= rank;
            before = rank;
        }
        if (!sorted) sort_by_rank(run, start, at);
    }
}

static uint32_t joined(const Tokenizer *tokenizer, uint32_t first, uint32_t second) {
    uint32_t lead = first - FIRST_LEAD, vowel = second - FIRST_VOWEL;
    if (lead < LEADS && vowel < VOWELS)
        return FIRST_SYLLABLE + (lead * VOWELS + vowel) * (TRAILS + 1);
    uint32_t syllable = first - FIRST_SYLLABLE, trail = second - FIRST_TRAIL;
    if (syllable < SYLLABLES && syllable % (TRAILS + 1) == 0 && trail < TRAILS)
        return first + trail + 1;
    return composition_of(tokenizer, first, second);
}

static void compose(Run *run) {
    uint32_t *letter = NULL, last_rank = 0;
    size_t size = 0;
    for (size_t at = 0; at < run->size; at++) {
        uint32_t code = run->codes[at], properties = properties_of(run->tokenizer, code);
        uint32_t rank = properties >> RANK_SHIFT, both = 0;
        /* A mark keeps those of its own rank, and any letter, from the letter before it. */
        if (properties & IS_JOINING && letter && (last_rank == 0 || last_rank < rank))
            both = joined(run->tokenizer, *letter, code);
        if (both) {
            *letter = both;
            continue;
        }
        if (rank == 0) letter = &run->codes[size];
        last_rank = rank;
        run->codes[size++] = code;
    }
    run->size = size;
}

void read_run(Run *run, const uint8_t *bytes, const uint8_t *end) {
    size_t size = 0;
    while (bytes < end) run->codes[size++] = read_utf8(&bytes, end);
    run->size = size;
    if (replace_characters(run) & IS_JOINING) {
        sort_marks(run);
        compose(run);
    }
}
