/* From a few texts to their probabilities. */
#include "block.h"

#include <math.h>

/* Enough rows for full tiles in the products, and few enough to stay in the processor's cache. */
enum { ENOUGH_TOKENS = 512 };
/* A longer text starts a block, so that only the first text's scratch memory grows large. */
enum { MOST_BYTES_OF_A_LATER_TEXT = 16384 };

static bool tokenize_some(Model *model, const char *const *bounds, size_t count, Block *block,
                          Workspace *workspace) {
    Flow *flow = &block->flow;
    for (size_t text = 0; text < count && flow->starts[text] < ENOUGH_TOKENS; text++) {
        size_t size = (size_t)(bounds[text + 1] - bounds[text]) - 1;
        if (text && size > MOST_BYTES_OF_A_LATER_TEXT) break;
        size_t needed = tokenizer_scratch_size(model->tokenizer, size);
        void *scratch = reserve(&workspace->tokenizing[text], needed, 1);
        if (!scratch) return false;
        const uint8_t *bytes = (const uint8_t *)bounds[text];
        Tokens found = tokenize(model->tokenizer, bytes, size, scratch);
        if (found.is_cut) model->has_cut_a_text = true;
        block->tokens[text] = found.tokens;
        flow->starts[++flow->texts] = flow->starts[text] + found.count;
    }
    return true;
}

static void softmax(float *logits, size_t classes) {
    float most = -INFINITY;
    double sum = 0;
    for (size_t at = 0; at < classes; at++) most = logits[at] > most ? logits[at] : most;
    for (size_t at = 0; at < classes; at++) sum += logits[at] = expf(logits[at] - most);
    for (size_t at = 0; at < classes; at++) logits[at] /= (float)sum;
}

static void sigmoid(float *logits, size_t classes) {
    for (size_t at = 0; at < classes; at++) logits[at] = 1 / (1 + expf(-logits[at]));
}

bool add_logits_of_steps(const Model *model, Steps steps, Flow *flow, Workspace *workspace,
                         float *logits) {
    if (!model->run_steps(steps, flow, &workspace->room)) return false;
    size_t classes = model->network->classes;
    for (size_t text = 0; text < flow->texts; text++, logits += classes)
        for (size_t at = 0; at < classes; at++) logits[at] += first_row(flow, text)[at];
    return true;
}

static bool add_encoder_logits(const Model *model, const Block *block, Workspace *workspace,
                               float *logits) {
    Flow flow = block->flow;
    size_t tokens = flow.starts[flow.texts], offset = row_offset(model->network);
    flow.rows = reserve(&workspace->buffers[ROWS], tokens, sizeof *flow.rows);
    if (!flow.rows) return false;
    for (size_t at = 0; at < tokens; at++) flow.rows[at] = block->words[at]->values + offset;
    return add_logits_of_steps(model, model->network->text_steps, &flow, workspace, logits);
}

static bool answer_words(const Model *model, const Block *block, Workspace *workspace, float *out) {
    const Network *network = model->network;
    size_t texts = block->flow.texts, classes = network->classes;
    memset(out, 0, texts * classes * sizeof(float));
    if (network->linear.rows && !add_linear_logits(network, block, workspace, out)) return false;
    if (network->pieces.table.rows && !add_piece_logits(model, block, workspace, out)) return false;
    if (!add_encoder_logits(model, block, workspace, out)) return false;
    for (size_t text = 0; text < texts; text++)
        (network->multi_label ? sigmoid : softmax)(out + text * classes, classes);
    return true;
}

size_t answer_block(Model *model, const char *const *bounds, size_t count, Workspace *workspace,
                    float *probabilities, bool *familiar) {
    Block block = {.flow.width = model->network->row_width};
    if (!tokenize_some(model, bounds, count, &block, workspace)) return 0;
    WordCache *cache = cache_enter(&model->cache) ? &model->cache : NULL;
    bool is_answered = find_words(model, cache, &block, workspace) &&
                       answer_words(model, &block, workspace, probabilities);
    if (is_answered && familiar) mark_familiar(model->network, &block, familiar);
    if (cache) cache_leave(cache);
    return is_answered ? block.flow.texts : 0;
}
