cimport cython

from agui_codec._base cimport objects

cdef int INPUT_FIELD_LEVELS, MESSAGE_LEVELS, CONTENT_LEVELS, _METADATA_LEVELS


cdef class Listener:
    cdef int on_change(self, change, dict message, dict call) except -1
    cdef int on_text(self, dict message, dict call, str added, str whole) except -1


@cython.final
cdef class DeltaBuffer:
    cdef dict item, _message, _call, _fields
    cdef list deltas, transcript
    cdef Editor _editor
    cdef object _key

    cdef int add(self, delta) except -1
    cdef int flush(self) except -1

    @cython.locals(text=str)
    cdef int _append(self, str added) except -1
    cdef str _take_text(self)


@cython.locals(buffer=DeltaBuffer)
cdef flush_buffers(dict buffers)


@cython.locals(buffer=DeltaBuffer)
cdef close_buffer(dict buffers, item_id)


@cython.final
cdef class Editor:
    cdef public object on_warning
    cdef object redact
    cdef Listener listener

    cdef int notify(self, change, message, call) except -1
    cdef copy(self, value, int levels, event, key)
    cdef merge_metadata(self, dict item, event)
    cdef replace_content(self, dict message, dict event)


cdef _pruned(value, int levels)
