# The C kernels that build values, as Cython sees them.
#
# A Cython function that reads a value pushes it, and gives True or the position after it. It gives
# False or NULL, with the stack in any state, to leave the whole input to the general path.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from agui_codec.schema.names cimport NameTable
from kernels.reading cimport Cursor


cdef extern from "builder.h":
    ctypedef struct StringCache "agui_string_cache":
        NameTable* names

    ctypedef struct Caches "agui_caches":
        StringCache strings

    ctypedef struct Builder "agui_builder":
        Cursor input
        PyObject** start
        PyObject** top
        size_t outline
        bint saw_line_end

    void clear_caches "agui_clear_caches"(Caches* caches)
    void builder_open "agui_builder_open"(Builder* builder, Caches* caches, Cursor input)
    void builder_close "agui_builder_close"(Builder* builder)
    void abandon "agui_abandon"(Builder* builder)
    object builder_result "agui_builder_result"(Builder* builder, bint is_built)
    Py_ssize_t height_of "agui_height"(Builder* builder)
    void drop_to "agui_drop_to"(Builder* builder, Py_ssize_t height)
    bint push "agui_push"(Builder* builder, PyObject* new_reference)
    bint push_shared "agui_push_shared"(Builder* builder, PyObject* value)
    bint push_text "agui_push_text"(Builder* builder, Cursor at, Cursor end)
    bint push_integer "agui_push_integer"(Builder* builder, int64_t value)
    bint push_float "agui_push_float"(Builder* builder, double value)
    PyObject* new_copy "agui_copy_of"(PyObject* container)
    void put_into "agui_put_into"(PyObject* container, PyObject* key, int index, PyObject* value)
    PyObject* new_event_dict "agui_event_dict"(Builder* builder)
    bint close_dict "agui_close_dict"(Builder* builder, Py_ssize_t height)
    bint close_list "agui_close_list"(Builder* builder, Py_ssize_t height)


cdef extern from "text.h":
    PyObject* new_ascii_text "agui_ascii"(Cursor at, Py_ssize_t size)
    PyObject* new_text "agui_utf8"(Cursor at, Py_ssize_t size)
    PyObject* new_scanned_text "agui_decode_utf8"(Cursor at, Py_ssize_t size)


cdef extern from "numbers.h":
    int64_t integer_value "agui_integer_value"(Cursor at, Cursor end)
    PyObject* new_float "agui_float"(Cursor at, Cursor end)
    PyObject* new_big_integer "agui_big_integer"(Cursor at, Cursor end)


cdef extern from "Python.h":
    PyObject* Py_None
    PyObject* Py_True
    PyObject* Py_False
