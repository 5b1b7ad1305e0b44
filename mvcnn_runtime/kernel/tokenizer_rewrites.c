/* The third step: the `rewrites` of mvcnn_runtime/rules.py for links, mentions and long letters. */
#include "tokenizer_run.h"

/* The length of a match at `at`, or 0. */
typedef size_t Pattern(const Run *run, size_t at);

static bool may_end_a_link(uint32_t code) {
    return is_word_character(code) || code == '/' || code == '=' || code == '#' || code == '-';
}

/* (?:https?://|\bwww\.)[!-~]*[a-z0-9/=_#-] */
static size_t link_at(const Run *run, size_t at) {
    size_t start = literal_at(run, at, "http://") + literal_at(run, at, "https://");
    if (!start && !follows_a_word(run, at)) start = literal_at(run, at, "www.");
    if (!start) return 0;
    size_t length = 0;
    for (size_t end = at + start; code_at(run, end) >= '!' && code_at(run, end) <= '~'; end++)
        if (may_end_a_link(run->codes[end])) length = end + 1 - at;
    return length;
}

/* \B@[a-z0-9_]+ */
static size_t mention_at(const Run *run, size_t at) {
    if (run->codes[at] != '@' || follows_a_word(run, at)) return 0;
    size_t length = 1;
    while (is_word_character(code_at(run, at + length))) length++;
    return length > 1 ? length : 0;
}

static void replace_all(Run *run, Pattern *pattern, const char *replacement) {
    for (size_t at = 0; at < run->size;) {
        size_t length = pattern(run, at);
        if (!length) {
            add_to_draft(run, run->codes[at++]);
            continue;
        }
        for (const char *next = replacement; *next; next++) add_to_draft(run, (uint32_t)*next);
        at += length;
    }
    accept_draft(run);
}

static void shorten_stretched_letters(Run *run) {
    size_t size = 0;
    for (size_t at = 0; at < run->size; at++) {
        uint32_t code = run->codes[at];
        bool is_third = size >= 2 && run->codes[size - 1] == code && run->codes[size - 2] == code;
        if (!is_third || !has_property(run, at, IS_STRETCHED)) run->codes[size++] = code;
    }
    run->size = size;
}

void rewrite_run(Run *run) {
    /* One quick look spares most runs all three. Each link has "//" or "www". */
    bool has_slash = false, has_at = false, has_triple = false;
    uint32_t last = 0, before_last = 0;
    for (size_t at = 0; at < run->size; at++) {
        uint32_t code = run->codes[at];
        has_slash |= code == '/';
        has_at |= code == '@';
        has_triple |= (code == last) & (code == before_last);
        before_last = last;
        last = code;
    }
    if (has_slash || has_triple) replace_all(run, link_at, " url ");
    if (has_at) replace_all(run, mention_at, " user ");
    if (has_triple) shorten_stretched_letters(run);
}
