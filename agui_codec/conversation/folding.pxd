cimport cython

from agui_codec.conversation cimport deltas as joining
from agui_codec.conversation cimport intake
from agui_codec.conversation.calls cimport Calls
from agui_codec.conversation.deltas cimport Deltas
from agui_codec.conversation.entries cimport Entry
from agui_codec.conversation.history cimport Call, History
from agui_codec.conversation.patch cimport Patcher
from agui_codec.conversation.texts cimport Texts
from agui_codec.schema cimport event_kinds as kinds

cdef dict _KINDS


@cython.final
cdef class Folder:
    cdef public object state
    cdef readonly Patcher patcher
    cdef object _reporter
    cdef History _history
    cdef Texts _texts
    cdef Calls _calls

    @cython.locals(kind=int)
    cpdef int apply(self, event) except -2

    @cython.locals(deltas=Deltas)
    cdef bint extend(self, int kind, item_id, delta) except -1
    cpdef end_run(self, bint was_stopped)
    cpdef join(self)
    cpdef call_count(self, call_id)

    @cython.locals(call=Call)
    cpdef add(self, dict message)

    @cython.locals(call=Call)
    cpdef unanswered_call(self, call_id, bint is_complete)

    @cython.locals(call=Call)
    cpdef bint has_result(self, call_id) except -1

    @cython.locals(call=Call)
    cpdef list half_streamed_calls(self)

    @cython.locals(deltas=Deltas)
    cdef int _fold_item(self, event, int item, int phase) except -1

    cdef dict _open_items(self, int item)

    @cython.locals(deltas=Deltas, is_call=bint)
    cdef Deltas _deltas_of(self, event, int item)

    @cython.locals(deltas=Deltas)
    cdef _end_item(self, event, int item)
    cdef _close_all(self)
    cdef _fold_boundary(self, event, int kind)
    cdef _fold_whole_message(self, event, int kind)

    @cython.locals(entry=Entry)
    cdef _snapshot_activity(self, event)
    cdef _patch_activity(self, event)

    @cython.locals(call=Call)
    cdef _store_encrypted_value(self, event)
    cdef _copied(self, event, key)
    cdef tuple _patched(self, document, event, key, bint is_activity)
