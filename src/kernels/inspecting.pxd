# The C kernels that look at Python values, as Cython sees them. None of them can fail.

from cpython.ref cimport PyObject


cdef extern from "inspecting.h":
    ctypedef struct Members "agui_members":
        PyObject** end
        PyObject** items

    bint take_members "agui_take_members"(Members* members, PyObject* exact_dict)
    void release_members "agui_release_members"(Members* members)
    bint is_text "agui_is_text"(PyObject* value)
    bint has_surrogate "agui_has_surrogate"(PyObject* text)
    bint is_json_pointer "agui_is_json_pointer"(PyObject* text)
    long long PyLong_AsLongLongAndOverflow(PyObject* exact_int, int* overflow)
