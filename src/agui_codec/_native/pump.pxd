# C types for agui_codec/framing/pump.py.

cimport cython

from agui_codec._native.decoder cimport Decoder


@cython.final
cdef class Pump:
    cdef list _closers
    cdef Decoder _decoder
    cdef object _source

    @cython.locals(decoder=Decoder)
    cdef inline object _pull(self)
