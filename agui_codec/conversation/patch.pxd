cimport cython
from libc.stdint cimport int64_t

from agui_codec._base cimport objects

cdef int64_t _BUDGET_OF_A_RUN, _EARNED_BY_AN_OPERATION, _CHARACTERS_IN_A_VALUE, _SHIFTS_IN_A_VALUE
cdef object _DELETE
cdef Py_ssize_t _MAX_KNOWN_PATHS, _LONGEST_KNOWN_PATH


@cython.final
cdef class Patcher:
    cdef int64_t _budget
    cdef dict _holder, _known_paths
    cdef list _undo_steps

    cpdef refill_budget(self)

    @cython.locals(index=Py_ssize_t)
    cpdef apply(self, document, operations, Py_ssize_t levels, bint stays_object)

    @cython.locals(path=list)
    cdef _apply_one(self, operation, Py_ssize_t index, Py_ssize_t levels)

    @cython.locals(source=list)
    cdef _carry_out(self, operation, list path, Py_ssize_t levels)
    cdef list _keys(self, pointer)
    cdef _undo(self)

    @cython.locals(place=Py_ssize_t, value=object)
    cdef _get(self, list path, Py_ssize_t length)

    @cython.locals(index=Py_ssize_t)
    cdef _add(self, list path, value)
    cdef _remove(self, list path)
    cdef _move(self, list source, list path, Py_ssize_t levels)
    cdef int _pay_to_visit(self, value, Py_ssize_t levels, bint counts_text) except -1
    cdef int _pay(self, int64_t cost) except -1


cdef _copy(value, Py_ssize_t levels)
cdef list _keys(pointer)
cdef _existing(container, key)
cdef Py_ssize_t _index(str key, Py_ssize_t limit) except -1
