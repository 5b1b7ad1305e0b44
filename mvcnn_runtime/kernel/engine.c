/* Opens a model, and shares a batch among threads. No thread outlives a call, so a fork is safe. */
#include "block.h"

enum { MOST_THREADS = 64 };
enum { BYTES_WORTH_A_THREAD = 4096 }; /* Less text is answered before the thread has started. */

struct Engine {
    Model model;
    _Atomic(Workspace *) idle[MOST_THREADS];
};

typedef struct {
    Engine *engine;
    const char **bounds; /* where each text starts, and where one more would */
    size_t count;
    float *probabilities;
    bool *familiar;
    uint32_t *choices; /* in place of those two */
    atomic_size_t taken;
    atomic_bool has_failed;
} Batch;

Instructions best_instructions(Instructions widest) {
    unsigned usable = usable_instructions(), best = widest;
    while (!(usable >> best & 1)) best--;
    return (Instructions)best;
}

static const struct {
    RunSteps *run_steps;
    bool has_dot;
} RUNNERS[] = {
    [BASELINE] = {run_steps_baseline, false}, [NEON_DOT] = {run_steps_baseline, true},
#ifdef __x86_64__
    [AVX2] = {run_steps_avx2, false},         [AVX_VNNI] = {run_steps_avx2, true},
    [AVX512] = {run_steps_avx512, false},     [AVX512_VNNI] = {run_steps_avx512, true},
#endif
};

Engine *engine_open(const Network *network, Instructions widest, size_t cache_bytes,
                    const char **problem) {
    *problem = NULL;
    Engine *engine = allocate_aligned(sizeof *engine, _Alignof(Engine));
    if (!engine) return NULL;
    *engine = (Engine){.model.network = network};
    Model *model = &engine->model;
    Instructions best = best_instructions(widest);
    model->run_steps = RUNNERS[best].run_steps;
    model->has_dot = RUNNERS[best].has_dot;
    if ((model->tokenizer = malloc(tokenizer_size())) &&
        !(*problem = tokenizer_open(model->tokenizer, network->tokenizer_tables,
                                    network->tokenizer_table_count, network->max_tokens)) &&
        index_open(&model->vocabulary, network->vocabulary) &&
        cache_open(&model->cache, word_size(network), cache_bytes))
        return engine;
    engine_close(engine);
    return NULL;
}

static void discard(Workspace *workspace) {
    if (!workspace) return;
    release(workspace->tokenizing, MOST_TEXTS);
    release(workspace->buffers, USES);
    release(workspace->room.outputs, 2);
    release(workspace->room.scratch, 2);
    free(workspace);
}

void engine_close(Engine *engine) {
    for (size_t at = 0; at < MOST_THREADS; at++) discard(engine->idle[at]);
    cache_close(&engine->model.cache);
    index_close(&engine->model.vocabulary);
    free(engine->model.tokenizer);
    free_aligned(engine);
}

void engine_after_fork(Engine *engine) { cache_after_fork(&engine->model.cache); }

bool engine_has_cut_a_text(const Engine *engine) { return engine->model.has_cut_a_text; }

static Workspace *borrow(Engine *engine) {
    for (size_t at = 0; at < MOST_THREADS; at++) {
        Workspace *workspace = atomic_exchange(&engine->idle[at], NULL);
        if (workspace) return workspace;
    }
    Workspace *workspace = calloc(1, sizeof *workspace);
    if (workspace) workspace->room.has_dot = engine->model.has_dot;
    return workspace;
}

static void give_back(Engine *engine, Workspace *workspace) {
    for (size_t at = 0; workspace && at < MOST_THREADS; at++)
        workspace = atomic_exchange(&engine->idle[at], workspace);
    discard(workspace);
}

/* Answers the first few of the texts from `first` to `end`. Returns how many, or 0 on failure. */
static size_t answer_some(const Batch *batch, size_t first, size_t end, Workspace *workspace) {
    Model *model = &batch->engine->model;
    size_t classes = model->network->classes;
    float *out = batch->choices
                     ? reserve(&workspace->buffers[ODDS], MOST_TEXTS, classes * sizeof(float))
                     : batch->probabilities + first * classes;
    bool *marks = batch->familiar ? batch->familiar + first : NULL;
    if (!out) return 0;
    size_t answered = answer_block(model, batch->bounds + first, end - first, workspace, out, marks);
    for (size_t text = 0; batch->choices && text < answered; text++, out += classes) {
        uint32_t best = 0;
        for (uint32_t at = 1; at < classes; at++) best = out[at] > out[best] ? at : best;
        batch->choices[first + text] = best;
    }
    return answered;
}

static void answer_while_any_left(void *shared) {
    Batch *batch = shared;
    Workspace *workspace = borrow(batch->engine);
    size_t next = 0, end = 0;
    while (workspace && !batch->has_failed) {
        if (next == end) {
            next = atomic_fetch_add(&batch->taken, MOST_TEXTS);
            if (next >= batch->count) break;
            end = smaller(next + MOST_TEXTS, batch->count);
        }
        size_t answered = answer_some(batch, next, end, workspace);
        if (!answered) batch->has_failed = true;
        next += answered;
    }
    if (!workspace) batch->has_failed = true;
    give_back(batch->engine, workspace);
}

/* The calling thread works too, and does more if another cannot be started. */
static void answer_on_threads(Batch *batch, size_t threads) {
    Thread others[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < smaller(threads, MOST_THREADS) &&
           start_thread(&others[started], answer_while_any_left, batch))
        started++;
    answer_while_any_left(batch);
    while (started) join_thread(&others[--started]);
}

static bool find_bounds(const char *joined, size_t size, size_t count, const char **bounds) {
    const char *end = joined + size;
    bounds[0] = joined;
    for (size_t text = 0; text < count; text++) {
        const char *nul = memchr(bounds[text], 0, (size_t)(end - bounds[text]));
        if (!nul != (text + 1 == count)) return false;
        bounds[text + 1] = (nul ? nul : end) + 1;
    }
    return true;
}

static Outcome answer_batch(Batch *batch, const char *joined, size_t size, size_t threads) {
    const char *few[MOST_TEXTS + 1];
    size_t count = batch->count, blocks = (count + MOST_TEXTS - 1) / MOST_TEXTS;
    batch->bounds = blocks > 1 ? calloc(count + 1, sizeof *batch->bounds) : few;
    if (!batch->bounds) return OUT_OF_MEMORY;
    Outcome outcome = WRONG_COUNT;
    if (find_bounds(joined, size, count, batch->bounds)) {
        answer_on_threads(batch, smaller(threads, smaller(blocks, size / BYTES_WORTH_A_THREAD)));
        outcome = batch->has_failed ? OUT_OF_MEMORY : DONE;
    }
    if (blocks > 1) free(batch->bounds);
    batch->bounds = NULL;
    return outcome;
}

Outcome engine_answer(Engine *engine, const char *joined, size_t size, size_t count,
                      size_t threads, float *probabilities, bool *familiar) {
    Batch batch = {engine, .count = count, .probabilities = probabilities, .familiar = familiar};
    return answer_batch(&batch, joined, size, threads);
}

Outcome engine_choose(Engine *engine, const char *joined, size_t size, size_t count,
                      size_t threads, uint32_t *choices) {
    Batch batch = {engine, .count = count, .choices = choices};
    return answer_batch(&batch, joined, size, threads);
}
