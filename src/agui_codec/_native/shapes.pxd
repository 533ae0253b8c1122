cimport cython
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE

from agui_codec._native.kernels cimport Span

cdef enum:
    MAX_LITERAL_SIZE = 224


cdef class Shape:
    cdef dict template
    cdef Py_ssize_t number

    cdef object read(self, Span payload, Py_ssize_t* number)


@cython.final
cdef class RecentShapes:
    # The latest to be learned comes first.
    cdef list shapes
    cdef Py_ssize_t learned

    cdef int remember(self, Shape shape) except -1


cdef inline object read_by_shape(RecentShapes recent, Span payload, Py_ssize_t* number):
    cdef Py_ssize_t i
    for i in range(PyList_GET_SIZE(recent.shapes)):
        event = (<Shape>PyList_GET_ITEM(recent.shapes, i)).read(payload, number)
        if event is not None:
            return event
    return None
