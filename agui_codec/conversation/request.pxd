cimport cython

from agui_codec._base.objects cimport new_id
from agui_codec.conversation.history cimport Call, Entry, History
from agui_codec.conversation.thread cimport ThreadState


@cython.final
cdef class Request:
    cdef readonly dict input
    cdef readonly list added


cpdef Request make_request(ThreadState thread, content, dict fields, on_warning)
cpdef set tool_names(tools)


@cython.locals(history=History, call=Call)
cpdef tuple repair(list old, list new, tools, interrupts, dict repairs)
cdef bint _has_tool_use(list messages) except -1


@cython.locals(call=Call)
cdef list _add_new(History history, list new, tools, set surplus, dict repairs)


@cython.locals(call=Call)
cdef set _surplus_calls(History history)
cdef bint _is_cut_off(Call call, bint is_asked_about) except -1


@cython.locals(call=Call, entry=Entry, block=list)
cdef list _in_order(History history, set left_out, bint keeps_strays, dict repairs)
cdef _as_messages(content)
cdef _warn_of(dict repairs, on_warning)
