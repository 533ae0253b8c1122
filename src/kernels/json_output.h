/* Writes JSON's strings and integers. */
#ifndef AGUI_JSON_OUTPUT_H
#define AGUI_JSON_OUTPUT_H

#include "output.h"
#include "utf8.h"

#define AGUI_LONGEST_ESCAPE 6

/* Line splitters break on U+0085, U+2028 and U+2029, and UTF-8 cannot hold a surrogate. */
static inline int agui_needs_escape(uint32_t code) {
    if (code < 0x80) return code < 0x20 || code == '"' || code == '\\';
    return code == 0x85 || (code | 1) == 0x2029 || (code >= 0xD800 && code <= 0xDFFF);
}

static inline uint8_t *agui_write_escape(uint8_t *at, uint32_t code) {
    static const char letters[] = "uuuuuuuubtnufr";
    *at++ = '\\';
    *at++ = code == '"' || code == '\\' ? (uint8_t)code : code < 14 ? letters[code] : 'u';
    if (at[-1] != 'u') return at;
    for (int shift = 12; shift >= 0; shift -= 4) *at++ = "0123456789abcdef"[code >> shift & 15];
    return at;
}

/* Whether any of eight ASCII bytes needs an escape. */
static inline int agui_word_needs_escape(uint64_t word) {
    const uint64_t ones = 0x0101010101010101u;
    uint64_t below = (word - ones * 0x20) | ((word ^ ones * '"') - ones) |
                     ((word ^ ones * '\\') - ones);
    return (below & ones * 0x80) != 0;
}

/* Whether an ASCII run needs no escape. Most are keys, ids and tokens, shorter than a vector. */
static inline int agui_is_bare(const uint8_t *at, size_t size) {
    uint64_t word;
    if (size >= 8) {
        for (size_t i = 0; i + 8 < size; i += 8) {
            memcpy(&word, at + i, 8);
            if (agui_word_needs_escape(word)) return 0;
        }
        memcpy(&word, at + size - 8, 8);
    } else if (size >= 4) {
        uint32_t first, last;
        memcpy(&first, at, 4);
        memcpy(&last, at + size - 4, 4);
        word = (uint64_t)first << 32 | last;
    } else if (size) {
        word = 0x2020202020000000u | (uint64_t)at[0] << 16 | at[size / 2] << 8 | at[size - 1];
    } else {
        return 1;
    }
    return !agui_word_needs_escape(word);
}

static int agui_put_escaped_ascii(agui_output *out, const uint8_t *at, const uint8_t *end) {
    int high = 0;
    while (at < end) {
        const uint8_t *stop = agui_find_string_stop(at, end, &high);
        if (agui_put(out, at, (size_t)(stop - at)) < 0) return -1;
        if (stop == end) break;
        if (agui_reserve(out, AGUI_LONGEST_ESCAPE) < 0) return -1;
        out->at = agui_write_escape(out->at, *stop);
        at = stop + 1;
    }
    return 0;
}

static int agui_put_escaped_unicode(agui_output *out, PyObject *text) {
    int kind = PyUnicode_KIND(text);
    const void *data = PyUnicode_DATA(text);
    for (Py_ssize_t i = 0, length = PyUnicode_GET_LENGTH(text); i < length; i++) {
        uint32_t code = PyUnicode_READ(kind, data, i);
        if (agui_reserve(out, AGUI_LONGEST_ESCAPE) < 0) return -1;
        out->at = agui_needs_escape(code) ? agui_write_escape(out->at, code)
                                          : agui_write_utf8(out->at, code);
    }
    return 0;
}

static inline int agui_put_json_string(agui_output *out, PyObject *text) {
    if (agui_ready(text) < 0) return -1;
    size_t size = (size_t)PyUnicode_GET_LENGTH(text);
    const uint8_t *data = (const uint8_t *)PyUnicode_DATA(text);
    int is_ascii = PyUnicode_IS_ASCII(text);
    if (is_ascii && size <= 64 && agui_is_bare(data, size)) {
        if (agui_reserve(out, size + 2) < 0) return -1;
        uint8_t *at = out->at;
        out->at = at + size + 2;
        at[0] = at[size + 1] = '"';
        agui_copy(at + 1, data, size);
        return 0;
    }
    if (agui_put_byte(out, '"') < 0) return -1;
    int status = is_ascii ? agui_put_escaped_ascii(out, data, data + size)
                          : agui_put_escaped_unicode(out, text);
    return status < 0 ? -1 : agui_put_byte(out, '"');
}

static inline int agui_put_json_integer(agui_output *out, int64_t value) {
    uint8_t digits[20];
    uint8_t *end = digits + sizeof digits, *at = end;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    /* Four digits a step, since each 64-bit division waits for the last. */
    for (; rest >= 10000; rest /= 10000) {
        uint32_t group = (uint32_t)(rest % 10000), high = group / 100, low = group % 100;
        at -= 4;
        at[0] = (uint8_t)('0' + high / 10);
        at[1] = (uint8_t)('0' + high % 10);
        at[2] = (uint8_t)('0' + low / 10);
        at[3] = (uint8_t)('0' + low % 10);
    }
    do *--at = (uint8_t)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0) *--at = '-';
    return agui_put(out, at, (size_t)(end - at));
}

#endif
