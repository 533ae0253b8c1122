"""The shape of a clean event: its payload, the scalars in it, and its containers, to be copied.

Each wire has its own way of filling one.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF, Py_XDECREF

from agui_codec.schema.rules cimport METADATA, RAW_EVENT, TYPE
from kernels.building cimport Py_None, Py_True


@cython.final
@cython.no_gc
cdef class Shape:
    def __dealloc__(self):
        cdef int i
        for i in range(self.container_count):
            Py_XDECREF(self.templates[i])

    cdef bint add_scalar(self, Place place, Member* member, Cursor start, Cursor end) noexcept:
        """False if there is no room."""
        if self.scalar_count == MAX_SCALARS:
            return False
        if member == NULL or not member.is_constant:
            self.scalars[self.scalar_count] = Scalar(
                place, member, start - self.start, end - self.start
            )
            self.scalar_count += 1
        return True

    cdef bint add_container(self, template, Place* place) noexcept:
        """Turns the container's own place into the first place within it."""
        cdef short number = self.container_count
        if number == MAX_CONTAINERS:
            return False
        Py_INCREF(template)
        self.templates[number], self.containers[number] = <PyObject*>template, place[0]
        self.container_count += 1
        place[0] = Place(NULL, number, 0)
        return True


cdef Shape new_shape(Span payload, unsigned int label, Findings* found):
    cdef Shape shape = Shape.__new__(Shape)
    cdef int role
    shape.payload = PyBytes_FromStringAndSize(<const char*>payload.start, payload.size)
    shape.start, shape.size, shape.label = <Cursor>shape.payload, payload.size, label
    shape.found = found[0]
    # Only their presence is asked for, and the templates do not keep a container alive.
    for role in (METADATA, RAW_EVENT):
        if found.values[role] != Py_None:
            shape.found.values[role] = Py_True
    shape.has_raw = found.values[RAW_EVENT] != Py_None or <object>found.values[TYPE] == "RAW"
    return shape
