/* From tokens to words. Those that the cache lacks are worked out together, each of them once. */
#include <math.h>

#include "block.h"

enum { UNKNOWN = 1 }; /* its row in a channel, which the vocabulary's rows follow */

typedef struct {
    WordTable table;
    Token *tokens;
    size_t count;
} NewWords;

typedef struct {
    size_t id;
    bool has_spelling;
    Spelling spelling;
} Prepared;

static size_t input_width(const Network *network) {
    size_t width = network->spelling.width + network->pieces.table.width;
    for (size_t at = 0; at < network->channel_count; at++) width += network->channels[at].width;
    return width;
}

static void add_spelling(const Table *table, const Spelling *spelling, float *sum) {
    float share = 1 / sqrtf((float)(spelling->gram_count + 1));
    add_row(table, row_of_hash(table, spelling->word), share, sum);
    for (size_t at = 0; at < spelling->gram_count; at++)
        add_row(table, row_of_hash(table, spelling->grams[at]), share, sum);
}

static void score(const Network *network, const Spelling *spelling, float *scores) {
    memset(scores, 0, score_count(network) * sizeof(float));
    add_features(network, &spelling->word, 1, scores);
    add_features(network, spelling->grams, spelling->gram_count, scores + network->classes + 1);
}

/* Spells a token, and asks memory for the rows that `look_up` will read. */
static void prepare(const Model *model, Token token, Prepared *prepared) {
    const Network *network = model->network;
    size_t id = prepared->id = UNKNOWN + number_of(&model->vocabulary, token.bytes, token.size);
    for (size_t at = 0; at < network->channel_count; at++) prefetch_row(&network->channels[at], id);
    bool is_spelled = network->spelling.rows && id == UNKNOWN; /* A known word's is in its row. */
    prepared->has_spelling = is_spelled || network->linear.rows || network->familiarity;
    if (!prepared->has_spelling) return;
    Spelling *spelling = &prepared->spelling;
    spell(token, tokenizer_version(model->tokenizer), spelling);
    for (size_t at = 0; at <= spelling->gram_count; at++) {
        uint32_t hash = at ? spelling->grams[at - 1] : spelling->word;
        if (network->linear.rows) prefetch_feature(network, hash);
        if (is_spelled) prefetch_row(&network->spelling, row_of_hash(&network->spelling, hash));
    }
}

/* Fills in all of `word` but its row, and adds what the word steps take to `input`. */
static void look_up(const Network *network, const Prepared *prepared, Word *word, float *input) {
    for (size_t at = 0; at < network->channel_count; at++) {
        add_row(&network->channels[at], prepared->id, 1, input);
        input += network->channels[at].width;
    }
    if (!prepared->has_spelling) return;
    const Spelling *spelling = &prepared->spelling;
    word->hash = spelling->word;
    word->is_unspaced = spelling->is_unspaced;
    if (network->spelling.rows && prepared->id == UNKNOWN)
        add_spelling(&network->spelling, spelling, input);
    if (network->linear.rows) score(network, spelling, word->values);
    if (!network->pieces.table.rows) return;
    input += network->spelling.width;
    add_pieces(&network->pieces, spelling, input);
    memcpy(word->values + pieces_offset(network), input,
           network->pieces.table.width * sizeof(float));
}

static bool work_out(const Model *model, const NewWords *new_words, Workspace *workspace) {
    const Network *network = model->network;
    size_t count = new_words->count, width = input_width(network);
    Flow flow = {.texts = 1, .starts = {0, count}, .width = width, .stride = padded(width)};
    flow.values = zeroed(&workspace->buffers[INPUTS], count, flow.stride * sizeof(float));
    if (!flow.values) return false;
    index_prefetch(&model->vocabulary, new_words->tokens, count);
    Prepared prepared[2]; /* One word's rows are on their way while the one before is looked up. */
    prepare(model, new_words->tokens[0], prepared);
    for (size_t at = 0; at < count; at++) {
        if (at + 1 < count) prepare(model, new_words->tokens[at + 1], &prepared[(at + 1) % 2]);
        look_up(network, &prepared[at % 2], word_at(&new_words->table, at),
                flow.values + at * flow.stride);
    }
    if (!model->run_steps(network->word_steps, &flow, &workspace->room)) return false;
    for (size_t at = 0; at < count; at++)
        memcpy(word_at(&new_words->table, at)->values + row_offset(network),
               flow.values + at * flow.stride, padded(network->row_width) * sizeof(float));
    return true;
}

