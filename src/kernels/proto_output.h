/* Writes protobuf's varints, doubles, strings and length-delimited fields. */
#ifndef AGUI_PROTO_OUTPUT_H
#define AGUI_PROTO_OUTPUT_H

#include "output.h"
#include "utf8.h"

#define AGUI_LONGEST_VARINT 10

static inline uint8_t *agui_write_varint(uint8_t *at, uint64_t value) {
    for (; value > 0x7F; value >>= 7) *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline int agui_put_varint_field(agui_output *out, uint32_t tag, uint64_t value) {
    if (agui_reserve(out, 2 * AGUI_LONGEST_VARINT) < 0) return -1;
    out->at = agui_write_varint(agui_write_varint(out->at, tag), value);
    return 0;
}

static inline int agui_put_double_field(agui_output *out, uint8_t tag, double value) {
    uint8_t field[9] = {tag};
    uint64_t bits;
    memcpy(&bits, &value, 8);
    for (int i = 0; i < 8; i++) field[1 + i] = (uint8_t)(bits >> 8 * i);
    return agui_put(out, field, sizeof field);
}

/* Starts a field whose length is not known yet, and gives the offset of its body. */
static inline Py_ssize_t agui_open_field(agui_output *out, uint32_t tag) {
    return agui_put_varint_field(out, tag, 0) < 0 ? -1 : out->at - out->start;
}

/* One byte was left for the length. A longer one moves the body up. */
static inline int agui_close_field(agui_output *out, Py_ssize_t body) {
    size_t size = (size_t)(out->at - out->start - body), extra = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7) extra++;
    if (extra) {
        if (agui_reserve(out, extra) < 0) return -1;
        memmove(out->start + body + extra, out->start + body, size);
        out->at += extra;
    }
    agui_write_varint(out->start + body - 1, size);
    return 0;
}

static int agui_put_unicode_field(agui_output *out, uint32_t tag, PyObject *text) {
    int kind = PyUnicode_KIND(text);
    const void *data = PyUnicode_DATA(text);
    Py_ssize_t body = agui_open_field(out, tag);
    if (body < 0) return -1;
    for (Py_ssize_t i = 0, length = PyUnicode_GET_LENGTH(text); i < length; i++) {
        uint32_t code = PyUnicode_READ(kind, data, i);
        if (code >= 0xD800 && code <= 0xDFFF) return 0;
        if (agui_reserve(out, 4) < 0) return -1;
        out->at = agui_write_utf8(out->at, code);
    }
    return agui_close_field(out, body) < 0 ? -1 : 1;
}

/* 1 once written, 0 for a lone surrogate, -1 on error. */
static inline int agui_put_string_field(agui_output *out, uint32_t tag, PyObject *text) {
    if (agui_ready(text) < 0) return -1;
    if (!PyUnicode_IS_ASCII(text)) return agui_put_unicode_field(out, tag, text);
    size_t size = (size_t)PyUnicode_GET_LENGTH(text);
    if (agui_reserve(out, size + 2 * AGUI_LONGEST_VARINT) < 0) return -1;
    uint8_t *at = agui_write_varint(agui_write_varint(out->at, tag), size);
    out->at = at + size;
    agui_copy(at, (const uint8_t *)PyUnicode_DATA(text), size);
    return 1;
}

#endif
