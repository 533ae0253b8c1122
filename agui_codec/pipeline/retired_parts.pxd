cimport cython


cdef list _upgrade_parts(parts, tuple path, warn)


@cython.locals(modern=dict)
cdef _modern(part, tuple path, warn)
cdef list _identities(part)
cdef _text(value)
