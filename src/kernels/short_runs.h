/* memcpy and memcmp for the short runs that keys, ids and tokens are, where a call costs more
 * than the work. Overlapping words cover any length without reading past it. */
#ifndef AGUI_SHORT_RUNS_H
#define AGUI_SHORT_RUNS_H

#include <stdint.h>
#include <string.h>

#include "vector.h"

static inline void agui_copy(uint8_t *to, const uint8_t *from, size_t size) {
    if (size > 32) {
        memcpy(to, from, size);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

static inline int agui_same(const void *left, const void *right, size_t size) {
    const uint8_t *a = (const uint8_t *)left, *b = (const uint8_t *)right;
#ifdef AGUI_VECTOR
    if (size >= 16) {
        for (size_t i = 0; i + 16 < size; i += 16) {
            if (agui_differing(agui_load(a + i), agui_load(b + i))) return 0;
        }
        return !agui_differing(agui_load(a + size - 16), agui_load(b + size - 16));
    }
#endif
    if (size >= 8) {
        for (size_t i = 0; i + 8 < size; i += 8) {
            if (memcmp(a + i, b + i, 8)) return 0;
        }
        return !memcmp(a + size - 8, b + size - 8, 8);
    }
    if (size >= 4) return !memcmp(a, b, 4) && !memcmp(a + size - 4, b + size - 4, 4);
    return !size || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

/* Whether the bytes from `at` start with `literal`, of which at least 32 bytes are readable. Sizes
 * vary too much to predict, so the usual ones take no branch of their own. */
static inline int agui_starts_with(const uint8_t *at, const uint8_t *end, const void *literal,
                                   size_t size) {
#ifdef AGUI_VECTOR
    const uint8_t *expected = (const uint8_t *)literal;
    if (AGUI_LANE_BITS == 1 && size <= 32 && end - at >= 32) {
        agui_mask differing = agui_differing(agui_load(at), agui_load(expected)) |
                              agui_differing(agui_load(at + 16), agui_load(expected + 16)) << 16;
        return !(differing & (((agui_mask)1 << size) - 1));
    }
    if (size < 16 && end - at >= 16) {
        agui_mask differing = agui_differing(agui_load(at), agui_load(expected));
        return !(differing & (((agui_mask)1 << size * AGUI_LANE_BITS) - 1));
    }
#endif
    return (size_t)(end - at) >= size && agui_same(at, literal, size);
}

/* A quick hash of a run's size and of both its ends, which is where ids and keys differ. */
static inline size_t agui_hash_of(const uint8_t *at, size_t size) {
    uint64_t head = 0, tail = 0;
    if (size >= 8) {
        memcpy(&head, at, 8);
        memcpy(&tail, at + size - 8, 8);
    } else if (size) {
        head = (uint64_t)at[0] << 16 | (uint64_t)at[size / 2] << 8 | at[size - 1];
    }
    uint64_t mixed = head * 5 + tail + size;
    return (size_t)((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15u >> 40);
}

#endif
