/* The frame that an encoder is writing. Small ones never leave the stack. */
#ifndef AGUI_OUTPUT_H
#define AGUI_OUTPUT_H

#include <Python.h>
#include <stdint.h>
#include <string.h>

#include "short_runs.h"

typedef struct {
    uint8_t *start;
    uint8_t *at;
    uint8_t *limit;
    uint8_t on_stack[8192];
} agui_output;

static inline void agui_output_open(agui_output *out) {
    out->start = out->at = out->on_stack;
    out->limit = out->on_stack + sizeof out->on_stack;
}

static inline void agui_output_close(agui_output *out) {
    if (out->start != out->on_stack) PyMem_Free(out->start);
}

static int agui_output_grow(agui_output *out, size_t extra) {
    size_t used = (size_t)(out->at - out->start);
    int was_on_stack = out->start == out->on_stack;
    uint8_t *start = NULL;
    if (extra <= PY_SSIZE_T_MAX / 2 && used <= PY_SSIZE_T_MAX / 4) {
        start = (uint8_t *)PyMem_Realloc(was_on_stack ? NULL : out->start, 2 * used + extra);
    }
    if (!start) {
        PyErr_NoMemory();
        return -1;
    }
    if (was_on_stack) memcpy(start, out->on_stack, used);
    out->start = start;
    out->at = start + used;
    out->limit = start + 2 * used + extra;
    return 0;
}

static inline int agui_reserve(agui_output *out, size_t extra) {
    return extra <= (size_t)(out->limit - out->at) ? 0 : agui_output_grow(out, extra);
}

static inline int agui_put(agui_output *out, const void *bytes, size_t size) {
    if (agui_reserve(out, size) < 0) return -1;
    uint8_t *at = out->at;
    out->at = at + size;
    agui_copy(at, (const uint8_t *)bytes, size);
    return 0;
}

static inline int agui_put_byte(agui_output *out, uint8_t byte) { return agui_put(out, &byte, 1); }

/* Before Python 3.12, a string made through the legacy API has no data until it is readied. */
static inline int agui_ready(PyObject *text) {
#if PY_VERSION_HEX < 0x030C0000
    return PyUnicode_READY(text);
#else
    (void)text;
    return 0;
#endif
}

#endif
