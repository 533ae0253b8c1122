cimport cython

from agui_codec.conversation cimport deltas as joining
from agui_codec.conversation cimport intake
from agui_codec.conversation.deltas cimport Deltas
from agui_codec.conversation.entries cimport Entry
from agui_codec.conversation.history cimport History


@cython.final
cdef class Texts:
    cdef History _history
    cdef object _reporter
    cdef dict open_answers, open_reasoning, transcript

    cdef start(self, event, bint is_reasoning)

    @cython.locals(by_id=dict, deltas=Deltas)
    cdef Deltas open(self, event, bint is_reasoning)
    cdef close(self, message_id)
    cdef dict reasoning_beside(self, message_id)
    cdef list _echo_of(self, dict message)

    @cython.locals(entry=Entry)
    cdef dict _target(self, message_id, bint is_reasoning)
    cdef _free_id(self, event, bint is_reasoning)
