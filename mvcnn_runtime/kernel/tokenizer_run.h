/* The characters between two spaces, and the steps that turn them into tokens. */
#ifndef MVCNN_TOKENIZER_RUN_H
#define MVCNN_TOKENIZER_RUN_H

#include "tokenizer_tables.h"

/* A step reads `codes`. One that may lengthen them writes a draft, which then takes their place. */
typedef struct {
    const Tokenizer *tokenizer;
    uint32_t *codes, *draft;
    size_t size, draft_size, capacity;
} Run;

/* Where the tokens and their bytes go next, and where the room for them ends. */
typedef struct {
    Token *token, *tokens_end;
    uint8_t *byte, *bytes_end;
} TokenWriter;

/* Only altered tables could fill the draft. */
static inline void add_to_draft(Run *run, uint32_t code) {
    if (run->draft_size < run->capacity) run->draft[run->draft_size++] = code;
}

static inline void accept_draft(Run *run) {
    uint32_t *old = run->codes;
    run->codes = run->draft;
    run->size = run->draft_size;
    run->draft = old;
    run->draft_size = 0;
}

/* A space, outside the run. */
static inline uint32_t code_at(const Run *run, size_t at) {
    return at < run->size ? run->codes[at] : ' ';
}

static inline bool has_property(const Run *run, size_t at, uint32_t property) {
    return at < run->size && properties_of(run->tokenizer, run->codes[at]) & property;
}

/* The length of `ascii` if the run has it at `at`, or else 0. */
static inline size_t literal_at(const Run *run, size_t at, const char *ascii) {
    size_t length = 0;
    for (; ascii[length]; length++)
        if (code_at(run, at + length) != (uint32_t)ascii[length]) return 0;
    return length;
}

static inline bool is_alphanumeric(uint32_t code) { return code - 'a' < 26 || code - '0' < 10; }

/* What RE2's \b takes for part of a word, in a text that has no capitals. */
static inline bool is_word_character(uint32_t code) { return is_alphanumeric(code) || code == '_'; }

/* As `literal_at`, but only if a word ends there. */
static inline size_t ending_at(const Run *run, size_t at, const char *ascii) {
    size_t length = literal_at(run, at, ascii);
    return length && !is_word_character(code_at(run, at + length)) ? length : 0;
}

static inline bool follows_a_word(const Run *run, size_t at) {
    return at > 0 && is_word_character(run->codes[at - 1]);
}

/* The steps, in order. The first decodes the bytes, and lower-cases or normalizes them. */
void read_run(Run *run, const uint8_t *bytes, const uint8_t *end);
void respell_run(Run *run);
void rewrite_run(Run *run);
void split_run(const Run *run, TokenWriter *writer);

#endif