static bool make_room(NewWords *new_words, size_t most, size_t word_size, Buffer *buffers) {
    size_t slot_count = power_of_two_from(2 * most);
    void *slots = zeroed(&buffers[NEW_SLOTS], slot_count, sizeof(uint64_t));
    void *words = reserve(&buffers[NEW_WORDS], most, word_size);
    Token *tokens = reserve(&buffers[NEW_TOKENS], most, sizeof(Token));
    if (!slots || !words || !tokens) return false;
    *new_words = (NewWords){{slots, slot_count - 1, words, word_size}, tokens, 0};
    return true;
}

static const Word *new_word(NewWords *new_words, Name name, Token token) {
    const Word *found = find_word(&new_words->table, name, token);
    if (found) return found;
    size_t number = new_words->count++;
    Word *word = word_at(&new_words->table, number);
    *word = (Word){.name = name, .size = (uint8_t)token.size};
    new_words->tokens[number] = token;
    if (can_be_found(token)) {
        if (token.size > HEAD_BYTES)
            memcpy(word->tail, token.bytes + HEAD_BYTES, token.size - HEAD_BYTES);
        list_word(&new_words->table, number);
    }
    return word;
}

/* Returns the number of tokens that it leaves without a word. */
static size_t find_cached(const WordCache *cache, const Name *names, Block *block) {
    size_t missing = 0, at = 0;
    for (size_t text = 0; text < block->flow.texts; text++) {
        for (const Token *token = block->tokens[text]; at < block->flow.starts[text + 1]; at++) {
            block->words[at] = cache ? find_word(&cache->table, names[at], *token++) : NULL;
            missing += !block->words[at];
        }
    }
    return missing;
}

/* The words are asked of memory all at once, which takes little longer than asking for one. */
static void name_tokens(const WordCache *cache, const Block *block, Name *names) {
    size_t at = 0;
    for (size_t text = 0; text < block->flow.texts; text++)
        for (const Token *token = block->tokens[text]; at < block->flow.starts[text + 1]; at++)
            names[at] = name_of(*token++);
    for (size_t next = 0; cache && next < at; next++) prefetch_slot(&cache->table, names[next]);
    for (size_t next = 0; cache && next < at; next++) prefetch_word(&cache->table, names[next]);
}

bool find_words(const Model *model, WordCache *cache, Block *block, Workspace *workspace) {
    const Flow *flow = &block->flow;
    size_t tokens = flow->starts[flow->texts];
    Name *names = reserve(&workspace->buffers[NAMES], tokens, sizeof *names);
    block->words = reserve(&workspace->buffers[WORDS], tokens, sizeof *block->words);
    if (!names || !block->words) return false;
    name_tokens(cache, block, names);
    size_t missing = find_cached(cache, names, block);
    if (!missing) return true;

    NewWords new_words;
    if (!make_room(&new_words, missing, word_size(model->network), workspace->buffers))
        return false;
    for (size_t text = 0, at = 0; text < flow->texts; text++)
        for (const Token *token = block->tokens[text]; at < flow->starts[text + 1]; at++, token++)
            if (!block->words[at]) block->words[at] = new_word(&new_words, names[at], *token);
    if (!work_out(model, &new_words, workspace)) return false;
    for (size_t at = 0; cache && at < new_words.count; at++)
        if (can_be_found(new_words.tokens[at])) cache_offer(cache, word_at(&new_words.table, at));
    return true;
}
