/* Whether a text is like the model's own. `mvcnn_runtime.abstention` defines it. */
#include "block.h"

void mark_familiar(const Network *network, const Block *block, bool *familiar) {
    const Flow *flow = &block->flow;
    const int16_t *of_words = network->familiarity;
    const int16_t *of_pairs = of_words + network->familiarity_buckets;
    size_t mask = network->familiarity_buckets - 1;
    for (size_t text = 0; text < flow->texts; text++) {
        int64_t points = 0;
        uint32_t before = 0;
        for (size_t at = flow->starts[text]; at < flow->starts[text + 1]; at++) {
            uint32_t hash = block->words[at]->hash;
            points += of_words[hash & mask] + of_pairs[joined(before, hash) & mask];
            before = hash;
        }
        familiar[text] = points + of_pairs[joined(before, 0) & mask] >= 0;
    }
}
