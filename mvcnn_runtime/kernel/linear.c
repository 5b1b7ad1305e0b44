/* The linear path: sums over a text's distinct words, pairs and triples. */
#include <math.h>

#include "block.h"

/* The features of one text so far. 0 is an empty slot. */
typedef struct {
    uint64_t *slots;
    size_t slot_mask;
} Seen;

enum { FEW_CLASSES = 8 };
static const uint64_t WORD_MARK = (uint64_t)1 << 63, PAIR_MARK = (uint64_t)1 << 62;

static size_t slots_for(size_t tokens) { return power_of_two_from(16 * tokens); }

static bool is_first(Seen seen, uint64_t feature) {
    for (size_t place = (size_t)feature;; place++) {
        uint64_t *slot = &seen.slots[place & seen.slot_mask];
        if (*slot == feature) return false;
        if (*slot) continue;
        *slot = feature;
        return true;
    }
}

/* With a constant `classes`, the sums stay in registers. */
static inline __attribute__((always_inline)) void add_byte_features(
    const Network *network, const uint32_t *hashes, size_t count, float *sums, const size_t classes) {
    const Table *weights = &network->linear, *idfs = &network->idf;
    float totals[FEW_CLASSES] = {0}, squares = 0;
    for (size_t at = 0; at < count; at++) {
        size_t row = row_of_hash(weights, hashes[at]);
        float idf = idfs->floats ? idfs->floats[row] : idfs->bytes[row] * *idfs->column_scales;
        float factor = weights->row_scales ? idf * weights->row_scales[row] : idf;
        for (size_t column = 0; column < classes; column++)
            totals[column] += factor * weights->bytes[row * classes + column];
        squares += idf * idf;
    }
    for (size_t column = 0; column < classes; column++)
        sums[column] += totals[column] * (weights->row_scales ? 1 : weights->column_scales[column]);
    sums[classes] += squares;
}

void add_features(const Network *network, const uint32_t *hashes, size_t count, float *sums) {
    if (network->linear.bytes && !network->idf.row_scales && network->classes <= FEW_CLASSES) {
        if (network->classes == 2) add_byte_features(network, hashes, count, sums, 2);
        else if (network->classes == 3) add_byte_features(network, hashes, count, sums, 3);
        else add_byte_features(network, hashes, count, sums, network->classes);
        return;
    }
    for (size_t at = 0; at < count; at++) {
        size_t row = row_of_hash(&network->linear, hashes[at]);
        float idf = 0;
        add_row(&network->idf, row, 1, &idf);
        add_row(&network->linear, row, idf, sums);
        sums[network->classes] += idf * idf;
    }
}

static inline uint32_t *list_if_first(const Network *network, Seen seen, uint32_t hash,
                                      uint32_t *hashes) {
    if (!is_first(seen, PAIR_MARK | hash)) return hashes;
    prefetch_feature(network, *hashes = hash);
    return hashes + 1;
}

/* Adds the words' scores to `sums`, and lists the hashes of pairs and triples. Returns their end. */
static uint32_t *read_text(const Network *network, const Word **words, size_t count, Seen seen,
                           float *restrict sums, uint32_t *hashes) {
    size_t scores = score_count(network), unspaced_in_a_row = 0;
    uint32_t before = 0, pair_before = 0;
    for (const Word **at = words; at < words + count; at++) {
        const Word *word = *at;
        if (is_first(seen, WORD_MARK | word->name.key))
            for (size_t score = 0; score < scores; score++) sums[score] += word->values[score];
        uint32_t pair = joined(before, word->hash);
        hashes = list_if_first(network, seen, pair, hashes);
        unspaced_in_a_row = word->is_unspaced ? unspaced_in_a_row + 1 : 0;
        if (unspaced_in_a_row >= 3)
            hashes = list_if_first(network, seen, joined(pair_before, word->hash), hashes);
        before = word->hash;
        pair_before = pair;
    }
    return count ? list_if_first(network, seen, joined(before, 0), hashes) : hashes;
}

/* Each group's features have a length of 1. */
static void add_groups(const Network *network, const float *sums, float *logits) {
    size_t classes = network->classes;
    for (int group = 0; group < 2; group++, sums += classes + 1) {
        float scale = network->linear_share / sqrtf(sums[classes] + LEAST_SQUARED_NORM);
        for (size_t at = 0; at < classes; at++) logits[at] += scale * sums[at];
    }
}

bool add_linear_logits(const Network *network, const Block *block, Workspace *workspace,
                       float *logits) {
    const Flow *flow = &block->flow;
    size_t tokens = flow->starts[flow->texts], scores = score_count(network);
    float *sums = zeroed(&workspace->buffers[SUMS], flow->texts, scores * sizeof(float));
    uint32_t *hashes = reserve(&workspace->buffers[PAIRS], 2 * tokens, sizeof *hashes);
    uint64_t *slots = reserve(&workspace->buffers[SEEN], slots_for(tokens), sizeof *slots);
    if (!sums || !hashes || !slots) return false;

    /* The rows are read in a second pass, by when they have arrived from memory. */
    uint32_t *bounds[MOST_TEXTS + 1] = {hashes};
    for (size_t text = 0; text < flow->texts; text++) {
        size_t count = steps_of(flow, text), slot_count = slots_for(count);
        Seen seen = {memset(slots, 0, slot_count * sizeof *slots), slot_count - 1};
        bounds[text + 1] = read_text(network, block->words + flow->starts[text], count, seen,
                                     sums + text * scores, bounds[text]);
    }
    for (size_t text = 0; text < flow->texts; text++) {
        size_t count = (size_t)(bounds[text + 1] - bounds[text]);
        add_features(network, bounds[text], count, sums + text * scores);
        add_groups(network, sums + text * scores, logits + text * network->classes);
    }
    return true;
}
