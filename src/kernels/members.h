/* Walks dicts and lists for a writer, which must run no Python code on the way. It must not
 * allocate a Python object either, since that can start a collection, and so run any finalizer.
 *
 * With the GIL nothing can change a container meanwhile, so its members are only borrowed. Without
 * it each is owned, from when it is taken until it is released.
 */
#ifndef AGUI_MEMBERS_H
#define AGUI_MEMBERS_H

#include <Python.h>
#include <string.h>

#include "vector.h"

#ifdef Py_GIL_DISABLED

static inline int agui_take_member(PyObject *dict, Py_ssize_t *position, PyObject **key,
                                   PyObject **value) {
    int found;
    Py_BEGIN_CRITICAL_SECTION(dict);
    found = PyDict_Next(dict, position, key, value);
    if (found) {
        Py_INCREF(*key);
        Py_INCREF(*value);
    }
    Py_END_CRITICAL_SECTION();
    return found;
}

static inline PyObject *agui_take_item(PyObject *list, Py_ssize_t index) {
    PyObject *item = index < PyList_GET_SIZE(list) ? PyList_GetItemRef(list, index) : NULL;
    if (!item) PyErr_Clear();
    return item;
}

#define agui_release(member) Py_DECREF(member)

#else

#define agui_take_member PyDict_Next
#define agui_take_item(list, index) \
    ((index) < PyList_GET_SIZE(list) ? PyList_GET_ITEM(list, index) : NULL)
#define agui_release(member) ((void)0)

#endif

/* Whether a key may be a snake_case one, which only the table of names can settle. */
static inline int agui_may_be_snake_case(PyObject *key) {
    if (!PyUnicode_IS_COMPACT_ASCII(key)) return 0;
    const uint8_t *data = (const uint8_t *)PyUnicode_DATA(key);
    size_t size = (size_t)PyUnicode_GET_LENGTH(key);
#ifdef AGUI_VECTOR
    /* As in agui_copy_if_bare, the load starts in the object's header. */
    if (size - 1 < 16) {
        agui_mask found = agui_mask_of(agui_equal(agui_load(data + size - 16), '_'));
        return (found >> (16 - size) * AGUI_LANE_BITS) != 0;
    }
#endif
    return memchr(data, '_', size) != NULL;
}

static inline int agui_is_type_key(PyObject *key) {
    return PyUnicode_IS_COMPACT_ASCII(key) && PyUnicode_GET_LENGTH(key) == 4 &&
           !memcmp(PyUnicode_DATA(key), "type", 4);
}

#endif
