cimport cython
from libc.stdint cimport uint64_t

cimport agui_codec.wire.protobuf.wire_format as wire_format
from agui_codec.schema.outline cimport Outline, outline_of


cpdef bytes plain_frame(bytes payload, bint is_sse)
cpdef bint repeats_a_key(bytes payload, event) except -1


@cython.locals(members=dict)
cdef bint _has_repeated_key(pairs, Outline outline) except -1


@cython.locals(
    ranges=list, seen=set, tag=uint64_t, start=Py_ssize_t, at=Py_ssize_t, end=Py_ssize_t
)
cpdef bint is_plain_message(bytes message) except -1
