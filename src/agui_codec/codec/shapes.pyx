"""Reads a run of deltas by what they have in common.

The deltas of one message or tool call repeat the same bytes around one or two changing values.
A shape holds those bytes and a dict of what they mean, so that the next such event costs a
comparison, a copy of the dict and the changing values. Each wire has its own kind of shape.
"""

cimport cython

cdef enum:
    # Enough for a message, its reasoning and parallel tool calls to interleave.
    MAX_SHAPES = 4
    # With more streams than shapes, replacing one that is in use would only thrash.
    QUIET_EVENTS = 32


cdef class Shape:
    cdef object read(self, Span payload, Py_ssize_t* number):
        """The event, or None if the payload has another shape.

        Sets `number` if all that varies is a safe integer timestamp and a delta that is a string
        without surrogates. The pipeline relies on that.
        """
        raise NotImplementedError


@cython.final
cdef class RecentShapes:
    def __cinit__(self):
        self.shapes = []

    cdef bint has_room(self) except -1:
        """Makes room, if a shape has gone quiet."""
        cdef Py_ssize_t i
        if len(self.shapes) < MAX_SHAPES:
            return True
        for i in reversed(range(MAX_SHAPES)):
            if self.clock - (<Shape>self.shapes[i]).last_used > QUIET_EVENTS:
                del self.shapes[i]
                return True
        return False

    cdef int remember(self, Shape shape) except -1:
        if shape is not None:
            self.learned += 1
            shape.number, shape.last_used = self.learned, self.clock
            self.shapes.insert(0, shape)
        return 0
