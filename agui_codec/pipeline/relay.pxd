cimport cython
from libc.stdint cimport int64_t, uint64_t

cimport agui_codec.pipeline.reader as readers
cimport agui_codec.pipeline.redaction as redaction
cimport agui_codec.schema.event_kinds as kinds
from agui_codec.pipeline.chunks cimport ChunkedItem
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.pipeline.reader cimport EventReader
from agui_codec.pipeline.redaction cimport SecretRedactor
from agui_codec.pipeline.relay_output cimport RelayOutput
from agui_codec.schema.event_kinds cimport EventView
from agui_codec.wire.decoders cimport EventDecoder

cdef uint64_t _RUN_ENDS, _RUN_BOUNDS


cdef class _RelayReader(EventReader):
    cdef bint _copies, _passes_unseen
    cdef RelayOutput output
    cdef SecretRedactor _redactor
    cdef tuple _middleware
    cdef object error, status, usage, _ending, _types, _cause

    @cython.locals(seen_kinds=uint64_t, writes_sse=bint, keeps_lines=bint, middleware=tuple)
    cdef _set_up_relay(self, to, types)
    cdef _lose_source(self, error)

    @cython.locals(earlier_index=int64_t)
    cdef _produce(self)

    @cython.final
    @cython.locals(is_clean=bint, kind=int)
    cdef inline int _forward(self, sent) except -1

    @cython.final
    cdef int _forward_through(self, tuple chain, sent, bint is_clean) except -1

    @cython.locals(view=EventView, is_held=bint)
    cdef int _forward_redacted(self, sent) except -1
    cdef int _check_and_write(self, list events) except -1

    @cython.final
    @cython.locals(chunked=ChunkedItem)
    cdef inline int _forward_continuation(self, sent) except -1
    cdef tuple _chain_for(self, sent)
    cdef int _pass_on(self, event) except -1
    cdef int _observe(self, event) except -1
    cdef int _note_usage(self, sent) except -1

    @cython.final
    cdef inline int _copy_frame(self, sent, bint is_clean) except -1
    cdef bint _is_ambiguous(self, sent) except -1

    @cython.final
    @cython.locals(start=Py_ssize_t)
    cdef inline bint _copy_if_plain(self) except -1
    cdef int _skip_line(self, bytes line) except -1
    cdef int _skip_payload(self, bytes payload) except -1
    cdef _end_with(self, error)

    @cython.locals(pipeline=Pipeline)
    cdef _write_run_error(self, run_error)


cdef class Relay:
    cdef object __weakref__
    cdef _RelayReader _reader

    @cython.final
    cdef _take(self)
