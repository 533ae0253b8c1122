cimport cython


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


@cython.final
cdef class UpdateQueue:
    cdef object waiting, take, _put, _thread, _last_item
    cdef bint is_done
    cdef dict _texts, _subagents
    cdef _GrowingText _last_text

    @cython.locals(text=_GrowingText)
    cpdef add(self, change, dict message, dict call, delta)
    cdef follow(self, run, event)
    cdef _observe(self, event)

    @cython.locals(text=_GrowingText)
    cdef _GrowingText _text_of(self, item, whole, delta)


@cython.final
cdef class UpdateIterator:
    cdef object _run, _events
    cdef UpdateQueue _queue
    cdef object __weakref__


@cython.final
cdef class AsyncUpdateIterator:
    cdef object _run, _events
    cdef UpdateQueue _queue
    cdef object __weakref__
