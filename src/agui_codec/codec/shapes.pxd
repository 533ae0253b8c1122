cimport cython
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport PyObject

from kernels.reading cimport Span

cdef enum:
    MAX_LITERAL_SIZE = 224


cdef class Shape:
    cdef dict template
    cdef Py_ssize_t number
    cdef size_t last_used

    cdef object read(self, Span payload, Py_ssize_t* number)


@cython.final
cdef class RecentShapes:
    # The latest to be learned comes first.
    cdef list shapes
    cdef Py_ssize_t learned
    # Counts the events read.
    cdef size_t clock

    cdef bint has_room(self) except -1
    cdef int remember(self, Shape shape) except -1


cdef inline object read_by_shape(RecentShapes recent, Span payload, Py_ssize_t* number):
    cdef Py_ssize_t i
    cdef PyObject* shape
    recent.clock += 1
    for i in range(PyList_GET_SIZE(recent.shapes)):
        shape = PyList_GET_ITEM(recent.shapes, i)
        event = (<Shape>shape).read(payload, number)
        if event is not None:
            (<Shape>shape).last_used = recent.clock
            return event
    return None
