cimport cython
from cpython.ref cimport PyObject

from agui_codec.schema.clean cimport Findings
from agui_codec.schema.rules cimport Member
from kernels.reading cimport Cursor, Span

cdef enum:
    MAX_SHAPE_SIZE = 4096
    MAX_SCALARS = 64
    MAX_CONTAINERS = 24


# Where a value goes: under `key`, or at `index` if that is NULL.
cdef struct Place:
    PyObject* key
    short container
    short index


cdef struct Scalar:
    Place place
    # What another value in its place must be. NULL within open JSON.
    Member* member
    short start
    short end


@cython.final
@cython.no_gc
cdef class Shape:
    cdef bytes payload
    cdef Cursor start
    cdef Py_ssize_t size
    # Only payloads with the same label are compared with it: 0 for JSON, or a protobuf arm's tag.
    cdef unsigned int label
    cdef Findings found
    cdef bint has_raw
    cdef int wear
    # Only ever compared.
    cdef void* last_id
    cdef int id_repeats
    # The id, once it may no longer differ.
    cdef Scalar* pinned
    # All but the constants, such as the event's type, in the order of the payload.
    cdef Scalar[MAX_SCALARS] scalars
    cdef int scalar_count
    # Each container, with None for those within it, and its place. The event is the first.
    cdef PyObject* templates[MAX_CONTAINERS]
    cdef Place[MAX_CONTAINERS] containers
    cdef int container_count

    cdef bint add_scalar(self, Place place, Member* member, Cursor start, Cursor end) noexcept
    cdef bint add_container(self, template, Place* place) noexcept


cdef Shape new_shape(Span payload, unsigned int label, Findings* found)
