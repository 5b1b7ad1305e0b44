/* The last step: cuts at spaces, and around what mvcnn_runtime/rules.py says stands alone. */
#include "tokenizer_run.h"
#include "tokenizer_utf8.h"

enum { ZERO_WIDTH_JOINER = 0x200D };

static bool is_half_a_flag(uint32_t code) { return code >= 0x1F1E6 && code <= 0x1F1FF; }

static bool is_skin_tone_or_tag(uint32_t code) {
    return (code >= 0x1F3FB && code <= 0x1F3FF) || (code >= 0xE0020 && code <= 0xE007F);
}

/* Each of the next functions gives the length of its match at `at`, or 0. */

static size_t clitic_at(const Run *run, size_t at) {
    static const char *const clitics[] = {"'s", "'re", "'ve", "'ll", "'d", "'m"};
    size_t length = 0;
    for (size_t clitic = 0; clitic < sizeof clitics / sizeof *clitics && !length; clitic++)
        length = ending_at(run, at, clitics[clitic]);
    return length;
}

static size_t emoji_at(const Run *run, size_t at) {
    if (is_half_a_flag(run->codes[at]) && is_half_a_flag(code_at(run, at + 1))) return 2;
    for (size_t end = at + 1;; end++) {
        uint32_t code = code_at(run, end);
        if (code == ZERO_WIDTH_JOINER && has_property(run, end + 1, IS_SYMBOL)) end++;
        else if (!is_skin_tone_or_tag(code)) return end - at;
    }
}

static size_t cluster_at(const Run *run, size_t at, uint32_t properties) {
    bool is_led = properties & IS_VOWEL_BEFORE && has_property(run, at + 1, IS_CLUSTER_LETTER);
    size_t end = at + 1 + is_led;
    for (; has_property(run, end, IS_VOWEL_AFTER); end++)
        end += has_property(run, end, IS_STACKER) && has_property(run, end + 1, IS_CLUSTER_LETTER);
    return end - at;
}

static size_t standing_alone_at(const Run *run, size_t at, uint32_t properties) {
    uint32_t code = run->codes[at];
    if (!(properties & (IS_ALONE | IS_CLUSTER_LETTER)))
        return code == 'n' ? ending_at(run, at, "n't") : 0;
    if (properties & IS_SYMBOL) return emoji_at(run, at);
    if (!(properties & IS_ALONE)) return cluster_at(run, at, properties);
    size_t length = code == '\'' ? clitic_at(run, at) : 0;
    return length ? length : 1;
}

static void write_token(const Run *run, size_t start, size_t end, TokenWriter *writer) {
    if (writer->token == writer->tokens_end) return;
    uint8_t *byte = writer->byte, *bytes_end = writer->bytes_end;
    /* Only altered tables could use up the bytes, or put a space inside a token. */
    for (const uint32_t *code = run->codes + start; code < run->codes + end; code++)
        if (bytes_end - byte >= LONGEST_CHARACTER && *code != ' ') byte = write_utf8(byte, *code);
    if (byte > writer->byte) *writer->token++ = (Token){writer->byte, (size_t)(byte - writer->byte)};
    writer->byte = byte;
}

void split_run(const Run *run, TokenWriter *writer) {
    size_t word = 0; /* where the characters start that are in no token yet */
    for (size_t at = 0; at < run->size && writer->token < writer->tokens_end;) {
        uint32_t properties = properties_of(run->tokenizer, run->codes[at]);
        size_t length = properties & IS_SPACE ? 1 : standing_alone_at(run, at, properties);
        if (!length) {
            at++;
            continue;
        }
        if (word < at) write_token(run, word, at, writer);
        if (!(properties & IS_SPACE)) write_token(run, at, at + length, writer);
        word = at += length;
    }
    if (word < run->size) write_token(run, word, run->size, writer);
}
