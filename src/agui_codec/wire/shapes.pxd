from cpython.ref cimport PyObject

from agui_codec.wire.shape cimport MAX_SHAPE_SIZE, Scalar, Shape
from agui_codec.schema.event_kinds cimport EventView
from kernels.building cimport Builder
from kernels.reading cimport Cursor, Span, blank_line_size

cdef enum:
    MAX_SHAPES = 8
    SIGHTING_SLOTS = 64
    # Learning costs about what three uses save, so a short or irregular stream does without.
    SIGHTINGS_TO_LEARN = 4
    EVENTS_BEFORE_LEARNING = 15


cdef struct Shapes:
    # Owned references. Those that are used most drift to the front.
    PyObject* known[MAX_SHAPES]
    int count
    # Only ever compared.
    void* last_used
    size_t unshaped_count
    # How often events that fit no shape had each outline, by its hash.
    unsigned char sightings[SIGHTING_SLOTS]


# Pushes the value at `at`, if it may stand where the shape has `scalar`.
ctypedef Cursor (*ScalarReader)(Builder* values, Cursor at, Cursor end, Scalar* scalar) noexcept


cdef struct Payload:
    Span span
    # Whether the span goes on past the payload, which a blank line then ends.
    bint is_open_ended
    unsigned int label
    bint keep_raw
    ScalarReader read_scalar


cdef object read_by_shape(Shapes* shapes, Payload* payload, Builder* values, EventView view)
cdef void remember(Shapes* shapes, Shape shape) noexcept
cdef void clear_shapes(Shapes* shapes) noexcept


cdef inline bint ends_at(Payload* payload, Cursor at) noexcept:
    """If it does, the span is the payload's alone from now on."""
    cdef Cursor end = payload.span.start + payload.span.size
    if not (blank_line_size(at, end) if payload.is_open_ended else at == end):
        return False
    payload.span.size, payload.is_open_ended = at - payload.span.start, False
    return True


cdef inline bint is_worth_a_shape(
    Shapes* shapes, Span payload, Builder* values, PyObject* event_type
) noexcept:
    cdef size_t outline = values.outline + (<size_t>event_type >> 4) * 0x9E3779B1U // 65536
    cdef unsigned char* seen = &shapes.sightings[outline % SIGHTING_SLOTS]
    shapes.unshaped_count += 1
    seen[0] += 1
    if seen[0] < SIGHTINGS_TO_LEARN or shapes.unshaped_count < EVENTS_BEFORE_LEARNING:
        return False
    seen[0] = 0
    return payload.size <= MAX_SHAPE_SIZE and not values.saw_line_end
