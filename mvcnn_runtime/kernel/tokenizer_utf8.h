/* UTF-8, read as TensorFlow reads it. */
#ifndef MVCNN_TOKENIZER_UTF8_H
#define MVCNN_TOKENIZER_UTF8_H

#include <stddef.h>
#include <stdint.h>

enum { LONGEST_CHARACTER = 4 };

/* Reads one character from before `end`. A control is a space, and so is a broken character. */
static inline uint32_t read_utf8(const uint8_t **at, const uint8_t *end) {
    uint32_t lead = *(*at)++;
    if (lead < 0x80) return lead < ' ' ? ' ' : lead;
    if (lead < 0xC2 || lead > 0xF4) return ' ';
    int more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    /* These limits on the second byte keep out overlong forms, surrogates and too large codes. */
    uint32_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint32_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    uint32_t code = lead & (0x3Fu >> more);
    for (; more; more--, least = 0x80, most = 0xBF) {
        if (*at == end || **at < least || **at > most) return ' ';
        code = code << 6 | (*(*at)++ & 0x3Fu);
    }
    return code;
}

static inline size_t utf8_size(uint32_t code) {
    return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

/* Returns the end of what it wrote. */
static inline uint8_t *write_utf8(uint8_t *out, uint32_t code) {
    if (code < 0x80) {
        *out++ = (uint8_t)code;
        return out;
    }
    if (code < 0x800) {
        *out++ = (uint8_t)(0xC0 | code >> 6);
    } else {
        if (code < 0x10000) {
            *out++ = (uint8_t)(0xE0 | code >> 12);
        } else {
            *out++ = (uint8_t)(0xF0 | code >> 18);
            *out++ = (uint8_t)(0x80 | (code >> 12 & 0x3F));
        }
        *out++ = (uint8_t)(0x80 | (code >> 6 & 0x3F));
    }
    *out++ = (uint8_t)(0x80 | (code & 0x3F));
    return out;
}

#endif
