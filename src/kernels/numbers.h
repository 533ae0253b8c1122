/* The values of JSON numbers that have been scanned. */
#ifndef AGUI_NUMBERS_H
#define AGUI_NUMBERS_H

#include <Python.h>
#include <float.h>
#include <stdint.h>
#include <string.h>

/* At most 18 digits, after an optional minus. */
static inline int64_t agui_integer_value(const uint8_t *at, const uint8_t *end) {
    int is_negative = *at == '-';
    int64_t value = 0;
    at += is_negative;
    /* A timestamp has ten digits or more. */
    if (PY_LITTLE_ENDIAN && end - at >= 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        word &= 0x0F0F0F0F0F0F0F0Fu;
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFu;
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFu;
        value = (int64_t)((word * 10000 + (word >> 32)) & 0xFFFFFFFFu);
        at += 8;
    }
    for (; end - at >= 4; at += 4) {
        value = value * 10000 + (at[0] * 1000 + at[1] * 100 + at[2] * 10 + at[3] - '0' * 1111);
    }
    for (; at < end; at++) value = value * 10 + (*at - '0');
    return is_negative ? -value : value;
}

/* Where the digits and the power of ten are both exact doubles, one operation rounds correctly.
 * That needs arithmetic in doubles, which the x87 does not have. */
static inline int agui_easy_double(const uint8_t *at, const uint8_t *end, double *value) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    int is_negative = *at == '-', in_fraction = 0;
    int64_t digits = 0, exponent = 0;
    for (at += is_negative; at < end && (*at | 0x20) != 'e'; at++) {
        exponent -= in_fraction;
        in_fraction |= *at == '.';
        if (*at != '.') digits = digits * 10 + (*at - '0');
        if (digits > (int64_t)1 << 53) return 0;
    }
    if (end - at > 5) return 0;
    if (at < end) exponent += agui_integer_value(at + 1 + (at[1] == '+'), end);
    if (FLT_EVAL_METHOD != 0 || exponent < -22 || exponent > 22) return 0;
    *value = exponent < 0 ? (double)digits / powers[-exponent] : (double)digits * powers[exponent];
    if (is_negative) *value = -*value;
    return 1;
}

/* The byte at `end` must be readable. It ends the number, or the scan would have taken it. */
static inline PyObject *agui_float(const uint8_t *at, const uint8_t *end) {
    double value;
    char *stop;
    if (!agui_easy_double(at, end, &value)) {
        value = PyOS_string_to_double((const char *)at, &stop, NULL);
        if (value == -1.0 && PyErr_Occurred()) return NULL;
    }
    return PyFloat_FromDouble(value);
}

static inline PyObject *agui_big_integer(const uint8_t *at, const uint8_t *end) {
    PyObject *text = PyUnicode_DecodeASCII((const char *)at, end - at, NULL);
    PyObject *value = text ? PyLong_FromUnicodeObject(text, 10) : NULL;
    Py_XDECREF(text);
    return value;
}

#endif
