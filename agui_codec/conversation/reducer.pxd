cimport cython

from agui_codec.conversation cimport editing
from agui_codec.conversation.calls cimport CallReducer
from agui_codec.conversation.editing cimport DeltaBuffer, Editor, TextReplay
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
    cdef dict _text_buffers, _reasoning_buffers, _transcript, _streamed

    @cython.locals(kind=int)
    cpdef int apply(self, event) except -2
    cdef int apply_as(self, event, int kind) except -1
    cpdef transcribe_into(self, dict transcript)

    @cython.locals(buffer=DeltaBuffer, members=dict)
    cdef bint append_delta(self, EventView view, event, bint is_continuation) except -1
    cpdef add(self, dict message)
    cpdef end_run(self, bint was_stopped)

    @cython.locals(entry=Entry)
    cpdef bint rewind(self, message_id) except -1
    cpdef flush(self)
    cpdef checkpoint(self)

    @cython.locals(entry=Entry)
    cpdef list messages(self)

    @cython.locals(entry=Entry)
    cpdef dict message(self, message_id)

    @cython.locals(entry=Entry)
    cpdef tuple split_at(self, long long checkpoint)
    cdef int _fold_streamed(self, dict event, int item, int phase) except -1

    @cython.locals(buffer=DeltaBuffer, entry=Entry, is_call=bint, is_reasoning=bint)
    cdef int _continue_item(self, dict event, int item, bint is_end) except -1
    cdef _fold_unstreamed(self, dict event, int kind)
    cdef dict _buffers_of(self, int item)
    cdef _close_buffers(self)

    @cython.locals(buffer=DeltaBuffer, entry=Entry, message=dict)
    cdef _start_message(self, dict event, bint is_reasoning)

    @cython.locals(other=Entry)
    cdef _claim_id(self, dict event, bint is_reasoning)

    @cython.locals(buffers=dict, buffer=DeltaBuffer)
    cdef DeltaBuffer _open_buffer(self, Entry entry, dict event, bint is_reasoning, bint is_start)
    cdef list _transcript_of(self, dict message)

    @cython.locals(replay=TextReplay)
    cdef TextReplay _replay_of(self, dict message, bint is_start)

    @cython.locals(replay=TextReplay, buffer=DeltaBuffer)
    cdef _end_replays(self, bint was_stopped)

    @cython.locals(entry=Entry)
    cdef Entry _streamed_entry(self, message_id, bint is_reasoning)

    @cython.locals(entry=Entry)
    cdef Entry _renamed_reasoning(self, message_id)
    cdef _fold_run_boundary(self, dict event)
    cdef _add_unknown_messages(self, dict event)
    cdef _replace_messages(self, dict event)

    @cython.locals(entry=Entry)
    cdef _replace_activity(self, dict event)
    cdef _patch_activity(self, dict event)
    cdef _patch_state(self, dict event)

    @cython.locals(entry=Entry)
    cdef _store_encrypted_value(self, dict event)


cdef dict _blank_activity(message_id)
