/* UTF-8: validation that builds no string, and reading and writing one character. */
#ifndef AGUI_UTF8_H
#define AGUI_UTF8_H

#include "scan.h"

/* The size of the well-formed sequence of two or more bytes at `at`, or 0. */
static inline int agui_sequence_size(const uint8_t *at, const uint8_t *end) {
    uint8_t lead = at[0];
    int size = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
    /* The second byte's range rules out overlong forms, surrogates and values over U+10FFFF. */
    uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (size == 0 || end - at < size || at[1] < lowest || at[1] > highest) return 0;
    if (size > 2 && (at[2] & 0xC0) != 0x80) return 0;
    if (size > 3 && (at[3] & 0xC0) != 0x80) return 0;
    return size;
}

static inline int agui_is_utf8(const uint8_t *at, const uint8_t *end) {
    while ((at = agui_find_high(at, end)) < end) {
        do {
            int size = agui_sequence_size(at, end);
            if (size == 0) return 0;
            at += size;
        } while (at < end && *at >= 0x80);
    }
    return 1;
}

/* Reads one well-formed sequence. */
static inline const uint8_t *agui_read_utf8(const uint8_t *at, uint32_t *code) {
    int followers = (*at >= 0xC0) + (*at >= 0xE0) + (*at >= 0xF0);
    *code = followers ? *at & 0x3F >> followers : *at;
    while (followers--) *code = *code << 6 | (*++at & 0x3F);
    return at + 1;
}

/* Writes up to four bytes. A surrogate is written like any other code point. */
static inline uint8_t *agui_write_utf8(uint8_t *out, uint32_t code) {
    int followers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (int i = followers; i > 0; i--, code >>= 6) out[i] = (uint8_t)(0x80 | (code & 0x3F));
    out[0] = (uint8_t)(followers ? code | 0xFF80 >> followers : code);
    return out + followers + 1;
}

#endif
