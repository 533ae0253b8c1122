cimport cython
from libc.stdint cimport uint64_t

from agui_codec.wire.protobuf cimport wire_format

cdef object _STRING, _BOOL, _VALUE, _STRUCT, _ABSENT


@cython.final
cdef class Slot:
    cdef readonly object name
    cdef object tag, key, type
    cdef tuple path, names
    cdef bint repeated, is_raw
    cdef int levels
    cdef Slots slots


@cython.final
cdef class Slots:
    cdef dict by_tag, defaults
    cdef object arm_key, nest


@cython.final
cdef class MessageReader:
    cdef readonly list dropped
    cdef bytes _data
    cdef bint _keep_raw
    cdef Py_ssize_t _items_left

    @cython.locals(envelope=Slots, arm=Slot)
    cpdef read(self)

    @cython.locals(tag=uint64_t, start=Py_ssize_t, slot=Slot, items=list)
    cdef dict _gather(self, Slots slots, Py_ssize_t at, Py_ssize_t end, int levels, dict found)
    cdef _value(self, Slot slot, Py_ssize_t at, Py_ssize_t end, int levels, dict beside)
    cdef int _count(self, Py_ssize_t items) except -1

    @cython.locals(base=Slot)
    cdef _event(self, Slot arm, dict found)

    @cython.locals(arm=Slot, members=dict)
    cdef _object(self, Slots slots, dict found, tuple path)

    @cython.locals(slot=Slot)
    cdef bint _fill(self, dict members, Slots slots, dict found, tuple path) except -1

    @cython.locals(kept=list)
    cdef list _objects(self, Slots slots, list items, tuple path)


cdef _scalar(Slot slot, bits)
cdef Slot _only_arm(Slots oneof, dict arms)


@cython.locals(tag=uint64_t, at=Py_ssize_t, inner=Py_ssize_t)
cdef _unknown_arm_number(bytes data)
