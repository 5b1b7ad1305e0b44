/* The second step: `ESCAPES` of mvcnn_runtime/rules.py, and then mvcnn_runtime/spellings.py. */
#include <string.h>

#include "tokenizer_run.h"
#include "tokenizer_utf8.h"

enum { LONGEST_ENTITY_NAME = 10, LONGEST_SEQUENCE = 3 };

/* &(?:amp;)+ becomes &. Returns whether the run has an ampersand. */
static bool drop_second_escapes(Run *run) {
    size_t size = 0;
    bool found = false;
    for (size_t at = 0, length; at < run->size;) {
        if ((run->codes[size++] = run->codes[at++]) != '&') continue;
        found = true;
        while ((length = literal_at(run, at, "amp;"))) at += length;
    }
    run->size = size;
    return found;
}

/* (&#x?)0+ loses its zeros. */
static void drop_leading_zeros(Run *run) {
    size_t size = 0;
    for (size_t at = 0; at < run->size;) {
        size_t kept = literal_at(run, at, "&#x") ? 3 : literal_at(run, at, "&#") ? 2 : 1;
        for (size_t left = kept; left; left--) run->codes[size++] = run->codes[at++];
        while (kept > 1 && code_at(run, at) == '0') at++;
    }
    run->size = size;
}

/* Each of the next functions gives the length of its match at `at`, or 0. */

/* &#?[a-z0-9]{1,10}; */
static size_t entity_at(const Run *run, size_t at) {
    size_t name = at + 1 + (code_at(run, at + 1) == '#'), end = name;
    while (end < name + LONGEST_ENTITY_NAME && is_alphanumeric(code_at(run, end))) end++;
    return end > name && code_at(run, end) == ';' ? end + 1 - at : 0;
}

/* -[lr][rsc]b- */
static size_t bracket_at(const Run *run, size_t at) {
    uint32_t side = code_at(run, at + 1), shape = code_at(run, at + 2);
    bool named = (side == 'l' || side == 'r') && (shape == 'r' || shape == 's' || shape == 'c');
    return named && literal_at(run, at + 3, "b-") ? 5 : 0;
}

static size_t two_words_at(const Run *run, size_t at) {
    static const char *const words[] = {"cannot", "gonna", "gotta", "wanna", "gimme", "lemme"};
    if (follows_a_word(run, at)) return 0;
    size_t length = 0;
    for (size_t word = 0; word < sizeof words / sizeof *words && !length; word++)
        length = ending_at(run, at, words[word]);
    return length;
}

static size_t ascii_spelling_at(const Run *run, size_t at) {
    uint32_t code = run->codes[at];
    switch (code) {
    case '&':
        return entity_at(run, at);
    case '-':
        return bracket_at(run, at);
    case '`':
    case '\'':
        return code_at(run, at + 1) == code ? 2 : 0;
    case '\\':
        return code_at(run, at + 1) == '/' || code_at(run, at + 1) == '*' ? 2 : 0;
    case 'c':
    case 'g':
    case 'l':
    case 'w':
        return two_words_at(run, at);
    default:
        return 0;
    }
}

static size_t spelling_at(const Run *run, size_t at) {
    size_t length = ascii_spelling_at(run, at);
    if (length) return length;
    uint32_t properties = properties_of(run->tokenizer, run->codes[at]);
    if (properties & IS_LETTER) {
        for (length = 1; has_property(run, at + length, IS_ACCENT);) length++;
        if (length > 1) return length;
    }
    if (properties & IS_SEQUENCE_START) {
        for (length = 2; length <= LONGEST_SEQUENCE && at + length <= run->size; length++)
            if (plain_spelling(run->tokenizer, run->codes + at, length)) return length;
    }
    return properties & IS_RESPELLED ? 1 : 0;
}

static void add_plain_form(Run *run, size_t start, size_t end) {
    const char *plain = plain_spelling(run->tokenizer, run->codes + start, end - start);
    if (!plain) {
        while (start < end) add_to_draft(run, run->codes[start++]);
        return;
    }
    const uint8_t *byte = (const uint8_t *)plain, *last = byte + strlen(plain);
    while (byte < last) add_to_draft(run, read_utf8(&byte, last));
}

void respell_run(Run *run) {
    if (drop_second_escapes(run)) drop_leading_zeros(run);
    size_t done = 0;
    for (size_t at = 0; at < run->size;) {
        size_t length = spelling_at(run, at);
        if (!length) {
            at++;
            continue;
        }
        add_plain_form(run, done, at); /* what lies between two matches is looked up too */
        add_plain_form(run, at, at + length);
        done = at += length;
    }
    if (done == 0 && !plain_spelling(run->tokenizer, run->codes, run->size)) return;
    add_plain_form(run, done, run->size);
    accept_draft(run);
}
