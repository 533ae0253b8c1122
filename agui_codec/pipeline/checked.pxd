# C types for agui_codec/pipeline/checked.py.

cimport cython

from agui_codec.framing.decoder cimport Decoder


@cython.final
cdef class Checker:
    cdef Decoder _decoder
    cdef object _pipeline
    cdef object _ready
    cdef list _cleared
    cdef Py_ssize_t _last_cleared
    cdef Py_ssize_t _passed
    cdef Py_ssize_t _reported

    @cython.locals(shape=Py_ssize_t)
    cpdef object take(self)
    cpdef finish(self)
    cdef _feed(self, event, Py_ssize_t shape)
    cdef _report_passed(self)
