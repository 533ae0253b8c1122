/* Writes JSON's strings and numbers. */
#ifndef AGUI_JSON_OUTPUT_H
#define AGUI_JSON_OUTPUT_H

#include "inlining.h"
#include "output.h"
#include "utf8.h"

#include <float.h>
#include <math.h>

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

/* Strings are written a block at a time, so that a long one does not reserve six times its size. */
#define AGUI_STRING_BLOCK 512

static inline uint8_t *agui_write_character(uint8_t *at, uint32_t code) {
    if (agui_needs_escape(code)) return agui_write_escape(at, code);
    if (code >= 0x80) return agui_write_utf8(at, code);
    *at = (uint8_t)code;
    return at + 1;
}

/* `to` has room for each character to be escaped. */
static inline uint8_t *agui_write_latin1(uint8_t *to, const uint8_t *at, const uint8_t *end) {
#ifdef AGUI_VECTOR
    while (end - at >= 16) {
        agui_mask stops = agui_unplain_in(at);
        unsigned bare = stops ? agui_first(stops) : 16;
        memcpy(to, at, 16);
        to += bare;
        at += bare;
        if (stops) to = agui_write_character(to, *at++);
    }
#endif
    while (at < end) to = agui_write_character(to, *at++);
    return to;
}

static int agui_put_escaped(agui_output *out, PyObject *text) {
    if (agui_ready(text) < 0 || agui_put_byte(out, '"') < 0) return -1;
    int kind = PyUnicode_KIND(text);
    const void *data = PyUnicode_DATA(text);
    for (Py_ssize_t i = 0, length = PyUnicode_GET_LENGTH(text); i < length;) {
        Py_ssize_t stop = Py_MIN(length, i + AGUI_STRING_BLOCK);
        if (agui_reserve(out, (size_t)(stop - i) * AGUI_LONGEST_ESCAPE) < 0) return -1;
        uint8_t *to = out->at;
        if (kind == PyUnicode_1BYTE_KIND) {
            to = agui_write_latin1(to, (const uint8_t *)data + i, (const uint8_t *)data + stop);
        } else if (kind == PyUnicode_2BYTE_KIND) {
            for (; i < stop; i++) to = agui_write_character(to, ((const Py_UCS2 *)data)[i]);
        } else {
            for (; i < stop; i++) to = agui_write_character(to, ((const Py_UCS4 *)data)[i]);
        }
        out->at = to;
        i = stop;
    }
    return agui_put_byte(out, '"');
}

#define AGUI_LONGEST_BARE 64

/* Copies the characters of a short ASCII string object, and tells whether none needs an escape.
 *
 * Most strings are keys, ids and tokens, whose lengths a processor cannot predict. So one that is
 * shorter than a vector is read without a branch, by loads that end where it ends. They start in
 * the object's own header, which in a compact string lies right before the characters.
 */
static AGUI_INLINE int agui_copy_if_bare(uint8_t *to, const uint8_t *data, size_t size) {
#ifdef AGUI_VECTOR
    agui_mask stops = agui_unplain_in(data + size - 16);
    if (size > 16) {
        for (size_t i = 0; i + 16 < size; i += 16) {
            stops |= agui_unplain_in(data + i);
            memcpy(to + i, data + i, 16);
        }
        memcpy(to + size - 16, data + size - 16, 16);
        return !stops;
    }
    if (!size) return 1;
    size_t half = size < 8 ? size : 8;
    uint64_t first, last;
    memcpy(&first, data + half - 8, 8);
    memcpy(&last, data + size - 8, 8);
    first >>= 64 - 8 * half;
    last >>= 64 - 8 * half;
    memcpy(to, &first, 8);
    memcpy(to + size - half, &last, 8);
    return !(stops >> (16 - size) * AGUI_LANE_BITS);
#else
    memcpy(to, data, size);
    return agui_find_unplain(data, data, data + size) == data + size;
#endif
}

