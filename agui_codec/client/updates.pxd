cimport cython

from agui_codec.client.run_events cimport RunIterator
from agui_codec.conversation.editing cimport Listener
from agui_codec.conversation.thread cimport ThreadState


@cython.final
cdef class _GrowingText:
    cdef list pieces, _joined, _parsers
    cdef Py_ssize_t length

    @cython.locals(text=str, count=Py_ssize_t, pieces=list)
    cdef str until(self, Py_ssize_t length)
    cdef parsed_until(self, Py_ssize_t length)


@cython.final
cdef class TextUpdate:
    cdef object _message_id, _delta, _message
    cdef _GrowingText _text
    cdef Py_ssize_t _length


@cython.final
cdef class ToolCallUpdate:
    cdef object _tool_call_id, _name, _delta, _is_complete, _message
    cdef _GrowingText _text
    cdef Py_ssize_t _length


cdef class UpdateQueue(Listener):
    cdef object _first, _later, _last_item
    cdef ThreadState _thread
    cdef bint is_done
    cdef dict _texts, _subagents
    cdef _GrowingText _last_text

    @cython.locals(text=_GrowingText, update=TextUpdate)
    cdef int on_text(self, dict message, dict call, str added, str whole) except -1
    cdef int on_change(self, change, dict message, dict call) except -1

    @cython.final
    cdef inline take(self)

    @cython.final
    cdef inline int follow(self, run, event) except -1
    cdef finish(self, run, raised)

    @cython.final
    cdef inline int _put(self, update) except -1

    @cython.locals(text=_GrowingText, update=ToolCallUpdate, function=dict)
    cdef int _put_call(self, dict message, dict call, str added, is_complete) except -1
    cdef _observe(self, event)

    @cython.final
    @cython.locals(text=_GrowingText)
    cdef inline _GrowingText _text_of(self, item, str whole, str delta)


@cython.final
cdef class UpdateIterator:
    cdef object _run
    cdef RunIterator _events
    cdef UpdateQueue _queue
    cdef object __weakref__


@cython.final
cdef class AsyncUpdateIterator:
    cdef object _run, _events
    cdef UpdateQueue _queue
    cdef object __weakref__
