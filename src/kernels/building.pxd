# The C kernels that build values, as Cython sees them.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from kernels.reading cimport Cursor


cdef extern from "value_stack.h":
    ctypedef struct Stack "agui_stack":
        PyObject** start
        PyObject** top

    void stack_open "agui_stack_open"(Stack* stack)
    void stack_close "agui_stack_close"(Stack* stack)
    void count_container "agui_count_container"()
    void drop "agui_drop"(Stack* stack, Py_ssize_t count)
    object pop "agui_pop"(Stack* stack)
    bint push "agui_push"(Stack* stack, PyObject* new_reference)
    bint push_shared "agui_push_shared"(Stack* stack, PyObject* value)
    bint close_list "agui_close_list"(Stack* stack, Py_ssize_t count)
    bint insert_member "agui_insert_member"(Stack* stack)


cdef extern from "dict_template.h":
    ctypedef struct Template "agui_template":
        PyObject* dict

    void make_template "agui_make_template"(Template* made, PyObject** keys, int count)
    void clear_template "agui_clear_template"(Template* made)
    PyObject* fill_template "agui_fill_template"(Template* made, PyObject** values, int count)


cdef extern from "text.h":
    PyObject* new_ascii_text "agui_ascii"(Cursor at, Py_ssize_t size)
    PyObject* new_text "agui_utf8"(Cursor at, Py_ssize_t size)
    PyObject* new_scanned_text "agui_decode_utf8"(Cursor at, Py_ssize_t size)
    PyObject* recent_text "agui_recent_text"(
        PyObject** slots, size_t mask, Cursor at, Py_ssize_t size
    )


cdef extern from "numbers.h":
    int64_t integer_value "agui_integer_value"(Cursor at, Cursor end)
    PyObject* new_float "agui_float"(Cursor at, Cursor end)
    PyObject* new_big_integer "agui_big_integer"(Cursor at, Cursor end)


cdef extern from "Python.h":
    PyObject* Py_None
    PyObject* Py_True
    PyObject* Py_False
    PyObject* new_dict "PyDict_New"()
    PyObject* new_integer "PyLong_FromLongLong"(long long value)
    PyObject* new_double "PyFloat_FromDouble"(double value)
    int set_item "PyDict_SetItem"(PyObject* members, PyObject* key, PyObject* value)
