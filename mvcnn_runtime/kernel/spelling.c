#include "spelling.h"

enum { START = 2, END = 3 };

/* The word's first characters between the two marks. Returns how many that makes. */
static size_t marked(Token token, uint32_t codes[LONGEST_WORD + 2]) {
    size_t count = 0;
    codes[count++] = START;
    for (size_t at = 0; at < token.size && count <= LONGEST_WORD;) {
        uint32_t code = token.bytes[at++];
        int following = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0);
        if (following) code &= 0x3Fu >> following;
        for (; following && at < token.size; following--)
            code = code << 6 | (token.bytes[at++] & 0x3Fu);
        codes[count++] = code;
    }
    codes[count++] = END;
    return count;
}

static bool is_clustered(uint32_t code) {
    return (code >= 0xE00 && code < 0xF00) || (code >= 0x1000 && code < 0x10A0) ||
           (code >= 0x1780 && code < 0x1800);
}

void spell(Token token, int tokenizer_version, Spelling *spelling) {
    uint32_t *codes = spelling->codes;
    size_t count = spelling->code_count = marked(token, codes);
    bool is_one_character = count == 3;
    spelling->is_unspaced = (is_one_character && codes[1] >= 0x3040 && codes[1] < 0xA000) ||
                            (tokenizer_version > 1 && is_clustered(codes[1]));
    spelling->word = 0;
    for (size_t at = 0; at < count; at++) spelling->word = extended(spelling->word, codes[at]);

    spelling->gram_count = 0;
    for (size_t start = 0; start < count && !is_one_character; start++) {
        uint32_t hash = codes[start];
        for (size_t size = SMALLEST_GRAM; size <= LARGEST_GRAM && start + size <= count; size++) {
            hash = extended(hash, codes[start + size - 1]);
            spelling->grams[spelling->gram_count++] = hash;
        }
    }
}
