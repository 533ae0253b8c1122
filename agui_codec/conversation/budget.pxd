cimport cython
from libc.stdint cimport int64_t

cdef int64_t BUDGET_OF_A_RUN, CHARACTERS_IN_A_VALUE, EARNED_BY_AN_OPERATION, SHIFTS_IN_A_VALUE


@cython.final
cdef class Budget:
    cdef int64_t _left

    cpdef refill(self)
    cdef int earn(self) except -1
    cdef int pay_to_shift(self, Py_ssize_t item_count) except -1
    cdef int pay_to_visit(self, value, Py_ssize_t levels, bint counts_text) except -1
    cdef int _pay(self, int64_t cost) except -1


cdef int check_room(Py_ssize_t levels) except -1