/* Writes `text` in quotes, between the bytes `before` and `after`. A 0 stands for no byte. */
static AGUI_INLINE int agui_put_string_between(agui_output *out, uint8_t before, PyObject *text,
                                               uint8_t after) {
    if (agui_reserve(out, AGUI_LONGEST_BARE + 4) < 0) return -1;
    uint8_t *at = out->at;
    if (before) *at++ = before;
    size_t size = PyUnicode_IS_COMPACT_ASCII(text) ? (size_t)PyUnicode_GET_LENGTH(text) : SIZE_MAX;
    if (size <= AGUI_LONGEST_BARE &&
        agui_copy_if_bare(at + 1, (const uint8_t *)PyUnicode_DATA(text), size)) {
        at[0] = at[size + 1] = '"';
        at += size + 2;
        if (after) *at++ = after;
        out->at = at;
        return 0;
    }
    out->at = at;
    if (agui_put_escaped(out, text) < 0) return -1;
    return after ? agui_put_byte(out, after) : 0;
}

#define agui_put_json_string(out, text) agui_put_string_between(out, 0, text, 0)
/* Writes `,"key":`. The comma before an object's first key is turned into its brace afterwards. */
#define agui_put_json_key(out, key) agui_put_string_between(out, ',', key, ':')

/* Closes a container that began at `offset`, each of whose members was written behind a comma. */
static inline int agui_enclose(agui_output *out, size_t offset, uint8_t opener, uint8_t closer) {
    if (agui_reserve(out, 2) < 0) return -1;
    uint8_t *first = out->start + offset, *at = out->at;
    at += at == first;
    out->at = at + 1;
    *first = opener;
    *at = closer;
    return 0;
}

#define AGUI_EIGHT_DIGITS 100000000u

/* The eight digits of a number below 10^8, one in each byte, the first one lowest. Each step
 * splits all the groups at once, and divides by multiplying. */
static inline uint64_t agui_spread_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007Fu;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000F000F000F000Fu;
    return tens | (pairs - tens * 10) << 8;
}

/* Writes the last `count` of eight digits. It needs room for all eight. */
static inline uint8_t *agui_write_digits(uint8_t *at, uint64_t digits, unsigned count) {
    uint64_t text = digits >> (64 - 8 * count) | 0x3030303030303030u;
#if PY_LITTLE_ENDIAN
    memcpy(at, &text, 8);
#else
    for (int i = 0; i < 8; i++) at[i] = (uint8_t)(text >> 8 * i);
#endif
    return at + count;
}

static inline uint8_t *agui_write_leading_digits(uint8_t *at, uint32_t value) {
    uint64_t digits = agui_spread_digits(value);
    return agui_write_digits(at, digits, 8 - agui_lowest_bit(digits | (uint64_t)1 << 56) / 8);
}

static inline int agui_put_json_integer(agui_output *out, int64_t value) {
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint64_t upper = size / AGUI_EIGHT_DIGITS;
    if (agui_reserve(out, 32) < 0) return -1;
    uint8_t *at = out->at;
    if (value < 0) *at++ = '-';
    if (upper >= AGUI_EIGHT_DIGITS) {
        at = agui_write_leading_digits(at, (uint32_t)(upper / AGUI_EIGHT_DIGITS));
        at = agui_write_digits(at, agui_spread_digits(upper % AGUI_EIGHT_DIGITS), 8);
    } else if (upper) {
        at = agui_write_leading_digits(at, (uint32_t)upper);
    }
    out->at = upper ? agui_write_digits(at, agui_spread_digits(size % AGUI_EIGHT_DIGITS), 8)
                    : agui_write_leading_digits(at, (uint32_t)size);
    return 0;
}

/* Writes a price, a score or the like as `repr` does, or gives 0 for a float of another sort.
 * No two decimals of up to 15 digits are the same double, so one that reads back is the shortest. */
static inline int agui_put_short_float(agui_output *out, double value) {
    double size = fabs(value);
    if (FLT_EVAL_METHOD != 0 || !(size >= 1e-4 && size < 1e9)) return 0;
    uint64_t millionths = (uint64_t)(size * 1e6 + 0.5);
    if ((double)millionths / 1e6 != size) return 0;
    if (value < 0 && agui_put_byte(out, '-') < 0) return -1;
    if (agui_put_json_integer(out, (int64_t)(millionths / 1000000)) < 0) return -1;
    if (agui_put_byte(out, '.') < 0 || agui_reserve(out, 8) < 0) return -1;
    uint8_t *end = agui_write_digits(out->at, agui_spread_digits(millionths % 1000000), 6);
    while (end[-1] == '0' && end[-2] != '.') end--;
    out->at = end;
    return 1;
}

#endif
