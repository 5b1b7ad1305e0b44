/* All that Python sees of the kernel. cffi reads this file, less the lines that start with #.
 *
 * The kernel trusts a Network: mvcnn_runtime.planning has checked every size in it. It trusts
 * nothing about a text.
 */
#ifndef MVCNN_KERNEL_H
#define MVCNN_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every row of floats that the steps read is padded to a whole number of panels this wide. */
enum { PANEL = 16 };
/* Products in whole numbers take this many features, and give this many, at a time. */
enum { SPAN = 64 };

/* `[rows, width]`: `floats`, or `bytes` times a scale for each row or for each column, or
 * `shorts` times a scale for each row. */
typedef struct {
    size_t rows, width;
    const float *floats;
    const int8_t *bytes;
    const int16_t *shorts;
    const float *row_scales, *column_scales;
} Table;

/* String i is the bytes of `text` from `bounds[i]` up to `bounds[i + 1]`. */
typedef struct {
    size_t count;
    const uint8_t *text;
    const uint32_t *bounds;
} Strings;

/* Row i of `table` has the key `keys[i]`, and the keys ascend. Those that give the number b when
 * shifted right by `bucket_shift` are the rows from `bucket_starts[b]` up to `bucket_starts[b + 1]`. */
typedef struct {
    Table table;
    const int32_t *keys;
    const uint32_t *bucket_starts;
    size_t bucket_shift;
} Pieces;

/* A filter over `size` steps. It reads `depth` features from column `input` on, and writes
 * `columns` features from column `output` on. Its weights are `[panels, size * depth, PANEL]`.
 *
 * For a step in whole numbers they are `bytes`, `[panels, spans, SPAN / 4, SPAN, 4]`, times `scales`,
 * `[panels, SPAN]`. `totals`, `[panels, spans, SPAN, 2]`, sums the first and last two of each four. */
typedef struct {
    size_t size, depth, columns, input, output;
    const float *weights, *scales;
    const int8_t *bytes;
    const int16_t *totals;
} Filter;

typedef enum { LINEAR, RELU, SIGMOID, TANH } Activation;

/* The function that runs each kind says what it computes. */
typedef enum {
    ACTIVATE,
    ADD_TAPS,
    CONVOLVE,
    CONVOLVE_AND_POOL,
    CONVOLVE_BYTES_AND_POOL,
    FEW_PRODUCTS,
    FLATTEN,
    GATE,
    K_MAX,
    MAX_AND_MEAN,
    NARROW_GATE,
    NARROW_ROLES,
    SUM_OVER_TIME,
    TRIM
} StepKind;

typedef struct {
    StepKind kind;
    size_t width;  /* of its output */
    size_t widest; /* the size of its largest filter */
    size_t filter_count;
    const Filter *filters;
    const float *bias;
    Activation activation;
    const uint32_t *short_by;
    float filler;
    size_t k_top, layer, total_layers;
    bool text_lengths;
} Step;

typedef struct {
    size_t count;
    const Step *steps;
} Steps;

/* A table with no rows is one that the model does not have. */
typedef struct {
    Strings vocabulary;
    size_t channel_count;
    const Table *channels;
    Table spelling;
    Pieces pieces;
    Steps word_steps; /* from a word's channels, spelling and pieces, side by side, to its row */
    size_t row_width;
    Steps text_steps;  /* from the rows of a text's words to its logits */
    Steps piece_steps; /* from the direction of a text's pieces to more logits */
    Table linear, idf;
    float linear_share;
    const int16_t *familiarity; /* `[2, familiarity_buckets]`, which is a power of two; or NULL */
    size_t familiarity_buckets;
    size_t classes;
    bool multi_label;
    const uint32_t *tokenizer_tables;
    size_t tokenizer_table_count, max_tokens;
} Network;

typedef enum { BASELINE, NEON_DOT, AVX2, AVX_VNNI, AVX512, AVX512_VNNI } Instructions;
typedef enum { DONE, OUT_OF_MEMORY, WRONG_COUNT } Outcome;
typedef struct Engine Engine;

/* The last, up to `widest`, that this processor has. */
Instructions best_instructions(Instructions widest);

/* `network` must outlive the engine. On failure `*problem` is a sentence about the network, or
 * NULL if memory ran out. The words that the engine remembers take `cache_bytes` at most. */
Engine *engine_open(const Network *network, Instructions widest, size_t cache_bytes,
                    const char **problem);
void engine_close(Engine *engine);

/* Forgets the threads that a child process has not inherited. */
void engine_after_fork(Engine *engine);

/* Writes `[count, classes]` for `count` texts, which lie in `joined` with a NUL between each two.
 * If the network has `familiarity`, `familiar` is `[count]` or NULL; otherwise it is NULL.
 * Any number of threads may call this at once. */
Outcome engine_answer(Engine *engine, const char *joined, size_t size, size_t count,
                      size_t threads, float *probabilities, bool *familiar);

/* The same, but it writes only each text's most probable class. */
Outcome engine_choose(Engine *engine, const char *joined, size_t size, size_t count,
                      size_t threads, uint32_t *choices);

/* Whether any text so far was longer than the model reads. */
bool engine_has_cut_a_text(const Engine *engine);

#endif
