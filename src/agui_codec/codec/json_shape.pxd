from libc.stdint cimport uint8_t

from agui_codec.codec.json_tokens cimport Token
from kernels.reading cimport Span
from agui_codec.codec.shapes cimport MAX_LITERAL_SIZE, RecentShapes, Shape
from agui_codec.framing.sse cimport SseFramer

cdef enum:
    MAX_MEMBERS = 16
    MAX_VARIABLES = 4


cdef struct Member:
    Token key
    Token value


cdef class JsonShape(Shape):
    cdef tuple variable_keys
    cdef int variable_count
    # Whether the delta and perhaps the timestamp are all that varies, and the delta's place.
    cdef bint varies_plainly
    cdef int delta_place
    # The payload without its variable values. Run i comes before variable i; the last run ends it.
    cdef uint8_t[MAX_LITERAL_SIZE] literal
    cdef uint8_t[MAX_VARIABLES + 1] run_sizes


cdef Shape learn_shape(Span payload, Member* members, int count, dict event)
cdef object read_next_frame(
    RecentShapes recent, SseFramer framer, Span* payload, Py_ssize_t* number
)
