cimport cython
from libc.stdint cimport int64_t, uint64_t

cimport agui_codec.schema.event_kinds as kinds
from agui_codec.schema.event_kinds cimport EventView
from agui_codec.wire.framer cimport Framer
from agui_codec.wire.incremental cimport Incremental
from agui_codec.wire.walk cimport StreamState, clear_slots, set_slot
from kernels.reading cimport Cursor, Span


cdef class Decoder(Framer):
    cdef object backlog
    cdef Py_ssize_t backlog_size
    cdef bint is_flushed

    cdef int start(self, bint is_sse, max_frame_size) except -1
    cdef int stop(self) except -1
    cdef object convert(self, Span payload)


cdef class EventDecoder(Decoder):
    cdef StreamState stream
    cdef object on_warning
    # Where a clean event is shown, which spares a pipeline its own look at it.
    cdef EventView view
    # The latest item's place in the stream. Events that were dropped count too.
    cdef int64_t event_index
    cdef readonly int64_t frame_offset
    """Where in the body the frame starts that the latest item, warning or error came from."""
    cdef readonly Py_ssize_t frame_size
    """The number of bytes in the payload of that same frame."""
    # That payload lies here, until the next frame is read.
    cdef Cursor payload_start
    # These say whether the chunk that ends at this offset has a character at which some clients
    # end a line.
    cdef int64_t searched_chunk_end
    cdef bint chunk_has_separator
    cdef object on_ignored_line
    # For saved JSON: what `_read_saved` was given, and the stretch that is being read, if any.
    cdef object saved, end_stretch
    cdef bint is_in_array
    cdef Cursor stretch_start
    cdef int64_t index_before_stretch

    cdef _produce(self)
    cdef int _set_up(self, content_type, max_frame_size, on_warning, bint keep_raw) except -1
    cdef int _skip_payload(self, bytes payload) except -1

    @cython.final
    cdef bytes _payload(self)

    @cython.final
    cdef Py_ssize_t _plain_frame_start(self) noexcept

    @cython.final
    cdef inline Py_ssize_t _plain_frame_size(self) noexcept:
        return self.frame_size + (8 if self.is_sse else 4)

    @cython.final
    cdef inline void _report_what_is_skipped(self) noexcept:
        self.reports_skipped = True

    @cython.final
    cdef inline void _prefetch_for_checks(self, int place, stage) noexcept:
        self.stream.stages[place] = <void*>stage

    @cython.final
    cdef inline bint _gave_continuation(self) noexcept:
        return self.stream.is_continuation

    @cython.final
    cdef inline void _expect_continuations(self, int kind, item_id, first, second) noexcept:
        self.stream.continued_kind = kind
        set_slot(&self.stream.continued[0], item_id)
        set_slot(&self.stream.continued[1], first)
        set_slot(&self.stream.continued[2], second)

    @cython.final
    cdef inline void _expect_no_continuation(self) noexcept:
        self.stream.continued_kind, self.stream.skipping_kinds = -1, 0

    @cython.final
    cdef inline void _skip_fields(self, uint64_t skipping_kinds, quiet_keys) noexcept:
        self.stream.skipping_kinds = skipping_kinds
        set_slot(&self.stream.quiet_keys, quiet_keys)

    @cython.final
    cdef inline object _take_skipped_keys(self):
        if self.stream.skipped_keys == NULL:
            return None
        keys = <object>self.stream.skipped_keys
        clear_slots(&self.stream.skipped_keys, 1)
        return keys

    @cython.final
    cdef inline void _leave_out(self, uint64_t unwanted_kinds, uint64_t unbuilt_kinds) noexcept:
        cdef uint64_t dropped = 0 if self.stream.keep_raw else <uint64_t>1 << kinds.RAW
        self.stream.unwanted_kinds = unwanted_kinds | dropped
        self.stream.unbuilt_kinds = unbuilt_kinds | dropped
