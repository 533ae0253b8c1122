/* Makes dicts with known keys, by copying a template and storing the values in their slots.
 *
 * That saves hashing, probing and growing. CPython does not publish where a dict keeps its values,
 * so each template finds out from a copy of itself. If the copy is not as expected, or this version
 * of CPython has not been tested, the values are stored through the public API instead.
 */
#ifndef AGUI_DICT_TEMPLATE_H
#define AGUI_DICT_TEMPLATE_H

#include <Python.h>

/* Slots are written only on these versions of Python 3. Add one only when the whole test suite has
 * passed on it, and name it in docs/platforms.md. */
#define AGUI_IS_TESTED(minor) (minor >= 10 && minor <= 15)
#define AGUI_IS_TESTED_WITHOUT_GIL(minor) (minor == 14)

#ifdef Py_GIL_DISABLED
#define AGUI_WRITES_SLOTS (PY_MAJOR_VERSION == 3 && AGUI_IS_TESTED_WITHOUT_GIL(PY_MINOR_VERSION))
#else
#define AGUI_WRITES_SLOTS (PY_MAJOR_VERSION == 3 && AGUI_IS_TESTED(PY_MINOR_VERSION))
#endif

/* An entry is a key and a value. Before Python 3.11, the key's hash came first. */
#define AGUI_ENTRY_WORDS (PY_VERSION_HEX < 0x030B0000 ? 3 : 2)

typedef struct {
    /* Each key is its own value here. It is NULL until the template has been made. */
    PyObject *dict;
    /* This many words lie before the first value. It is 0 if the slots are not known. */
    size_t first_slot;
    /* This is the size in bytes of its table of keys and values. */
    size_t table_size;
} agui_template;

/* Does what agui_fill_template does, without relying on how a dict is laid out. */
static inline PyObject *agui_copy_and_set(const agui_template *made, PyObject **values, int count) {
    PyObject *dict = PyDict_Copy(made->dict), *key;
    Py_ssize_t position = 0;
    for (int i = 0; dict && PyDict_Next(made->dict, &position, &key, NULL); i++) {
        if (PyDict_SetItem(dict, key, values[i]) < 0) Py_CLEAR(dict);
    }
    for (int i = 0; dict && i < count; i++) Py_DECREF(values[i]);
    return dict;
}

#if AGUI_WRITES_SLOTS

static inline PyObject **agui_words_of(PyObject *dict) {
    return (PyObject **)((PyDictObject *)dict)->ma_keys;
}

static inline size_t agui_first_slot(PyObject *dict, PyObject **keys, int count) {
    PyObject **words = agui_words_of(dict);
    size_t first = 1;
    if (((PyDictObject *)dict)->ma_values) return 0;
    /* The search stays inside the table, since the first key is in it. */
    while (words[first - 1] != keys[0]) first++;
    for (int i = 0; i < count; i++) {
        PyObject **slot = words + first + i * AGUI_ENTRY_WORDS;
        if (slot[-1] != keys[i] || slot[0] != keys[i]) return 0;
    }
    return first;
}

static inline void agui_find_slots(agui_template *made, PyObject **keys, int count) {
    PyObject *copy = PyDict_Copy(made->dict);
    PyObject *size = copy ? PyObject_CallMethod(copy, "__sizeof__", NULL) : NULL;
    made->first_slot = size ? agui_first_slot(copy, keys, count) : 0;
    made->table_size = size ? PyLong_AsSize_t(size) - sizeof(PyDictObject) : 0;
    Py_XDECREF(size);
    Py_XDECREF(copy);
}

/* The direct copy below does not suit the tables of other builds. */
#if PY_VERSION_HEX >= 0x030B0000 && !defined(Py_GIL_DISABLED) && !defined(Py_REF_DEBUG)
#define AGUI_COPIES_TABLES 1

/* Copies the table as it lies in memory, without a reference to any entry. That spares the loop
 * that PyDict_Copy makes over them, which costs a tenth of the time to read a delta. */
static inline PyObject *agui_copy_template(const agui_template *made) {
    PyDictObject *dict = (PyDictObject *)PyDict_New();
    if (!dict) return NULL;
    void *table = (PY_VERSION_HEX < 0x030D0000 ? PyObject_Malloc : PyMem_Malloc)(made->table_size);
    if (!table) {
        Py_DECREF(dict);
        return NULL;
    }
    /* Empty dicts share a table, which in Python 3.11 counts them in its first word. */
    if (PY_VERSION_HEX < 0x030C0000) --*(Py_ssize_t *)dict->ma_keys;
    dict->ma_keys = (PyDictKeysObject *)memcpy(table, agui_words_of(made->dict), made->table_size);
    dict->ma_used = PyDict_GET_SIZE(made->dict);
    return (PyObject *)dict;
}
#else
#define AGUI_COPIES_TABLES 0
#define agui_copy_template(made) PyDict_Copy((made)->dict)
#endif

/* Returns a new dict, which takes over the references in `values`, or NULL. */
static inline PyObject *agui_fill_template(const agui_template *made, PyObject **values,
                                           int count) {
    if (!made->first_slot) return agui_copy_and_set(made, values, count);
    PyObject *dict = agui_copy_template(made);
    if (!dict) return NULL;
    PyObject **slots = agui_words_of(dict) + made->first_slot;
    PyObject **keys = agui_words_of(made->dict) + made->first_slot;
    unsigned long flags = 0;
    for (int i = 0; i < count; i++) {
        /* The copy must own one reference to each key, and so far has none or two. */
        if (AGUI_COPIES_TABLES) {
            Py_INCREF(keys[i * AGUI_ENTRY_WORDS]);
        } else {
            Py_DECREF(keys[i * AGUI_ENTRY_WORDS]);
        }
        slots[i * AGUI_ENTRY_WORDS] = values[i];
        flags |= Py_TYPE(values[i])->tp_flags;
    }
    /* Before Python 3.14, the collector ignores a dict until a container is inserted. */
    if (flags & Py_TPFLAGS_HAVE_GC && !PyObject_GC_IsTracked(dict)) PyObject_GC_Track(dict);
    return dict;
}

#else
#define agui_find_slots(made, keys, count) ((void)0)
#define agui_fill_template agui_copy_and_set
#endif

/* Makes a template of one or more distinct strings. It leaves `dict` NULL if memory runs out. */
static inline void agui_make_template(agui_template *made, PyObject **keys, int count) {
    PyObject *dict = PyDict_New();
    for (int i = 0; dict && i < count; i++) {
        if (PyDict_SetItem(dict, keys[i], keys[i]) < 0) Py_CLEAR(dict);
    }
    made->dict = dict;
    made->first_slot = 0;
    if (dict) agui_find_slots(made, keys, count);
    PyErr_Clear();
}

static inline void agui_clear_template(agui_template *made) { Py_CLEAR(made->dict); }

#endif
