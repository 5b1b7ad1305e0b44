/* A thread answers a block of a few texts at a time. These are the stages, and what they share. */
#ifndef MVCNN_BLOCK_H
#define MVCNN_BLOCK_H

#include "spelling.h"
#include "string_index.h"
#include "table.h"
#include "word_cache.h"

static const float LEAST_SQUARED_NORM = 1e-6f;

/* What all threads use. */
typedef struct {
    const Network *network;
    RunSteps *run_steps;
    bool has_dot;
    Tokenizer *tokenizer;
    StringIndex vocabulary;
    WordCache cache;
    atomic_bool has_cut_a_text;
} Model;

enum { NAMES, WORDS, ROWS, NEW_TOKENS, NEW_WORDS, NEW_SLOTS, INPUTS, SEEN, PAIRS, SUMS, ODDS, USES };

/* What one thread uses, and keeps from block to block. */
typedef struct {
    Buffer tokenizing[MOST_TEXTS], buffers[USES];
    Room room;
} Workspace;

typedef struct {
    Flow flow;                       /* of the words' rows, at first */
    const Token *tokens[MOST_TEXTS]; /* of each text */
    const Word **words;              /* of all tokens, text after text */
} Block;

/* Text i is from `bounds[i]` to the NUL before `bounds[i + 1]`. Answers the first few of `count`,
 * which is MOST_TEXTS at most. Returns how many, or 0 if memory ran out. */
size_t answer_block(Model *model, const char *const *bounds, size_t count, Workspace *workspace,
                    float *probabilities, bool *familiar);

/* Sets `block->words`, and works out those that are not in `cache`, which may be NULL. */
bool find_words(const Model *model, WordCache *cache, Block *block, Workspace *workspace);

/* Adds some features' weights times their IDF to a group's sums, and their IDF squared to the last. */
void add_features(const Network *network, const uint32_t *hashes, size_t count, float *sums);

static inline __attribute__((always_inline)) void prefetch_feature(const Network *network,
                                                                   uint32_t hash) {
    size_t row = row_of_hash(&network->linear, hash);
    prefetch_row(&network->linear, row);
    prefetch_row(&network->idf, row);
}

/* Writes `[texts]`. */
void mark_familiar(const Network *network, const Block *block, bool *familiar);

/* Adds the rows of a word's pieces to `sum`. */
void add_pieces(const Pieces *pieces, const Spelling *spelling, float *sum);

/* Each of these adds its part to `logits`, `[texts, classes]`. False means that memory ran out. */
bool add_linear_logits(const Network *network, const Block *block, Workspace *workspace,
                       float *logits);
bool add_piece_logits(const Model *model, const Block *block, Workspace *workspace, float *logits);
bool add_logits_of_steps(const Model *model, Steps steps, Flow *flow, Workspace *workspace,
                         float *logits);

#endif
