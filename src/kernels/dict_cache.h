/* Makes dicts, and makes those whose keys recur by copying an earlier one.
 *
 * The objects in a stream's events repeat their keys and most of their values.
 * Copying a template and setting the few values that differ is much cheaper than inserting each.
 * Keys and values are compared by identity, which the string cache gives to equal strings.
 */
#ifndef AGUI_DICT_CACHE_H
#define AGUI_DICT_CACHE_H

#include "string_cache.h"

#define AGUI_TEMPLATE_BITS 6
#define AGUI_TEMPLATE_MEMBERS 24
/* Keys that are seen less often than this do not repay a template. */
#define AGUI_MISSES_TO_LEARN 3
/* A template is then learned again, since the values that recur change from message to message. */
#define AGUI_TEMPLATE_USES 64

typedef struct {
    PyObject *dict;
    int size;
    int uses_left;
    /* The keys that last missed here, and how often in a row. */
    uint64_t missed_signature;
    int misses;
    /* Borrowed from `dict`: each key, and then its value. */
    PyObject *members[2 * AGUI_TEMPLATE_MEMBERS];
} agui_template;

typedef struct {
    agui_template templates[1 << AGUI_TEMPLATE_BITS];
    /* A bit for each template that has been touched. */
    uint64_t used;
} agui_dict_cache;

static inline PyObject *agui_dict_by_insertion(PyObject **members, Py_ssize_t size) {
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < 2 * size; i += 2) {
        if (PyDict_SetItem(dict, members[i], members[i + 1]) < 0) Py_CLEAR(dict);
    }
    return dict;
}

/* `changed` has a bit for each value that is not the template's. */
static inline PyObject *agui_dict_by_copy(PyObject *original, PyObject **members, uint64_t changed) {
    Py_INCREF(original);
    PyObject *dict = PyDict_Copy(original);
    Py_DECREF(original);
    for (; dict && changed; changed &= changed - 1) {
        PyObject **member = members + 2 * agui_lowest_bit(changed);
        if (PyDict_SetItem(dict, member[0], member[1]) < 0) Py_CLEAR(dict);
    }
    return dict;
}

/* Only small and immutable values may be shared by all the copies, and kept. */
static inline int agui_may_recur(PyObject *value) {
    if (PyUnicode_CheckExact(value)) return PyUnicode_GET_LENGTH(value) <= AGUI_LONGEST_CACHED;
    return PyBool_Check(value) || PyLong_CheckExact(value);
}

static int agui_learn_template(agui_template *known, PyObject **members, int size) {
    PyObject *kept[2 * AGUI_TEMPLATE_MEMBERS];
    for (int i = 0; i < 2 * size; i += 2) {
        if (!agui_may_recur(members[i])) return 0;
        kept[i] = members[i];
        kept[i + 1] = agui_may_recur(members[i + 1]) ? members[i + 1] : Py_None;
    }
    PyObject *dict = agui_dict_by_insertion(kept, size);
    if (!dict) return -1;
    if (PyDict_GET_SIZE(dict) < size) {
        Py_DECREF(dict); /* A key was given twice. */
        return 0;
    }
    memcpy(known->members, kept, 2 * (size_t)size * sizeof *kept);
    known->size = size;
    known->uses_left = AGUI_TEMPLATE_USES;
    Py_XSETREF(known->dict, dict);
    return 0;
}

static AGUI_NEVER_INLINE PyObject *agui_dict_after_miss(agui_dict_cache *cache, size_t index,
                                                        uint64_t signature, PyObject **members,
                                                        int size) {
    agui_template *known = &cache->templates[index];
    known->misses = known->missed_signature == signature ? known->misses + 1 : 1;
    known->missed_signature = signature;
    if (known->misses == AGUI_MISSES_TO_LEARN && agui_learn_template(known, members, size) < 0) {
        return NULL;
    }
    known->misses %= AGUI_MISSES_TO_LEARN;
    cache->used |= (uint64_t)1 << index;
    return agui_dict_by_insertion(members, size);
}

/* `members` has `size` keys, each followed by its value. Of equal keys, the last value counts. */
static inline PyObject *agui_dict(agui_dict_cache *cache, PyObject **members, Py_ssize_t size) {
    if (size < 2 || size > AGUI_TEMPLATE_MEMBERS) return agui_dict_by_insertion(members, size);
    uint64_t signature = 0, changed = 0;
    for (int i = 0; i < size; i++) signature = signature * 31 + (uintptr_t)members[2 * i];
    size_t index = (size_t)(signature * 0x9E3779B97F4A7C15u >> (64 - AGUI_TEMPLATE_BITS));
    agui_template *known = &cache->templates[index];
    int fits = known->size == size && known->uses_left;
    for (int i = 0; fits && i < size; i++) {
        fits = known->members[2 * i] == members[2 * i];
        changed |= (uint64_t)(known->members[2 * i + 1] != members[2 * i + 1]) << i;
    }
    if (!fits) return agui_dict_after_miss(cache, index, signature, members, (int)size);
    known->uses_left--;
    known->missed_signature = signature;
    known->misses = AGUI_MISSES_TO_LEARN - 1;
    return agui_dict_by_copy(known->dict, members, changed);
}

static inline void agui_clear_templates(agui_dict_cache *cache) {
    for (; cache->used; cache->used &= cache->used - 1) {
        agui_template *known = &cache->templates[agui_lowest_bit(cache->used)];
        known->size = known->misses = 0;
        Py_CLEAR(known->dict);
    }
}

#endif
