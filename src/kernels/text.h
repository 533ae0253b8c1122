/* Bytes to `str`. */
#ifndef AGUI_TEXT_H
#define AGUI_TEXT_H

#include <Python.h>
#include <stdint.h>

#include "inlining.h"
#include "short_runs.h"
#include "utf8.h"

#define AGUI_SHORT_TEXT 64

/* A `str` from bytes that are known to be ASCII. */
static inline PyObject *agui_ascii(const uint8_t *at, Py_ssize_t size) {
    if (size == 1) return PyUnicode_FromOrdinal(*at);
    PyObject *text = PyUnicode_New(size, 127);
    if (text) agui_copy(PyUnicode_1BYTE_DATA(text), at, (size_t)size);
    return text;
}

/* For bytes that are known to be UTF-8, in which surrogates may be encoded too. */
static AGUI_NEVER_INLINE PyObject *agui_decode_utf8(const uint8_t *at, Py_ssize_t size) {
    /* Python's decoder starts over each time it meets a wider character, which is most of the
     * cost of a short text. */
    Py_UCS4 codes[AGUI_SHORT_TEXT], seen = 0;
    Py_ssize_t length = 0;
    if (size > AGUI_SHORT_TEXT) return PyUnicode_DecodeUTF8((const char *)at, size, "surrogatepass");
    for (const uint8_t *end = at + size; at < end; length++) {
        at = agui_read_utf8(at, &codes[length]);
        seen |= codes[length];
    }
    PyObject *text = PyUnicode_New(length, seen > 0xFFFF ? 0x10FFFF : seen);
    if (!text) return NULL;
    int kind = PyUnicode_KIND(text);
    void *data = PyUnicode_DATA(text);
    for (Py_ssize_t i = 0; i < length; i++) PyUnicode_WRITE(kind, data, i, codes[i]);
    return text;
}

/* Raises UnicodeDecodeError unless the bytes are UTF-8. */
static AGUI_NEVER_INLINE PyObject *agui_utf8(const uint8_t *at, Py_ssize_t size) {
    if (agui_is_ascii(at, at + size)) return agui_ascii(at, size);
    if (size <= AGUI_SHORT_TEXT && agui_is_utf8(at, at + size)) return agui_decode_utf8(at, size);
    return PyUnicode_DecodeUTF8((const char *)at, size, NULL);
}

/* As agui_utf8, but a short ASCII string is shared with the last one that had the same slot. */
static AGUI_INLINE PyObject *agui_recent_text(PyObject **slots, size_t mask, const uint8_t *at,
                                              Py_ssize_t size) {
    if (size > AGUI_SHORT_TEXT) return agui_utf8(at, size);
    PyObject **slot = &slots[agui_hash_of(at, (size_t)size) & mask], *text = *slot;
    /* The characters of a compact ASCII string follow its header. */
    if (text && PyUnicode_GET_LENGTH(text) == size &&
        agui_same((PyASCIIObject *)text + 1, at, (size_t)size)) {
        return Py_NewRef(text);
    }
    text = agui_utf8(at, size);
    if (text && PyUnicode_IS_COMPACT_ASCII(text)) Py_XSETREF(*slot, Py_NewRef(text));
    return text;
}

#endif
