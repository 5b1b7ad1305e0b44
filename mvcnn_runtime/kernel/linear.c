/* The linear path: sums over a text's distinct words, pairs and triples. */
#include <math.h>

#include "block.h"
#include "table.h"

/* The features of one text so far. 0 is an empty slot. */
typedef struct {
    uint64_t *slots;
    size_t slot_mask;
} Seen;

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

void add_feature(const Network *network, size_t row, float *sums) {
    float idf = 0;
    add_row(&network->idf, row, 1, &idf);
    add_row(&network->linear, row, idf, sums);
    sums[network->classes] += idf * idf;
}

static uint32_t *list_if_first(const Network *network, Seen seen, uint32_t hash, uint32_t *rows) {
    if (!is_first(seen, PAIR_MARK | hash)) return rows;
    *rows = row_of_hash(&network->linear, hash);
    prefetch_row(&network->linear, *rows);
    prefetch_row(&network->idf, *rows);
    return rows + 1;
}

/* Adds the words' scores to `sums`, and lists the rows of pairs and triples. Returns their end. */
static uint32_t *read_text(const Network *network, const Word **words, size_t count, Seen seen,
                           float *restrict sums, uint32_t *rows) {
    size_t scores = score_count(network), unspaced_in_a_row = 0;
    uint32_t before = 0, pair_before = 0;
    for (const Word **at = words; at < words + count; at++) {
        const Word *word = *at;
        if (is_first(seen, WORD_MARK | word->name.key))
            for (size_t score = 0; score < scores; score++) sums[score] += word->values[score];
        uint32_t pair = joined(before, word->hash);
        rows = list_if_first(network, seen, pair, rows);
        unspaced_in_a_row = word->is_unspaced ? unspaced_in_a_row + 1 : 0;
        if (unspaced_in_a_row >= 3)
            rows = list_if_first(network, seen, joined(pair_before, word->hash), rows);
        before = word->hash;
        pair_before = pair;
    }
    return count ? list_if_first(network, seen, joined(before, 0), rows) : rows;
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
    uint32_t *rows = reserve(&workspace->buffers[PAIRS], 2 * tokens, sizeof *rows);
    uint64_t *slots = reserve(&workspace->buffers[SEEN], slots_for(tokens), sizeof *slots);
    if (!sums || !rows || !slots) return false;

    /* The rows are read in a second pass, by when they have arrived from memory. */
    uint32_t *bounds[MOST_TEXTS + 1] = {rows};
    for (size_t text = 0; text < flow->texts; text++) {
        size_t count = steps_of(flow, text), slot_count = slots_for(count);
        Seen seen = {memset(slots, 0, slot_count * sizeof *slots), slot_count - 1};
        bounds[text + 1] = read_text(network, block->words + flow->starts[text], count, seen,
                                     sums + text * scores, bounds[text]);
    }
    for (size_t text = 0; text < flow->texts; text++) {
        for (const uint32_t *row = bounds[text]; row < bounds[text + 1]; row++)
            add_feature(network, *row, sums + text * scores);
        add_groups(network, sums + text * scores, logits + text * network->classes);
    }
    return true;
}
