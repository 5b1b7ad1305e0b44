/* The tokenizer of mvcnn_runtime/rules.py, in every version: from bytes to tokens.
 *
 * Nothing here allocates or keeps state, so any number of threads may share one Tokenizer.
 */
#ifndef MVCNN_TOKENIZER_H
#define MVCNN_TOKENIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Tokenizer Tokenizer;

/* Valid UTF-8 that is never empty, holds no ASCII space or control, and does not end in a NUL. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} Token;

/* What a model reads of a text. `is_cut` says that the text had more bytes or more tokens. */
typedef struct {
    const Token *tokens;
    size_t count;
    bool is_cut;
} Tokens;

/* So many bytes after the end of any token may be read. Their values mean nothing. */
enum { TOKEN_SLACK = 16 };

/* How many bytes the caller sets aside for a Tokenizer, aligned as malloc aligns them. */
size_t tokenizer_size(void);

/* Checks every offset and value in `tables`, the array that `kernel_tables` makes.
 *
 * Returns NULL, or a constant sentence that says what is wrong. The tokenizer points into
 * `tables`, which must outlive it and stay as they are. There is nothing to close.
 */
const char *tokenizer_open(Tokenizer *tokenizer, const uint32_t *tables, size_t count,
                           size_t max_tokens);

/* 1, 2 or 3, as the tables say. */
int tokenizer_version(const Tokenizer *tokenizer);

/* The scratch bytes that a text of up to `text_size` bytes needs. `max_tokens` bounds them. */
size_t tokenizer_scratch_size(const Tokenizer *tokenizer, size_t text_size);

/* Splits any bytes, valid UTF-8 or not, into `max_tokens` tokens at most.
 *
 * `scratch` is aligned as malloc aligns it, and need not be cleared. The tokens and their bytes
 * lie in it, and last until it is used again. No byte outside `text` is read.
 */
Tokens tokenize(const Tokenizer *tokenizer, const uint8_t *text, size_t text_size, void *scratch);

#endif
