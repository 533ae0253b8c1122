cimport cython

from agui_codec._base cimport objects
from agui_codec.conversation cimport budget as budgets
from agui_codec.conversation.budget cimport Budget

cdef object _DELETE
cdef Py_ssize_t _MAX_KNOWN_PATHS, _LONGEST_KNOWN_PATH


@cython.final
cdef class Patcher:
    cdef readonly Budget budget
    cdef dict _holder, _known_paths
    cdef list _undo_steps

    @cython.locals(index=Py_ssize_t)
    cpdef apply(self, document, operations, Py_ssize_t levels, bint stays_object)

    @cython.locals(path=list)
    cdef _apply_one(self, operation, Py_ssize_t index, Py_ssize_t levels)

    @cython.locals(source=list)
    cdef _carry_out(self, op, operation, list path, Py_ssize_t levels)
    cdef list _keys(self, pointer)
    cdef _undo(self)

    @cython.locals(place=Py_ssize_t, value=object)
    cdef _get(self, list path, Py_ssize_t length)
    cdef _set(self, parent, key, value)

    @cython.locals(index=Py_ssize_t)
    cdef _add(self, list path, value)
    cdef _remove(self, list path)
    cdef _move(self, list source, list path, Py_ssize_t levels)


cdef _copy(value, Py_ssize_t levels)
cdef list _keys(pointer)
cdef _existing(container, key)
cdef Py_ssize_t _index(str key, Py_ssize_t limit) except -1
