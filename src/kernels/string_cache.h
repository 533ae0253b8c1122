/* The short ASCII strings that a stream repeats, keys and values alike, as shared objects.
 *
 * A hit saves making the string, hashing it as a key, and freeing it. A string has two places, so
 * no choice of strings makes a lookup cost more than a miss.
 */
#ifndef AGUI_STRING_CACHE_H
#define AGUI_STRING_CACHE_H

#include "inlining.h"
#include "names.h"
#include "text.h"

#define AGUI_LONGEST_CACHED 64
#define AGUI_STRING_SET_BITS 9
#define AGUI_STRING_SETS (1 << AGUI_STRING_SET_BITS)

/* Up to 16 bytes, the two ends and the size are the whole string. */
typedef struct {
    uint64_t head;
    uint64_t tail;
    /* One more than the size, so that all zeros is an empty place. */
    uint32_t span;
    uint32_t is_name;
    PyObject *text;
} agui_cached_string;

typedef struct {
    agui_cached_string sets[AGUI_STRING_SETS][2];
    /* The protocol's own names are always these interned objects. A peer's are never interned,
     * since some Pythons keep those for ever. */
    agui_name_table *names;
    /* The sets that hold a peer's text, so that clearing costs no more than filling did. */
    uint8_t is_used[AGUI_STRING_SETS];
    uint16_t used[AGUI_STRING_SETS];
    int used_count;
} agui_string_cache;

static AGUI_INLINE agui_cached_string agui_string_key(const uint8_t *at, size_t size) {
    agui_cached_string key = {0, 0, (uint32_t)size + 1, 0, NULL};
    if (size >= 8) {
        memcpy(&key.head, at, 8);
        memcpy(&key.tail, at + size - 8, 8);
    } else if (size >= 4) {
        uint32_t head, tail;
        memcpy(&head, at, 4);
        memcpy(&tail, at + size - 4, 4);
        key.head = head;
        key.tail = tail;
    } else if (size) {
        key.head = (uint64_t)at[0] << 16 | (uint64_t)at[size / 2] << 8 | at[size - 1];
    }
    return key;
}

static AGUI_INLINE size_t agui_string_set(agui_cached_string key) {
    uint64_t mixed = (key.head * 5 + key.tail + key.span) * 0x9E3779B97F4A7C15u;
    return (size_t)(mixed >> (64 - AGUI_STRING_SET_BITS));
}

/* A cached string is compact ASCII, whose characters follow its header. */
static AGUI_INLINE int agui_holds(const agui_cached_string *place, agui_cached_string key,
                                  const uint8_t *at, size_t size) {
    return place->head == key.head && place->tail == key.tail && place->span == key.span &&
           (size <= 16 || agui_same((PyASCIIObject *)place->text + 1, at, size));
}

static AGUI_NEVER_INLINE PyObject *agui_cache_string(agui_string_cache *cache, const uint8_t *at,
                                                     size_t size) {
    agui_cached_string key = agui_string_key(at, size);
    size_t index = agui_string_set(key);
    agui_cached_string *set = cache->sets[index];
    if (agui_holds(&set[1], key, at, size)) return Py_NewRef(set[1].text);
    agui_known_name *name = agui_find_spelling(cache->names, (const char *)at, size);
    key.is_name = name != NULL;
    key.text = name ? Py_NewRef(name->text) : agui_utf8(at, (Py_ssize_t)size);
    if (!key.text || !PyUnicode_IS_COMPACT_ASCII(key.text)) return key.text;
    if (!name && !cache->is_used[index]) {
        cache->is_used[index] = 1;
        cache->used[cache->used_count++] = (uint16_t)index;
    }
    Py_XDECREF(set[1].text);
    /* A name keeps the first place against a peer's text, which is mostly seen once. */
    int place = set[0].is_name && !name;
    if (!place) set[1] = set[0];
    set[place] = key;
    return Py_NewRef(key.text);
}

/* As agui_utf8. */
static AGUI_INLINE PyObject *agui_cached_text(agui_string_cache *cache, const uint8_t *at,
                                              size_t size) {
    if (size > AGUI_LONGEST_CACHED) return agui_utf8(at, (Py_ssize_t)size);
    agui_cached_string key = agui_string_key(at, size);
    agui_cached_string *first = cache->sets[agui_string_set(key)];
    if (agui_holds(first, key, at, size)) return Py_NewRef(first->text);
    return agui_cache_string(cache, at, size);
}

static inline void agui_clear_string(agui_cached_string *place) {
    if (place->is_name) return;
    place->span = 0;
    Py_CLEAR(place->text);
}

static inline void agui_clear_strings(agui_string_cache *cache) {
    while (cache->used_count) {
        size_t index = cache->used[--cache->used_count];
        cache->is_used[index] = 0;
        agui_clear_string(&cache->sets[index][0]);
        agui_clear_string(&cache->sets[index][1]);
    }
}

#endif
