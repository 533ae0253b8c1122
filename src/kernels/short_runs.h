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

/* How many bytes are the same before the first that differs. */
static inline size_t agui_count_same(const uint8_t *a, const uint8_t *b, size_t size) {
    size_t i = 0;
#ifdef AGUI_VECTOR
    if (size >= 16) {
        agui_mask differing;
        for (; i < size - 16; i += 16) {
            differing = agui_differing(agui_load(a + i), agui_load(b + i));
            if (differing) return i + agui_first(differing);
        }
        differing = agui_differing(agui_load(a + size - 16), agui_load(b + size - 16));
        return differing ? size - 16 + agui_first(differing) : size;
    }
#endif
    while (i < size && a[i] == b[i]) i++;
    return i;
}

#endif
