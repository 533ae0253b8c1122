/* Quick looks at Python values. They run no Python code, and allocate nothing. */
#ifndef AGUI_INSPECTING_H
#define AGUI_INSPECTING_H

#include <Python.h>

/* More than any record of the protocol has. */
#define AGUI_MAX_MEMBERS 16

typedef struct {
    PyObject **end;
    /* Each key, and then its value. */
    PyObject *items[2 * AGUI_MAX_MEMBERS];
} agui_members;

static inline int agui_borrow_members(agui_members *members, PyObject *dict) {
    Py_ssize_t position = 0, size = PyDict_GET_SIZE(dict);
    members->end = members->items + (size > AGUI_MAX_MEMBERS ? 0 : 2 * size);
    for (PyObject **at = members->items; at < members->end; at += 2) {
        PyDict_Next(dict, &position, at, at + 1);
    }
    return size <= AGUI_MAX_MEMBERS;
}

#ifdef Py_GIL_DISABLED
/* Another thread may change the dict, so its members are held until they are released. */
static inline int agui_take_members(agui_members *members, PyObject *dict) {
    int is_small;
    Py_BEGIN_CRITICAL_SECTION(dict);
    is_small = agui_borrow_members(members, dict);
    for (PyObject **at = members->items; at < members->end; at++) Py_INCREF(*at);
    Py_END_CRITICAL_SECTION();
    return is_small;
}

static inline void agui_release_members(agui_members *members) {
    for (PyObject **at = members->items; at < members->end; at++) Py_DECREF(*at);
}
#else
#define agui_take_members agui_borrow_members
#define agui_release_members(members) ((void)(members))
#endif

/* Strings of the legacy API are not compact, and are left to the general path. */
static inline int agui_is_text(PyObject *value) {
    return PyUnicode_CheckExact(value) && PyUnicode_IS_COMPACT(value);
}

static inline int agui_has_surrogate(PyObject *text) {
    int kind = PyUnicode_KIND(text), found = 0;
    if (kind == PyUnicode_1BYTE_KIND) return 0;
    const void *data = PyUnicode_DATA(text);
    for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(text); i++) {
        found |= PyUnicode_READ(kind, data, i) >> 11 == 0xD800 >> 11;
    }
    return found;
}

static inline int agui_is_json_pointer(PyObject *text) {
    int kind = PyUnicode_KIND(text);
    const void *data = PyUnicode_DATA(text);
    Py_ssize_t length = PyUnicode_GET_LENGTH(text);
    for (Py_ssize_t i = 0; i < length; i++) {
        /* A NUL follows the last character. */
        if (PyUnicode_READ(kind, data, i) == '~' && (PyUnicode_READ(kind, data, i + 1) | 1) != '1') {
            return 0;
        }
    }
    return length == 0 || PyUnicode_READ(kind, data, 0) == '/';
}

#endif
