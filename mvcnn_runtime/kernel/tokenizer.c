/* Walks through a text. A plain word is copied, and any other run between spaces takes each step. */
#include <string.h>

#include "tokenizer_run.h"
#include "tokenizer_utf8.h"

/* As in mvcnn_runtime/rules.py, by version. */
static const struct {
    size_t read_bytes, kept_bytes;
    bool keeps_end;
} LIMITS[] = {[1] = {32, 32, false}, [2] = {128, 32, false}, [3] = {64, 64, true}};

/* No byte becomes more than three characters ("@a" is " user "), or more than three bytes. */
enum { MOST_GROWTH = 3 };

static size_t least(size_t first, size_t second) { return first < second ? first : second; }

static size_t bytes_read(const Tokenizer *tokenizer, size_t text_size) {
    return least(text_size, LIMITS[tokenizer->version].read_bytes * tokenizer->max_tokens);
}

static size_t room_for(size_t bytes) { return MOST_GROWTH * bytes + LONGEST_CHARACTER; }

/* To keep the end, all tokens are found. Otherwise one too many shows that the text is cut. */
static size_t most_tokens_found(const Tokenizer *tokenizer, size_t room) {
    return LIMITS[tokenizer->version].keeps_end ? room : least(tokenizer->max_tokens + 1, room);
}

static bool is_white_space(uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/* Punctuation that no rule looks at when it ends a run. */
static bool is_closing(uint8_t byte) {
    return byte == '.' || byte == ',' || byte == '!' || byte == '?' || byte == ')' || byte == ':';
}

/* A word's last eight bytes, as one number. Unrolled, it is worked out by the compiler. */
static inline uint64_t packed(const char *word) {
    uint64_t bytes = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < strlen(word); at++) bytes = bytes << 8 | (uint8_t)word[at];
    return bytes;
}

static bool is_two_words(uint64_t bytes) {
    return bytes == packed("cannot") || bytes == packed("gonna") || bytes == packed("gotta") ||
           bytes == packed("wanna") || bytes == packed("gimme") || bytes == packed("lemme");
}

/* The shortcut for most of English: letters and digits, one punctuation mark, or both in turn.
 *
 * Returns the end of the run, or NULL if it wrote nothing because the run needs the steps.
 */
static const uint8_t *copy_plain_run(const uint8_t *at, const uint8_t *end, size_t budget,
                                     TokenWriter *writer) {
    size_t left = (size_t)(end - at), size = 0;
    size_t most = least(least(left, budget), (size_t)(writer->bytes_end - writer->byte));
    uint8_t *out = writer->byte;
    uint64_t latest = 0;
    bool has_triple = false;
    for (; size < most; size++) {
        uint32_t lower = at[size] | 0x20u;
        if ((lower - 'a' >= 26) & ((uint32_t)at[size] - '0' >= 10)) break;
        out[size] = (uint8_t)lower; /* a digit has that bit already */
        latest = latest << 8 | lower;
        has_triple |= (uint16_t)(latest ^ latest >> 8) == 0;
    }
    if (has_triple || is_two_words(latest)) return NULL;

    size_t word = size;
    if (size < left && !is_white_space(at[size])) {
        bool is_plain = word ? is_closing(at[size]) : at[0] > ' ' && at[0] <= '~' && at[0] != '`';
        if (size == most || !is_plain) return NULL;
        out[word] = at[size++];
        if (size < left && !is_white_space(at[size])) return NULL;
    }
    if (word) *writer->token++ = (Token){out, word};
    if (size > word && writer->token < writer->tokens_end) *writer->token++ = (Token){out + word, 1};
    writer->byte += size;
    return at + size;
}

/* Keeps the characters that fit in `budget` bytes, and returns how many bytes are left. */
static size_t cut_to_budget(Run *run, size_t budget) {
    for (size_t at = 0; at < run->size; at++) {
        size_t size = utf8_size(run->codes[at]);
        if (size > budget) {
            run->size = at;
            return 0;
        }
        budget -= size;
    }
    return budget;
}

/* Stops when the text has given `budget` bytes, counted once they are normalized. */
static void write_tokens(const uint8_t *at, const uint8_t *end, size_t budget, Run *run,
                         TokenWriter *writer) {
    for (const uint8_t *next; at < end && budget > 0 && writer->token < writer->tokens_end;
         at = next) {
        if ((next = copy_plain_run(at, end, budget, writer))) {
            budget -= (size_t)(next - at);
        } else {
            for (next = at; next < end && !is_white_space(*next);) next++;
            read_run(run, at, next);
            budget = cut_to_budget(run, budget);
            respell_run(run);
            rewrite_run(run);
            split_run(run, writer);
        }
        if (next < end && budget > 0) { /* the space after the run */
            next++;
            budget--;
        }
    }
}

size_t tokenizer_scratch_size(const Tokenizer *tokenizer, size_t text_size) {
    size_t room = room_for(bytes_read(tokenizer, text_size));
    size_t tokens = most_tokens_found(tokenizer, room);
    return tokens * sizeof(Token) + room * (2 * sizeof(uint32_t) + 1) + TOKEN_SLACK;
}

Tokens tokenize(const Tokenizer *tokenizer, const uint8_t *text, size_t text_size, void *scratch) {
    size_t bytes = bytes_read(tokenizer, text_size), room = room_for(bytes);
    Token *first = scratch, *tokens_end = first + most_tokens_found(tokenizer, room);
    uint32_t *codes = (uint32_t *)tokens_end;
    uint8_t *out = (uint8_t *)(codes + 2 * room);
    Run run = {.tokenizer = tokenizer, .codes = codes, .draft = codes + room, .capacity = room};
    TokenWriter writer = {first, tokens_end, out, out + room};
    if (bytes == 0) return (Tokens){first, 0, false};

    bool keeps_end = LIMITS[tokenizer->version].keeps_end;
    size_t most = tokenizer->max_tokens, kept_bytes = LIMITS[tokenizer->version].kept_bytes * most;
    size_t budget = tokenizer->version == 2 ? kept_bytes : SIZE_MAX;
    size_t parts = keeps_end && bytes < text_size ? 2 : 1, part_size = parts == 2 ? bytes / 2 : bytes;
    for (size_t part = 0; part < parts; part++) {
        const uint8_t *start = part ? text + text_size - part_size : text;
        write_tokens(start, start + part_size, budget, &run, &writer);
    }

    size_t count = (size_t)(writer.token - first);
    if (count <= most) return (Tokens){first, count, text_size > kept_bytes};
    size_t from_end = keeps_end ? most / 2 : 0;
    memmove(first + most - from_end, first + count - from_end, from_end * sizeof *first);
    return (Tokens){first, most, true};
}
