cimport cython
from libc.stdint cimport uint64_t

from agui_codec.codec.protobuf cimport open_json, wire_fields
from agui_codec.codec.protobuf.slots cimport Slot, Slots

cdef object _STRING, _BOOL, _VALUE, _STRUCT, _ABSENT, _UNKNOWN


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
    cdef _fill(self, dict members, Slots slots, dict found, tuple path)

    @cython.locals(kept=list)
    cdef list _list(self, Slot slot, list items, tuple path)


cdef _scalar(Slot slot, bits)
cdef Slot _only_arm(Slots oneof, dict arms)


@cython.locals(tag=uint64_t, at=Py_ssize_t, inner=Py_ssize_t)
cdef _unknown_arm_number(bytes data)
