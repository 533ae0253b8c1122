cimport cython

cimport agui_codec.pipeline.reader as readers
cimport agui_codec.pipeline.redacted_text as redacted_text
cimport agui_codec.pipeline.secret_finder as secret_finder
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.pipeline.redacted_text cimport RedactedText
from agui_codec.pipeline.redacted_values cimport ValueRedactor
from agui_codec.pipeline.secret_finder cimport SecretFinder, Wanted
from agui_codec.schema.event_kinds cimport EventView


cdef class SecretRedactor:
    cdef object __weakref__
    cdef SecretFinder _finder
    cdef ValueRedactor _values
    cdef Pipeline _pipeline
    cdef RedactedText _latest
    cdef dict _texts, _open
    cdef object _latest_id, _latest_subagent
    cdef int _latest_kind
    cdef bint _keep_raw, _has_changed_a_field

    @cython.final
    cdef int _set_up(self, Wanted wanted, bint keep_raw) except -1

    @cython.locals(redactor=SecretRedactor)
    cpdef _for_one_stream(self)

    @cython.final
    @cython.locals(output=list, checked=list)
    cdef list _redact(self, event)

    @cython.final
    @cython.locals(text=RedactedText, pipeline=Pipeline)
    cdef _redacted_delta(self, EventView view)

    @cython.locals(pipeline=Pipeline)
    cdef list _checked(self, event)
    cdef _in_event(self, event)

    @cython.locals(text=RedactedText, delta=str)
    cdef list _with_delta_redacted(self, event, item, list checked)

    @cython.locals(released=list)
    cdef list _release_ended(self, list checked, sent_type)

    @cython.locals(text=RedactedText)
    cdef list _release(self, tuple key, event_type)
    cdef _follow_texts_of(self, event)

    @cython.locals(text=RedactedText)
    cdef _follow(self, tuple key, so_far)

    @cython.locals(text=RedactedText)
    cpdef _hide_in_message(self, str message)


cdef list without_its_text(event)
cdef list _listed(texts)
