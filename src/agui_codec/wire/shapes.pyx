"""Reads an event by how it differs from an earlier one.

Most events of a stream repeat an earlier payload but for a few scalars: a text, a timestamp, an
id. Such an event costs a comparison, those scalars, and a copy of each container. The
earlier event was clean, so only those scalars need checking.
"""

from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memmove, memset

from agui_codec.wire.shape cimport MAX_SCALARS, Place
from agui_codec.schema.clean cimport Findings, show
from agui_codec.schema.rules cimport ITEM_ID
from kernels.building cimport abandon, height_of, new_copy, push, put_into
from kernels.reading cimport count_same

cdef enum:
    # A shape is then learned again, since the values that repeat change over time.
    MAX_WEAR = 1000
    # Another id that comes this often in a row is left to get a shape of its own.
    REPEATS_TO_PIN = 10


cdef object read_by_shape(Shapes* shapes, Payload* payload, Builder* values, EventView view):
    """The event, which is clean, or None with the stack empty."""
    cdef Scalar* changed[MAX_SCALARS]
    cdef Shape shape
    cdef int i
    for i in range(shapes.count):
        shape = <Shape>shapes.known[i]
        if shape.label != payload.label or (shape.has_raw and not payload.keep_raw):
            continue
        if read_changes(shape, payload, values, changed):
            note_use(shapes, i)
            return build(shape, values, changed, view)
        abandon(values)
    return None


cdef inline bint read_changes(
    Shape shape, Payload* payload, Builder* values, Scalar** changed
) noexcept:
    """Pushes each scalar that differs, and notes which it is. False if anything else does."""
    cdef Cursor at = payload.span.start, end = at + min(payload.span.size, MAX_SHAPE_SIZE)
    cdef Py_ssize_t same, offset = 0
    cdef Scalar* scalar = shape.scalars
    cdef Scalar* last = scalar + shape.scalar_count
    while True:
        same = count_same(at, shape.start + offset, min(end - at, shape.size - offset))
        at, offset = at + same, offset + same
        if offset == shape.size:
            return ends_at(payload, at)
        # A JSON number that has grown differs just after its end.
        while scalar < last and scalar.end < offset:
            scalar += 1
        if scalar == last or scalar.start > offset or scalar == shape.pinned:
            return False
        at = payload.read_scalar(values, at - (offset - scalar.start), end, scalar)
        if at == NULL:
            return False
        changed[0], offset = scalar, scalar.end
        changed, scalar = changed + 1, scalar + 1


cdef inline void note_use(Shapes* shapes, int i) noexcept:
    cdef PyObject* shape = shapes.known[i]
    (<Shape>shape).wear += 1
    if (<Shape>shape).wear >= MAX_WEAR:
        shapes.known[i], shapes.known[shapes.count - 1] = shapes.known[shapes.count - 1], shape
        drop_last(shapes)
    elif i and shapes.last_used == shape:
        shapes.known[i], shapes.known[i - 1] = shapes.known[i - 1], shape
    shapes.last_used = shape


cdef inline object build(Shape shape, Builder* values, Scalar** changed, EventView view):
    cdef Py_ssize_t i, changed_count = height_of(values)
    cdef Findings found = shape.found
    if not push_containers(shape, values):
        abandon(values)
        return None
    cdef PyObject** containers = values.start + changed_count
    for i in range(changed_count):
        put(containers, &changed[i].place, values.start[i])
        if changed[i].member != NULL:
            found.values[changed[i].member.role] = values.start[i]
            if changed[i].member.role == ITEM_ID:
                note_other_id(shape, changed[i], values.start[i])
    for i in range(1, shape.container_count):
        put(containers, &shape.containers[i], containers[i])
    if view is not None:
        show(view, <object>containers[0], &found)
    return <object>containers[0]


cdef inline void note_other_id(Shape shape, Scalar* scalar, PyObject* item_id) noexcept:
    shape.id_repeats = shape.id_repeats + 1 if item_id == shape.last_id else 0
    shape.last_id = item_id
    if shape.id_repeats == REPEATS_TO_PIN:
        shape.pinned = scalar


cdef inline bint push_containers(Shape shape, Builder* values) noexcept:
    cdef int i
    for i in range(shape.container_count):
        if not push(values, new_copy(shape.templates[i])):
            return False
    return True


cdef inline void put(PyObject** containers, Place* place, PyObject* value) noexcept:
    put_into(containers[place.container], place.key, place.index, value)


cdef void remember(Shapes* shapes, Shape shape) noexcept:
    if shape is not None:
        if shapes.count == MAX_SHAPES:
            drop_last(shapes)
        memmove(&shapes.known[1], &shapes.known[0], shapes.count * sizeof(PyObject*))
        Py_INCREF(shape)
        shapes.known[0] = <PyObject*>shape
        shapes.count += 1


cdef void clear_shapes(Shapes* shapes) noexcept:
    shapes.unshaped_count = 0
    memset(shapes.sightings, 0, SIGHTING_SLOTS)
    while shapes.count:
        drop_last(shapes)


cdef inline void drop_last(Shapes* shapes) noexcept:
    shapes.count -= 1
    Py_XDECREF(shapes.known[shapes.count])
