/* Searches over bytes, sixteen at a time where the processor allows.
 *
 * Each search has a portable loop, which also finishes the vector one, so nothing is read
 * beyond `end`. Define AGUI_PORTABLE_SCAN to use the portable loops alone.
 */
#ifndef AGUI_SCAN_H
#define AGUI_SCAN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "vector.h"

/* The first CR or LF, or `end`. Sets `*high` if a byte before it is not ASCII. */
static inline const uint8_t *agui_find_line_end(const uint8_t *at, const uint8_t *end, int *high) {
#ifdef AGUI_VECTOR
    /* Most lines are printable ASCII, whose end one comparison finds. */
    for (size_t blocks = (size_t)(end - at) / 16; blocks; blocks--, at += 16) {
        agui_mask unusual = agui_mask_of(agui_high_or_below(agui_load(at), ' '));
        if (!unusual) continue;
        at += agui_first(unusual);
        if (*at == '\n' || *at == '\r') return at;
        break;
    }
    for (; end - at >= 16; at += 16) {
        agui_vector block = agui_load(at);
        agui_mask stops = agui_mask_of(agui_or(agui_equal(block, '\n'), agui_equal(block, '\r')));
        *high |= agui_before_first(agui_high_mask(block), stops) != 0;
        if (stops) return at + agui_first(stops);
    }
#endif
    for (; at < end && *at != '\n' && *at != '\r'; at++) *high |= *at >> 7;
    return at;
}

/* The size of the two line ends at `at`, if they are of the usual kinds, or 0. */
static inline int agui_blank_line_size(const uint8_t *at, const uint8_t *end) {
    if (end - at >= 2 && memcmp(at, "\n\n", 2) == 0) return 2;
    return end - at >= 4 && memcmp(at, "\r\n\r\n", 4) == 0 ? 4 : 0;
}

#ifdef AGUI_VECTOR
static inline agui_mask agui_string_stops(const uint8_t *at) {
    agui_vector block = agui_load(at);
    /* Flipping one bit puts the quote just above the control characters, and the space above it. */
    agui_vector low = agui_at_most(agui_xor(block, agui_splat(2)), '"' ^ 2);
    return agui_mask_of(agui_or(low, agui_equal(block, '\\')));
}
#endif

/* The first byte that a JSON string cannot hold as it is (a quote, a backslash or a control
 * character), or `end`. The bytes from `start` on are readable, so a last vector may overlap. */
static inline const uint8_t *agui_find_string_stop(const uint8_t *start, const uint8_t *at,
                                                   const uint8_t *end) {
#ifdef AGUI_VECTOR
    agui_mask stops;
    for (; end - at >= 16; at += 16) {
        if ((stops = agui_string_stops(at))) return at + agui_first(stops);
    }
    if (end - start >= 16 && at < end) {
        stops = agui_string_stops(end - 16) >> (16 - (end - at)) * AGUI_LANE_BITS;
        return stops ? at + agui_first(stops) : end;
    }
#endif
    (void)start;
    while (at < end && *at != '"' && *at != '\\' && *at > 0x1F) at++;
    return at;
}

#ifdef AGUI_VECTOR
static inline agui_mask agui_unplain_in(const uint8_t *at) {
    agui_vector block = agui_load(at);
    agui_vector marks = agui_or(agui_equal(block, '"'), agui_equal(block, '\\'));
    return agui_mask_of(agui_or(marks, agui_high_or_below(block, ' ')));
}
#endif

/* As above, but it also stops at a byte that is not ASCII. */
static inline const uint8_t *agui_find_unplain(const uint8_t *start, const uint8_t *at,
                                               const uint8_t *end) {
#ifdef AGUI_VECTOR
    agui_mask stops;
    for (; end - at >= 16; at += 16) {
        if ((stops = agui_unplain_in(at))) return at + agui_first(stops);
    }
    if (end - start >= 16 && at < end) {
        stops = agui_unplain_in(end - 16) >> (16 - (end - at)) * AGUI_LANE_BITS;
        return stops ? at + agui_first(stops) : end;
    }
#endif
    (void)start;
    while (at < end && *at != '"' && *at != '\\' && *at > 0x1F && *at < 0x80) at++;
    return at;
}

/* The first quote within 32 bytes. If there is none, it is some other place up to `end`. */
static inline const uint8_t *agui_find_quote_nearby(const uint8_t *at, const uint8_t *end) {
#ifdef AGUI_VECTOR
    if (AGUI_LANE_BITS == 1 && end - at >= 32) {
        agui_mask first = agui_mask_of(agui_equal(agui_load(at), '"'));
        agui_mask second = agui_mask_of(agui_equal(agui_load(at + 16), '"'));
        return at + agui_first(first | second << 16 | (agui_mask)1 << 32);
    }
#endif
    return agui_find_string_stop(at, at, end - at > 32 ? at + 32 : end);
}

/* The first byte that is not ASCII, or `end`. */
static inline const uint8_t *agui_find_high(const uint8_t *at, const uint8_t *end) {
#ifdef AGUI_VECTOR
    for (; end - at >= 16; at += 16) {
        agui_mask stops = agui_high_mask(agui_load(at));
        if (stops) return at + agui_first(stops);
    }
#endif
    while (at < end && *at < 0x80) at++;
    return at;
}

/* Most strings are shorter than a vector, so this gathers the high bits a word at a time. */
static inline int agui_is_ascii(const uint8_t *at, const uint8_t *end) {
    uint64_t seen = 0, word;
    /* A loop over so few bytes would be mispredicted for every other token. */
    if (end - at < 4) return at == end || (at[0] | at[(end - at) / 2] | end[-1]) < 0x80;
    if (end - at < 8) {
        uint32_t head, tail;
        memcpy(&head, at, 4);
        memcpy(&tail, end - 4, 4);
        return ((head | tail) & 0x80808080u) == 0;
    }
    for (; end - at > 8; at += 8) {
        memcpy(&word, at, 8);
        seen |= word;
    }
    memcpy(&word, end - 8, 8);
    return ((seen | word) & 0x8080808080808080u) == 0;
}

/* Whether valid UTF-8 holds U+0085, U+2028 or U+2029, at which some readers end a line. */
static inline int agui_has_line_separator(const uint8_t *at, const uint8_t *end) {
    if (agui_is_ascii(at, end)) return 0;
    for (at = agui_find_high(at, end); end - at >= 2; at = agui_find_high(at + 1, end)) {
        if (at[0] == 0xC2 && at[1] == 0x85) return 1;
        if (at[0] == 0xE2 && at[1] == 0x80 && end - at > 2 && (at[2] | 1) == 0xA9) return 1;
    }
    return 0;
}

/* The first byte that is not a decimal digit, or `end`. */
static inline const uint8_t *agui_find_non_digit(const uint8_t *at, const uint8_t *end) {
#ifdef AGUI_VECTOR
    for (; end - at >= 16; at += 16) {
        agui_vector shifted = agui_xor(agui_load(at), agui_splat('0'));
        agui_mask stops = agui_mask_of(agui_equal(agui_at_most(shifted, 9), 0));
        if (stops) return at + agui_first(stops);
    }
#endif
    while (at < end && *at >= '0' && *at <= '9') at++;
    return at;
}

#endif
