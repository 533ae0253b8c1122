/* A growable run of bytes. All zeros is an empty one. */
#ifndef AGUI_BUFFER_H
#define AGUI_BUFFER_H

#include <Python.h>
#include <stdint.h>
#include <string.h>

/* A buffer up to this size is kept for reuse; a larger one is freed once it is emptied. */
#define AGUI_KEPT_CAPACITY 512

typedef struct {
    uint8_t *start;
    Py_ssize_t size;
    Py_ssize_t capacity;
} agui_buffer;

static inline void agui_buffer_free(agui_buffer *buffer) {
    PyMem_Free(buffer->start);
    memset(buffer, 0, sizeof *buffer);
}

static inline void agui_buffer_clear(agui_buffer *buffer) {
    if (buffer->capacity > AGUI_KEPT_CAPACITY) agui_buffer_free(buffer);
    buffer->size = 0;
}

/* Room for `extra` more bytes. Doubling keeps a frame that arrives in tiny chunks linear. */
static inline int agui_buffer_reserve(agui_buffer *buffer, Py_ssize_t extra) {
    if (buffer->start && extra <= buffer->capacity - buffer->size) return 0;
    size_t needed = (size_t)buffer->size + (size_t)extra;
    size_t doubled = buffer->capacity ? 2 * (size_t)buffer->capacity : AGUI_KEPT_CAPACITY / 2;
    size_t capacity = needed > doubled ? needed : doubled;
    /* PyMem_Realloc refuses sizes over PY_SSIZE_T_MAX. */
    uint8_t *start = (uint8_t *)PyMem_Realloc(buffer->start, capacity);
    if (!start) {
        PyErr_NoMemory();
        return -1;
    }
    buffer->start = start;
    buffer->capacity = (Py_ssize_t)capacity;
    return 0;
}

static inline int agui_buffer_append(agui_buffer *buffer, const uint8_t *bytes, Py_ssize_t size) {
    if (agui_buffer_reserve(buffer, size) < 0) return -1;
    memcpy(buffer->start + buffer->size, bytes, (size_t)size);
    buffer->size += size;
    return 0;
}

#endif
