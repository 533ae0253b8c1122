/* A fixed table of the protocol's keys, tags and closed sets of strings. */
#ifndef AGUI_NAMES_H
#define AGUI_NAMES_H

#include "inlining.h"
#include "output.h"
#include "scan.h"

#define AGUI_MAX_NAMES 255
#define AGUI_NAME_BUCKETS 2048
#define AGUI_ADDRESS_BUCKETS 8192

typedef struct {
    PyObject *text;
    /* `"name":`, copied whole because a fixed size is faster. */
    char quoted[32];
    uint8_t size;
    uint8_t index;
    uint8_t is_misspelt;
    uint8_t is_optional;
    uint8_t holds_described;
} agui_known_name;

typedef struct {
    /* One more than an index into `names`; 0 for an empty bucket. */
    uint8_t buckets[AGUI_NAME_BUCKETS];
    /* The index, by the address of the interned object. Of two that collide, one is left out. */
    uint8_t by_address[AGUI_ADDRESS_BUCKETS];
    PyObject *texts[AGUI_MAX_NAMES];
    agui_known_name names[AGUI_MAX_NAMES];
} agui_name_table;

static inline size_t agui_name_bucket(const char *at, size_t size) {
    const uint8_t *bytes = (const uint8_t *)at;
    return (size * 97 + bytes[0] * 41 + bytes[size / 2] * 11 + bytes[size - 1]) % AGUI_NAME_BUCKETS;
}

/* NULL for a spelling that is not in the table. */
static inline agui_known_name *agui_find_spelling(agui_name_table *table, const void *bytes,
                                                  size_t size) {
    const char *at = (const char *)bytes;
    if (size == 0) return NULL;
    size_t bucket = agui_name_bucket(at, size);
    for (; table->buckets[bucket]; bucket = (bucket + 1) % AGUI_NAME_BUCKETS) {
        agui_known_name *name = &table->names[table->buckets[bucket] - 1];
        if (name->size == size && agui_same(name->quoted + 1, at, size)) return name;
    }
    return NULL;
}

/* Finds the name that the JSON string at `at` spells, quotes and all, or returns NULL. */
static inline agui_known_name *agui_find_quoted(agui_name_table *table, const uint8_t *at,
                                                const uint8_t *end) {
    if (end - at < 3 || *at != '"') return NULL;
    size_t size = (size_t)(agui_find_quote_nearby(at + 1, end) - at - 1);
    if (size == 0) return NULL;
    size_t bucket = agui_name_bucket((const char *)at + 1, size);
    for (; table->buckets[bucket]; bucket = (bucket + 1) % AGUI_NAME_BUCKETS) {
        agui_known_name *name = &table->names[table->buckets[bucket] - 1];
        if (agui_starts_with(at, end, name->quoted, (size_t)name->size + 2)) return name;
    }
    return NULL;
}

static inline size_t agui_address_bucket(PyObject *text) {
    return (size_t)((uintptr_t)text >> 4) % AGUI_ADDRESS_BUCKETS;
}

static AGUI_NEVER_INLINE agui_known_name *agui_find_text(agui_name_table *table, PyObject *text) {
    if (!PyUnicode_CheckExact(text) || !PyUnicode_IS_COMPACT_ASCII(text)) return NULL;
    const char *spelling = (const char *)((PyASCIIObject *)text + 1);
    return agui_find_spelling(table, spelling, (size_t)PyUnicode_GET_LENGTH(text));
}

/* NULL for any other object. Literals and decoded events use the interned names themselves. */
static inline agui_known_name *agui_find_name(agui_name_table *table, PyObject *text) {
    agui_known_name *name = &table->names[table->by_address[agui_address_bucket(text)]];
    return name->text == text ? name : agui_find_text(table, text);
}

/* The name's index, or AGUI_MAX_NAMES. */
static inline int agui_name_index(agui_name_table *table, PyObject *text) {
    int index = table->by_address[agui_address_bucket(text)];
    if (table->texts[index] == text) return index;
    agui_known_name *name = agui_find_text(table, text);
    return name ? name->index : AGUI_MAX_NAMES;
}

#endif
