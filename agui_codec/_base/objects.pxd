cimport cython


@cython.locals(members=dict)
cpdef copied(value)
