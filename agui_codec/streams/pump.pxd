# C types for agui_codec/pump.py.

cimport cython

from agui_codec.pipeline.checked cimport Checker
from agui_codec.framing.decoder cimport Decoder
from agui_codec._base.turn cimport Turn


@cython.final
cdef class Pump:
    cdef Turn _turn
    cdef bint _is_closed
    cdef list _closers
    cdef Decoder _decoder
    cdef Checker _checker
    cdef object _source

    @cython.locals(decoder=Decoder, checker=Checker)
    cdef inline object _pull(self)
    cdef inline _leave(self, bint closes)
