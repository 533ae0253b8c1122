cimport cython
from libc.stdint cimport uint64_t

cdef int START, DELTA, END, CHUNK, PHASES
cdef int TEXT, TOOL_CALL, REASONING, SPAN, FIRST_UNSTREAMED
cdef int RUN_STARTED, RUN_FINISHED, RUN_ERROR, STEP_STARTED, STEP_FINISHED
cdef int SUBAGENT_STARTED, SUBAGENT_FINISHED, SUBAGENT_ERROR
cdef int STATE_SNAPSHOT, STATE_DELTA, MESSAGES_SNAPSHOT, TOOL_CALL_RESULT
cdef int ACTIVITY_SNAPSHOT, ACTIVITY_DELTA, REASONING_ENCRYPTED_VALUE, RAW, CUSTOM
cdef uint64_t ALL_KINDS

cpdef int phase_of(int kind) noexcept
cpdef kinds_named(types)


@cython.final
cdef class EventView:
    cdef object event, type, item_id, delta, subagent
    cdef int kind, phase
    cdef bint has_metadata, has_raw_event, may_have_surrogate

    cdef show(self, event)


@cython.locals(exact=dict)
cdef member(members, key)
