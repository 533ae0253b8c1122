/* Builds JSON values for the readers of both wires, on a stack.
 *
 * A reader pushes keys and values as it meets them, and closes a container to replace its contents
 * with it. Whatever stops a reader, bad input or no memory, it only has to return.
 */
#ifndef AGUI_BUILDER_H
#define AGUI_BUILDER_H

#include "dict_cache.h"

/* Before Python 3.12 the cycle collector runs inside any allocation, and its finalizers may end
 * another stream and so empty the caches that a reader is using. It is therefore paused while a
 * builder is open. Later versions wait for the next bytecode. No bytecode runs while a builder is
 * open, so no other thread sees the pause. */
#define AGUI_COLLECTS_IN_ALLOCATIONS (PY_VERSION_HEX < 0x030C0000)

typedef struct {
    agui_string_cache strings;
    agui_dict_cache dicts;
} agui_caches;

typedef struct {
    /* Bytes from here on are readable, which lets a scan look back rather than past the end. */
    const uint8_t *input;
    PyObject **start;
    PyObject **top;
    PyObject **limit;
    agui_caches *caches;
    /* A hash of the sizes of the containers so far. */
    size_t outline;
    int paused_collector;
    /* Whether a CR or an LF has been passed as white space. */
    int saw_line_end;
    PyObject *on_stack[128];
} agui_builder;

static inline void agui_clear_caches(agui_caches *caches) {
    agui_clear_templates(&caches->dicts);
    agui_clear_strings(&caches->strings);
}

static inline void agui_builder_open(agui_builder *builder, agui_caches *caches,
                                     const uint8_t *input) {
    builder->input = input;
    builder->start = builder->top = builder->on_stack;
    builder->limit = builder->on_stack + sizeof builder->on_stack / sizeof(PyObject *);
    builder->caches = caches;
    builder->outline = 0;
    builder->saw_line_end = 0;
    builder->paused_collector = AGUI_COLLECTS_IN_ALLOCATIONS && PyGC_Disable();
}

static inline Py_ssize_t agui_height(const agui_builder *builder) {
    return builder->top - builder->start;
}

static inline void agui_drop_to(agui_builder *builder, Py_ssize_t height) {
    PyObject **top = builder->top, **bottom = builder->start + height;
    builder->top = bottom;
    while (top > bottom) {
        top--;
        Py_DECREF(*top);
    }
}

static inline void agui_builder_close(agui_builder *builder) {
    agui_drop_to(builder, 0);
    if (builder->start != builder->on_stack) PyMem_Free(builder->start);
    if (builder->paused_collector) PyGC_Enable();
}

/* Empties the stack. An error is dropped, since the general path reads the input next, and has
 * the last word. */
static inline void agui_abandon(agui_builder *builder) {
    agui_drop_to(builder, 0);
    PyErr_Clear();
}

/* The value on top if `is_built`, and otherwise None. */
static inline PyObject *agui_builder_result(agui_builder *builder, int is_built) {
    if (is_built) return *--builder->top;
    agui_abandon(builder);
    return Py_NewRef(Py_None);
}

static AGUI_NEVER_INLINE int agui_builder_grow(agui_builder *builder) {
    size_t used = (size_t)agui_height(builder);
    int was_on_stack = builder->start == builder->on_stack;
    /* PyMem_Realloc refuses sizes over PY_SSIZE_T_MAX, so doubling cannot overflow. */
    PyObject **start = (PyObject **)PyMem_Realloc(was_on_stack ? NULL : builder->start,
                                                  2 * used * sizeof *start);
    if (!start) return 0;
    if (was_on_stack) memcpy(start, builder->on_stack, sizeof builder->on_stack);
    builder->start = start;
    builder->top = start + used;
    builder->limit = start + 2 * used;
    return 1;
}

/* Takes over a new reference, or NULL. This and the functions below say whether all went well. */
static AGUI_INLINE int agui_push(agui_builder *builder, PyObject *value) {
    if (!value || (builder->top == builder->limit && !agui_builder_grow(builder))) {
        Py_XDECREF(value);
        return 0;
    }
    *builder->top++ = value;
    return 1;
}

static inline int agui_push_shared(agui_builder *builder, PyObject *value) {
    return agui_push(builder, Py_NewRef(value));
}

static AGUI_INLINE int agui_push_text(agui_builder *builder, const uint8_t *at,
                                      const uint8_t *end) {
    return agui_push(builder, agui_cached_text(&builder->caches->strings, at, (size_t)(end - at)));
}

static inline int agui_push_integer(agui_builder *builder, int64_t value) {
    return agui_push(builder, PyLong_FromLongLong(value));
}

static inline int agui_push_float(agui_builder *builder, double value) {
    return agui_push(builder, PyFloat_FromDouble(value));
}

static inline PyObject *agui_copy_of(PyObject *container) {
    if (PyDict_CheckExact(container)) return PyDict_Copy(container);
    return PyList_GetSlice(container, 0, PY_SSIZE_T_MAX);
}

/* Replaces a dict's value under `key`, or without a key a list's item. That cannot fail. */
static inline void agui_put_into(PyObject *container, PyObject *key, int index, PyObject *value) {
    if (key) {
        PyDict_SetItem(container, key, value);
    } else {
        PyList_SetItem(container, index, Py_NewRef(value));
    }
}

static inline void agui_count_container(agui_builder *builder, size_t size_and_kind) {
    builder->outline = builder->outline * 7 + size_and_kind;
}

/* Of the whole stack. An event that recurs gets a shape, and so needs no template. */
static inline PyObject *agui_event_dict(agui_builder *builder) {
    agui_count_container(builder, (size_t)agui_height(builder));
    return agui_dict_by_insertion(builder->start, agui_height(builder) / 2);
}

/* `height` is the stack's height when the container began. */
static inline int agui_close_dict(agui_builder *builder, Py_ssize_t height) {
    Py_ssize_t size = (agui_height(builder) - height) / 2;
    agui_count_container(builder, 2 * (size_t)size + 2);
    PyObject *dict = agui_dict(&builder->caches->dicts, builder->start + height, size);
    agui_drop_to(builder, height);
    return agui_push(builder, dict);
}

static inline int agui_close_list(agui_builder *builder, Py_ssize_t height) {
    Py_ssize_t size = agui_height(builder) - height;
    PyObject *list = PyList_New(size);
    if (!list) return 0;
    agui_count_container(builder, 2 * (size_t)size + 1);
    builder->top -= size;
    for (Py_ssize_t i = 0; i < size; i++) PyList_SET_ITEM(list, i, builder->top[i]);
    return agui_push(builder, list);
}

#endif
