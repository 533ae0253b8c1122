# For the tables that are built once, at import. They are C structs, so that threads can read them
# without contending for reference counts.

from cpython.ref cimport Py_INCREF, PyObject
from libc.stdlib cimport calloc


cdef inline void* allocate_for_good(size_t size) except NULL:
    cdef void* zeros = calloc(1, size)
    if zeros == NULL:
        raise MemoryError
    return zeros


cdef inline PyObject* kept_for_good(value) noexcept:
    Py_INCREF(value)
    return <PyObject*>value
