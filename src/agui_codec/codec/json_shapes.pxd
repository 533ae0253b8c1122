from cpython.ref cimport PyObject

from agui_codec.codec.json_values cimport Reader
from agui_codec.schema.clean cimport Findings
from agui_codec.schema.view cimport EventView
from kernels.reading cimport Span

cdef enum:
    MAX_SHAPES = 8
    SIGHTING_SLOTS = 64


cdef struct Shapes:
    # Owned references. Those that are used most drift to the front.
    PyObject* known[MAX_SHAPES]
    int count
    # How often events that fit no shape had each outline, by its hash.
    unsigned char sightings[SIGHTING_SLOTS]


cdef object read_by_shape(Shapes* shapes, Reader* reader, bint keep_raw, EventView view)
cdef int learn_shape(Shapes* shapes, Span payload, dict event, Findings* found) except -1
cdef void clear_shapes(Shapes* shapes) noexcept


cdef inline bint is_worth_a_shape(Shapes* shapes, size_t outline) noexcept:
    """Learning costs about what three uses save, so a short or irregular stream does without."""
    cdef unsigned char* seen = &shapes.sightings[outline % SIGHTING_SLOTS]
    seen[0] = (seen[0] + 1) % 6
    return seen[0] == 0
