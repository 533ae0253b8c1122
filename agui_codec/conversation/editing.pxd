cimport cython

from agui_codec._base cimport objects

cdef int INPUT_FIELD_LEVELS, MESSAGE_LEVELS, CONTENT_LEVELS, _METADATA_LEVELS


@cython.final
cdef class DeltaBuffer:
    cdef dict item, _fields
    cdef list deltas, _transcript
    cdef object _key

    @cython.locals(text=str, added=str)
    cdef flush(self)
    cdef str _take_text(self)


@cython.locals(buffer=DeltaBuffer)
cdef flush_buffers(dict buffers)


@cython.locals(buffer=DeltaBuffer)
cdef close_buffer(dict buffers, item_id)


@cython.final
cdef class Editor:
    cdef public object on_warning

    cdef copy(self, value, int levels, event, key)
    cdef merge_metadata(self, dict item, event)
    cdef replace_content(self, dict message, event)


cdef _pruned(value, int levels)
