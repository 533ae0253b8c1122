cimport cython
from libc.stdint cimport uint64_t

from agui_codec._base.exclusive cimport Exclusive
from agui_codec.conversation.editing cimport Listener
from agui_codec.conversation.thread cimport ThreadState
from agui_codec.pipeline.adapters cimport decoder_behind
from agui_codec.pipeline.chunks cimport ChunkedItem
from agui_codec.pipeline.pipeline cimport Pipeline
cimport agui_codec.pipeline.reader as readers
from agui_codec.pipeline.reader cimport EventChecker
cimport agui_codec.schema.event_kinds as kinds
from agui_codec.schema.event_kinds cimport EventView
from agui_codec.wire.decoders cimport EventDecoder


@cython.final
cdef class RunRecord(Exclusive):
    cdef readonly ThreadState thread
    cdef readonly bint is_closed
    cdef bint is_sent
    cdef public bint may_be_empty
    cdef readonly object status, error
    cdef readonly object input
    cdef Pipeline pipeline
    cdef Listener _listener
    cdef object _added, _left, _run_id, _ending, _holder
    cdef long long _checkpoint
    cdef dict _transcript

    cpdef mark_sent(self, sent_input, redactor)
    cdef observe(self, event, int kind, results)
    cpdef end(self, status, error)
    cdef bint _take_turn(self) except -1
    cdef inline int _end_turn(self) except -1
    cdef _begin(self, sent_input, redactor)
    cdef _end(self, status, error)


cdef class FoldingChecker(EventChecker):
    cdef RunRecord _record
    cdef ChunkedItem _chunked
    cdef object _results, _continuation

    @cython.final
    cdef inline next_from(self, sent)

    @cython.locals(decoder=EventDecoder)
    cpdef next_decoded(self, chunk)

    @cython.locals(decoder=EventDecoder, chunked=ChunkedItem, watched_kinds=uint64_t)
    cdef _accept(self, chunk)

    @cython.locals(record=RunRecord, view=EventView, is_delta=bint, is_continuation=bint)
    cdef _produce(self)

    @cython.final
    @cython.locals(thread=ThreadState, kind=int)
    cdef inline int _fold(self, event, bint is_viewed) except -1


@cython.final
cdef class RunIterator(Exclusive):
    cdef FoldingChecker _checker
    cdef object _connection, _sent, _on_closed
    cdef bint _is_closed

    cdef next_event(self)
    cdef inline _step(self)
    cdef _let_go(self)
    cdef _disconnect(self)
