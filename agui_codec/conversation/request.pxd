cimport cython

from agui_codec._base.objects cimport new_id
from agui_codec.conversation.history cimport Call, Entry, History
from agui_codec.conversation.thread cimport ThreadState


@cython.final
cdef class Request:
    cdef readonly dict input
    cdef readonly list added


@cython.final
cdef class Repaired:
    cdef public list messages, added
    cdef readonly dict repairs

    cdef note(self, kind, call_id)
    cpdef warn(self, on_warning)


@cython.locals(repaired=Repaired, history=list, new=list, has_content=bint)
cpdef Request make_request(ThreadState thread, content, dict fields, on_warning)


@cython.locals(repaired=Repaired, history=History, entry=Entry, entries=list, behind=dict)
cpdef Repaired repair(list old, list new, list resumed)
cdef _as_messages(content)
cdef bint _has_tool_use(list messages) except -1


@cython.locals(call=Call)
cdef _add_new(History history, list old, list new, Repaired repaired)
cdef _add(History history, dict message, Repaired repaired)


@cython.locals(call=Call)
cdef set _calls_to_leave_out(History history, list resumed, Repaired repaired)


@cython.locals(entry=Entry, call=Call)
cdef dict _latest_results(list entries, set left_out, Repaired repaired)
