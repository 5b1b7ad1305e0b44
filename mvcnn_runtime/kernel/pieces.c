/* The table of word pieces and phrases, which mvcnn_runtime/pieces.py defines. */
#include <math.h>

#include "block.h"

enum { LONGEST_PIECE = 16, LONGEST_PHRASE = 6 };
static const size_t NO_ROW = SIZE_MAX;

static const uint32_t *bucket_of(const Pieces *pieces, uint32_t key) {
    return &pieces->bucket_starts[key >> pieces->bucket_shift];
}

static size_t row_of_key(const Pieces *pieces, uint32_t key) {
    const uint32_t *bucket = bucket_of(pieces, key);
    for (size_t low = bucket[0], high = bucket[1]; low < high;) {
        size_t middle = (low + high) / 2;
        uint32_t found = (uint32_t)pieces->keys[middle];
        if (found == key) return middle;
        if (found < key) low = middle + 1;
        else high = middle;
    }
    return NO_ROW;
}

/* Adds the row of the longest piece that `codes` start with. Returns its length, or else 1. */
static size_t add_longest(const Pieces *pieces, const uint32_t *codes, size_t count, float *sum) {
    uint32_t keys[LONGEST_PIECE + 1] = {0};
    size_t length = smaller(count, LONGEST_PIECE);
    for (size_t at = 0; at < length; at++) {
        keys[at + 1] = extended(keys[at], codes[at]);
        __builtin_prefetch(bucket_of(pieces, keys[at + 1]));
    }
    for (; length; length--) {
        size_t row = row_of_key(pieces, keys[length]);
        if (row == NO_ROW) continue;
        add_row(&pieces->table, row, 1, sum);
        return length;
    }
    return 1;
}

void add_pieces(const Pieces *pieces, const Spelling *spelling, float *sum) {
    size_t count = spelling->code_count - 1; /* without the end mark */
    for (size_t at = 0; at < count;)
        at += add_longest(pieces, spelling->codes + at, count - at, sum);
}

/* Those that start with the first of `count` words. */
static void add_phrases(const Pieces *pieces, const Word **words, size_t count, float *sum) {
    uint32_t key = words[0]->hash;
    for (size_t at = 1; at < smaller(count, LONGEST_PHRASE); at++) {
        key = joined(key, words[at]->hash);
        size_t row = row_of_key(pieces, key);
        if (row == NO_ROW) return;
        add_row(&pieces->table, row, 1, sum);
    }
}

/* The sum over a text's pieces and phrases, at length 1. */
static void direction_of(const Network *network, const Word **words, size_t count,
                         float *restrict sum) {
    const Pieces *pieces = &network->pieces;
    size_t width = pieces->table.width, offset = pieces_offset(network);
    for (size_t at = 0; at < count; at++) {
        if (at) __builtin_prefetch(bucket_of(pieces, joined(words[at - 1]->hash, words[at]->hash)));
        const float *of_word = words[at]->values + offset;
        for (size_t column = 0; column < width; column++) sum[column] += of_word[column];
    }
    for (size_t at = 0; at < count; at++) add_phrases(pieces, words + at, count - at, sum);

    float squares = LEAST_SQUARED_NORM;
    for (size_t column = 0; column < width; column++) squares += sum[column] * sum[column];
    float scale = 1 / sqrtf(squares);
    for (size_t column = 0; column < width; column++) sum[column] *= scale;
}

bool add_piece_logits(const Model *model, const Block *block, Workspace *workspace, float *logits) {
    const Network *network = model->network;
    size_t texts = block->flow.texts, width = network->pieces.table.width;
    Flow flow = {.texts = texts, .width = width, .stride = padded(width)};
    flow.values = zeroed(&workspace->buffers[SUMS], texts, flow.stride * sizeof(float));
    if (!flow.values) return false;
    for (size_t text = 0; text < texts; text++) {
        flow.starts[text + 1] = text + 1;
        direction_of(network, block->words + block->flow.starts[text], steps_of(&block->flow, text),
                     first_row(&flow, text));
    }
    return add_logits_of_steps(model, network->piece_steps, &flow, workspace, logits);
}
