/* Runs the C tokenizer alone, in buffers of exactly the sizes that it asks for.
 *
 * As a program, `driver TABLES MAX_TOKENS` reads inputs, each after its size in four bytes, and
 * prints a line of tokens for each, with a tab and "cut" after those of a text that was cut. With
 * "altered" for MAX_TOKENS, they go to `run_altered`.
 *
 * For libFuzzer, compile this and the kernel's tokenizer*.c with
 * `clang -DLIBFUZZER -fsanitize=fuzzer,address,undefined`. Write the tables to a file with
 * `kernel_tables(version).tofile`, and name that file in the variable TOKENIZER_TABLES.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tokenizer.h"
#include "tokenizer_utf8.h"

static uint32_t *tables;
static size_t table_count;

static void read_tables(const char *path) {
    FILE *file = fopen(path, "rb");
    assert(file && fseek(file, 0, SEEK_END) == 0);
    table_count = (size_t)ftell(file) / sizeof *tables;
    tables = malloc(table_count * sizeof *tables);
    rewind(file);
    assert(fread(tables, sizeof *tables, table_count, file) == table_count);
    fclose(file);
}

static void check_promises(Token token) {
    assert(token.size > 0);
    for (const uint8_t *at = token.bytes, *end = at + token.size; at < end;)
        assert(read_utf8(&at, end) != ' ');
    volatile uint8_t last = token.bytes[token.size + TOKEN_SLACK - 1];
    (void)last;
}

static void run(const Tokenizer *tokenizer, const uint8_t *text, size_t size, FILE *out) {
    void *scratch = malloc(tokenizer_scratch_size(tokenizer, size));
    Tokens found = tokenize(tokenizer, text, size, scratch);
    const Token *tokens = found.tokens;
    for (size_t n = 0; n < found.count; n++) {
        check_promises(tokens[n]);
        if (out) fprintf(out, "%s%.*s", n ? " " : "", (int)tokens[n].size, tokens[n].bytes);
    }
    if (out && found.is_cut) fputs("\tcut", out);
    free(scratch);
}

/* Returns why the tables were refused, or NULL. */
static const char *run_altered(const uint8_t *data, size_t size) {
    static Tokenizer *tokenizer;
    uint32_t fields[3]; /* max_tokens, a place in the tables, and the bits to flip there */
    if (size < sizeof fields) return NULL;
    if (!tokenizer) tokenizer = malloc(tokenizer_size());
    memcpy(fields, data, sizeof fields);
    tables[fields[1] % table_count] ^= fields[2];
    const char *problem = tokenizer_open(tokenizer, tables, table_count, fields[0]);
    if (!problem) run(tokenizer, data + sizeof fields, size - sizeof fields, NULL);
    tables[fields[1] % table_count] ^= fields[2];
    return problem;
}

#ifdef LIBFUZZER
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Tokenizer *whole[2];
    if (!tables) {
        read_tables(getenv("TOKENIZER_TABLES"));
        for (size_t n = 0; n < 2; n++) {
            whole[n] = malloc(tokenizer_size());
            assert(!tokenizer_open(whole[n], tables, table_count, n ? 512 : 2));
        }
    }
    for (size_t n = 0; n < 2; n++) run(whole[n], data, size, NULL);
    if (size % 16 == 0) run_altered(data, size); /* opening takes far longer than a text */
    return 0;
}
#else
int main(int count, char **arguments) {
    assert(count == 3);
    read_tables(arguments[1]);
    Tokenizer *tokenizer = malloc(tokenizer_size());
    int alters = strcmp(arguments[2], "altered") == 0;
    size_t max_tokens = alters ? 1 : strtoull(arguments[2], NULL, 10);
    const char *problem = tokenizer_open(tokenizer, tables, table_count, max_tokens);
    if (problem) puts(problem);
    for (uint32_t size; !problem && fread(&size, sizeof size, 1, stdin) == 1; putchar('\n')) {
        uint8_t *input = malloc(size);
        assert(fread(input, 1, size, stdin) == size);
        const char *refusal = alters ? run_altered(input, size) : NULL;
        if (refusal) fputs(refusal, stdout);
        if (!alters) run(tokenizer, input, size, stdout);
        free(input);
    }
    free(tokenizer);
    return 0;
}
#endif
