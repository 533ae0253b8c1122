cimport cython

cimport agui_codec.pipeline.redacted_text as redacted_text
cimport agui_codec.pipeline.secret_finder as secret_finder
from agui_codec.pipeline.secret_finder cimport SecretFinder

cdef int _DEEPEST_VALUE


@cython.final
cdef class _Place:
    cdef bint is_pointer, is_ciphertext, is_integer
    cdef int extent
    cdef tuple choices
    cdef _Place item
    cdef object tag
    cdef dict fields, fields_by_tag


cdef _Place _OPEN_JSON, _CIPHERTEXT, _NAME


@cython.final
cdef class ValueRedactor:
    cdef SecretFinder _finder
    cdef _Place _event
    cdef dict _new_names, _times_used

    cdef in_event(self, event)
    cdef in_open_json(self, value)

    @cython.locals(may_be_secret=bint, is_secret=bint)
    cdef _in_value(self, value, _Place place, int levels)
    cdef _in_other(self, value, _Place place, int levels)

    @cython.locals(changed=list, index=Py_ssize_t)
    cdef _in_list(self, list items, _Place place, int levels)

    @cython.locals(fields=dict, changed=dict, inner=_Place, count=Py_ssize_t)
    cdef _in_object(self, dict members, _Place place, int levels)

    @cython.locals(text=str, first_choice=str)
    cdef _in_key(self, key, dict beside)

    @cython.locals(steps=list, step=str, key=str, joined=str, index=Py_ssize_t)
    cdef _in_pointer(self, str pointer)
    cdef bint _holds_secret(self, str text) except -1


cdef int _one_less(int levels) except -1
