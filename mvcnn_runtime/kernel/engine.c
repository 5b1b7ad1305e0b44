/* Opens a model, and shares a batch among threads. No thread outlives a call, so a fork is safe. */
#include <pthread.h>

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
    atomic_size_t taken;
    atomic_bool has_failed;
} Batch;

Instructions best_instructions(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return BASELINE;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? AVX512 : AVX2;
#else
    return BASELINE;
#endif
}

static RunSteps *const RUNNERS[] = {
    [BASELINE] = run_steps_baseline,
#ifdef __x86_64__
    [AVX2] = run_steps_avx2,
    [AVX512] = run_steps_avx512,
#endif
};

Engine *engine_open(const Network *network, Instructions instructions, size_t cache_bytes,
                    const char **problem) {
    *problem = NULL;
    Engine *engine = aligned_alloc(_Alignof(Engine), sizeof *engine);
    if (!engine) return NULL;
    *engine = (Engine){.model.network = network};
    Model *model = &engine->model;
    model->run_steps = RUNNERS[smaller(instructions, best_instructions())];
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
    free(engine);
}

void engine_after_fork(Engine *engine) { cache_after_fork(&engine->model.cache); }

bool engine_has_cut_a_text(const Engine *engine) { return engine->model.has_cut_a_text; }

static Workspace *borrow(Engine *engine) {
    for (size_t at = 0; at < MOST_THREADS; at++) {
        Workspace *workspace = atomic_exchange(&engine->idle[at], NULL);
        if (workspace) return workspace;
    }
    return calloc(1, sizeof(Workspace));
}

static void give_back(Engine *engine, Workspace *workspace) {
    for (size_t at = 0; workspace && at < MOST_THREADS; at++)
        workspace = atomic_exchange(&engine->idle[at], workspace);
    discard(workspace);
}

static void *answer_while_any_left(void *shared) {
    Batch *batch = shared;
    Model *model = &batch->engine->model;
    Workspace *workspace = borrow(batch->engine);
    size_t next = 0, end = 0;
    while (workspace && !batch->has_failed) {
        if (next == end) {
            next = atomic_fetch_add(&batch->taken, MOST_TEXTS);
            if (next >= batch->count) break;
            end = smaller(next + MOST_TEXTS, batch->count);
        }
        float *out = batch->probabilities + next * model->network->classes;
        bool *marks = batch->familiar ? batch->familiar + next : NULL;
        size_t answered =
            answer_block(model, batch->bounds + next, end - next, workspace, out, marks);
        if (!answered) batch->has_failed = true;
        next += answered;
    }
    if (!workspace) batch->has_failed = true;
    give_back(batch->engine, workspace);
    return NULL;
}

/* The calling thread works too, and does more if another cannot be started. */
static void answer_on_threads(Batch *batch, size_t threads) {
    pthread_t others[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < smaller(threads, MOST_THREADS) &&
           !pthread_create(&others[started], NULL, answer_while_any_left, batch))
        started++;
    answer_while_any_left(batch);
    while (started) pthread_join(others[--started], NULL);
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

Outcome engine_answer(Engine *engine, const char *joined, size_t size, size_t count,
                      size_t threads, float *probabilities, bool *familiar) {
    const char **bounds = calloc(count + 1, sizeof *bounds);
    if (!bounds) return OUT_OF_MEMORY;
    Outcome outcome = WRONG_COUNT;
    if (find_bounds(joined, size, count, bounds)) {
        Batch batch = {engine, bounds, count, probabilities, familiar, 0, false};
        size_t blocks = (count + MOST_TEXTS - 1) / MOST_TEXTS;
        answer_on_threads(&batch, smaller(threads, smaller(blocks, size / BYTES_WORTH_A_THREAD)));
        outcome = batch.has_failed ? OUT_OF_MEMORY : DONE;
    }
    free(bounds);
    return outcome;
}
