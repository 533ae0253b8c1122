cimport cython

from agui_codec.conversation cimport editing
from agui_codec.conversation.calls cimport CallReducer
from agui_codec.conversation.editing cimport DeltaBuffer, Editor
from agui_codec.conversation.history cimport Entry, History
from agui_codec.conversation.patch cimport Patcher
cimport agui_codec.schema.event_kinds as kinds
from agui_codec.schema.event_kinds cimport EventView

cdef dict _KINDS
cdef Py_ssize_t _KEYS_OF_A_BARE_DELTA


@cython.final
cdef class Reducer:
    cdef public object state
    cdef readonly History history
    cdef readonly Editor editor
    cdef readonly Patcher patcher
    cdef readonly CallReducer calls
    cdef DeltaBuffer _continued
    cdef dict _text_buffers, _reasoning_buffers, _transcript, _own_ids

    @cython.locals(kind=int)
    cpdef int apply(self, event) except -2
    cdef int apply_as(self, event, int kind) except -1

    @cython.locals(buffer=DeltaBuffer, members=dict)
    cdef bint append_delta(self, EventView view, event, bint is_continuation) except -1
    cpdef add(self, dict message)
    cpdef end_run(self, bint was_stopped)
    cpdef transcribe_into(self, dict transcript)
    cpdef flush(self)
    cpdef checkpoint(self)

    @cython.locals(entry=Entry)
    cpdef list messages(self)

    @cython.locals(entry=Entry)
    cpdef tuple split_at(self, long long checkpoint)
    cdef int _fold_streamed(self, dict event, int item, int phase) except -1

    @cython.locals(buffer=DeltaBuffer, is_call=bint)
    cdef int _continue_item(self, dict event, int item, bint is_end) except -1
    cdef _fold_unstreamed(self, dict event, int kind)
    cdef dict _buffers_of(self, int item)
    cdef _close_buffers(self)

    @cython.locals(entry=Entry)
    cdef _start_message(self, dict event, kind)

    @cython.locals(buffer=DeltaBuffer, buffers=dict)
    cdef DeltaBuffer _open_buffer(self, Entry entry, message_id, kind)
    cdef _fold_run_boundary(self, dict event)
    cdef _replace_activity(self, dict event)
    cdef _patch_activity(self, dict event)
    cdef _patch_state(self, dict event)
    cdef _replace_messages(self, dict event)
