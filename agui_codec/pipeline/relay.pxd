cimport cython
from libc.stdint cimport int64_t, uint64_t

cimport agui_codec.schema.event_kinds as kinds
cimport agui_codec.pipeline.reader as readers
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.pipeline.reader cimport EventReader


@cython.final
cdef class _FrameWriter:
    cdef list frames
    cdef bint _writes_sse, ends_in_error
    cdef object _warn

    cdef take(self)
    cdef write_checked(self, event)
    cdef _keep(self, frame, event)


cdef class _RelayReader(EventReader):
    cdef bint writes_sse, _copies, _has_ended, _looks_like_sse, _hides_other_bytes
    cdef object error, _unsent, _types, _cause, _max_frame_size
    cdef bint _has_new_input
    cdef bytes _latest, _tail
    cdef object _silent_since
    cdef _FrameWriter _writer
    cdef tuple _middleware
    cdef int64_t _unsent_offset, _copied_offset, _searched_offset, _most_unsent

    @cython.locals(seen_kinds=uint64_t)
    cdef _set_up_relay(self, to, types, tuple middleware, max_frame_size)
    cdef _accept(self, chunk)
    cdef _lose_source(self, error)

    @cython.locals(earlier_index=int64_t)
    cdef _produce(self)
    cdef _check(self, sent)
    cdef tuple _chain_for(self, sent)
    cdef _keep_output_alive(self)

    @cython.locals(end=int64_t)
    cdef int _copy_whole_frames(self) except -1

    @cython.locals(base=int64_t, first=int64_t, boundary=int64_t, chunk=bytes)
    cdef int64_t _end_of_sse_frames(self, int64_t end) except -1
    cdef _copy_rest(self, int64_t end)
    cdef bint _starts_like_sse(self) except -1
    cdef _leave_frame_out(self)

    @cython.locals(start=int64_t, stop=int64_t, is_all=bint)
    cdef int _copy_up_to(self, int64_t end) except -1

    @cython.locals(count=int64_t)
    cdef int _forget_copied(self) except -1
    cdef _end_with(self, error, bint has_read_a_frame)

    @cython.locals(pipeline=Pipeline)
    cdef _write_run_error(self, run_error)
    cdef _copy_frames_before(self, error, bint has_read_a_frame)


cdef class Relay:
    cdef object __weakref__
    cdef _RelayReader _reader

    @cython.final
    cdef _take(self)


@cython.locals(reader=_RelayReader)
cdef _RelayReader _new_reader(content_type, to, types, middleware, max_frame_size, on_warning)
