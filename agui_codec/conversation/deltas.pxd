cimport cython


@cython.final
cdef class Deltas:
    cdef dict item, _holder
    cdef list pieces, _echo
    cdef object _key

    @cython.locals(text=str, added=str)
    cdef join(self)


cdef str _take_text(dict holder, key)


@cython.locals(deltas=Deltas)
cdef join_all(dict by_id)


@cython.locals(deltas=Deltas)
cdef close(dict by_id, item_id)
