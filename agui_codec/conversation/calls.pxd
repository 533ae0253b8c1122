cimport cython

from agui_codec.conversation cimport editing
from agui_codec.conversation.editing cimport DeltaBuffer, Editor
from agui_codec.conversation.history cimport Call, Entry, History, MessageList

cdef str _OPEN, _ENDED, _UNSURE


@cython.final
cdef class _Retelling:
    cdef dict tool_call
    cdef object parent_id, subagent_id, before
    cdef bint is_rival


@cython.final
cdef class CallReducer:
    cdef History _history
    cdef Editor _editor
    cdef readonly dict of_run
    cdef dict buffers, _retellings, _replays, _next_answered, _dropped, _by_subagent
    cdef dict _inherited
    cdef set _reopened, _given, _reused
    cdef bint _is_running

    cdef tuple save_state(self)
    cdef restore_state(self, tuple state)

    @cython.locals(call=Call, tool_call=dict, is_of_run=bint)
    cdef start(self, dict event)

    @cython.locals(call=Call)
    cdef DeltaBuffer open_buffer(self, dict event)

    @cython.locals(call=Call, is_cut=bint)
    cdef end(self, dict event)

    @cython.locals(message=dict, call=Call, namesake=Entry, known=Entry)
    cdef add_result(self, dict event)
    cdef add_own_result(self, dict message)

    @cython.locals(call=Call, replay=_Retelling)
    cdef bint store_encrypted_value(self, call_id, value) except -1

    @cython.locals(call=Call)
    cdef take_snapshot(self, list messages, dict event)
    cdef stop_subagent(self, subagent_id)
    cdef begin_run(self)
    cdef end_run(self, bint was_stopped)
    cdef restore_awaited(self, outcome)

    @cython.locals(call=Call)
    cdef mark_open_calls(self)

    @cython.locals(retelling=_Retelling)
    cdef dict ids_so_far(self)
    cdef bint is_complete(self, Call call) except -1

    @cython.locals(buffer=DeltaBuffer)
    cdef DeltaBuffer _open_buffer(self, Call call)

    @cython.locals(parent=Entry, earlier=Call, entries=MessageList)
    cdef Call _place(self, dict tool_call, parent_id, subagent_id)
    cdef Call _reopen(self, Call call, dict event, bint is_of_run)
    cdef bint _is_left_behind(self, Call call, parent_id) except -1
    cdef _start_over(self, Call call, dict event)

    @cython.locals(earlier=Call, twin=Call)
    cdef Call _settle(self, Call call, _Retelling retelling, dict event)
    cdef _note_inherited(self, call_id)

    @cython.locals(old=Call, calls=list)
    cdef _supersede_again(self, dict before)
    cdef Call _twin_of(self, Call call, Call earlier, _Retelling retelling)

    @cython.locals(retelling=_Retelling, kept=Call, gone=Call)
    cdef Call _correct(self, Call old, Call new, dict event)

    @cython.locals(earlier=Call, call=Call)
    cdef _drop_fragment(self, call_id, _Retelling retelling)

    @cython.locals(call=Call)
    cdef _keep_unfinished(self, call_id, _Retelling retelling)
    cdef _remove(self, Call call)

    @cython.locals(replay=_Retelling, call=Call)
    cdef Call _restore(self, call_id)

    @cython.locals(call=Call)
    cdef Call _call_for_result(self, call_id)

    @cython.locals(replay=_Retelling)
    cdef Call _original_of(self, call_id)

    @cython.locals(original=Call)
    cdef bint _is_replayed(self, dict event, Call call, Entry namesake) except -1

    @cython.locals(original=Call, latest=Entry, replay=_Retelling)
    cdef Call _call_after_replay(self, dict event, Call call)

    @cython.locals(latest=Entry)
    cdef Entry _result_to_update(self, dict event, Call call, Entry namesake)

    @cython.locals(call=Call)
    cdef list _waiting_in_last_turn(self)

    @cython.locals(call=Call, each=Call)
    cdef _note_new_calls(self, list snapshot, dict before)
    cdef _remember_dropped(self, dict before)


@cython.locals(first=Py_ssize_t)
cpdef list last_turn(list messages)
cdef bint _is_unfinished(Call call, name, bint is_of_run) except -1


@cython.locals(other=Call)
cdef bint _is_among(Call call, list tool_calls) except -1


@cython.locals(old=Call)
cdef bint _has_the_place_of(Call call, list old_calls) except -1
cdef bint _has_no_other_result(Call call, Call twin) except -1
cdef _name_of(Call call)
cdef _content_of(Entry result)
cdef _call_id_of(Entry result)
