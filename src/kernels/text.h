/* Bytes to `str`, with a cache for the short names that recur in every event. */
#ifndef AGUI_TEXT_H
#define AGUI_TEXT_H

#include <Python.h>
#include <stdint.h>
#include <string.h>

#include "short_runs.h"

#define AGUI_NAME_SLOTS 512
#define AGUI_LONGEST_NAME 48

/* A `str` from bytes that are known to be ASCII. */
static inline PyObject *agui_ascii(const uint8_t *at, Py_ssize_t size) {
    if (size == 1) return PyUnicode_FromOrdinal(*at);
    PyObject *text = PyUnicode_New(size, 127);
    if (text) agui_copy(PyUnicode_1BYTE_DATA(text), at, (size_t)size);
    return text;
}

static inline PyObject *agui_utf8(const uint8_t *at, Py_ssize_t size) {
    return PyUnicode_DecodeUTF8((const char *)at, size, NULL);
}

#ifdef Py_GIL_DISABLED
/* The cache below relies on the GIL. */
#define agui_name(at, size, vocabulary) agui_utf8(at, size)
#else

static inline size_t agui_name_slot(const uint8_t *at, Py_ssize_t size) {
    uint64_t first = 0, last = 0;
    if (size >= 8) {
        memcpy(&first, at, 8);
        memcpy(&last, at + size - 8, 8);
    } else {
        for (Py_ssize_t i = 0; i < size; i++) first = first << 8 | at[i];
    }
    uint64_t mixed = (first * 31 + last + (uint64_t)size) * 0x9E3779B97F4A7C15u;
    return (size_t)(mixed >> 40) % AGUI_NAME_SLOTS;
}

/* As agui_utf8, but a recurring ASCII name is one shared object, whose hash is computed once.
 * Where `vocabulary` has the name, it is that interned object. A peer's own names are never
 * interned, since some Pythons keep those for ever. */
static inline PyObject *agui_name(const uint8_t *at, Py_ssize_t size, PyObject *vocabulary) {
    static PyObject *names[AGUI_NAME_SLOTS];
    if (size > AGUI_LONGEST_NAME) return agui_utf8(at, size);
    PyObject **slot = &names[agui_name_slot(at, size)];
    if (*slot && PyUnicode_GET_LENGTH(*slot) == size &&
        agui_same(PyUnicode_1BYTE_DATA(*slot), at, (size_t)size)) {
        return Py_NewRef(*slot);
    }
    PyObject *name = agui_utf8(at, size);
    if (!name || !PyUnicode_IS_ASCII(name)) return name;
    PyObject *known = PyDict_GetItem(vocabulary, name);
    if (known) Py_SETREF(name, Py_NewRef(known));
    Py_XSETREF(*slot, Py_NewRef(name));
    return name;
}
#endif

#endif
