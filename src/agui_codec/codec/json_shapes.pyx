"""Reads an event by how it differs from an earlier one.

Most events of a stream repeat an earlier payload but for a few scalars: a text, a timestamp, an
id. Such an event costs a comparison, those scalars, and a copy of each container. The
earlier event was clean, so only those scalars need checking.
"""

from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memmove, memset

from agui_codec.codec.json_shape cimport MAX_SCALARS, MAX_SHAPE_SIZE, Place, Scalar, Shape, shape_of
from agui_codec.codec.json_values cimport read_scalar
from agui_codec.schema.clean cimport fits_scalar, show
from agui_codec.schema.rules cimport DELTA, STRING
from kernels.building cimport Builder, drop_to, height_of, new_copy, push, put_into
from kernels.inspecting cimport is_text
from kernels.reading cimport Cursor, count_same

cdef enum:
    # A shape is then learned again, since the values that repeat change from message to message.
    USES_OF_A_SHAPE = 1000


cdef object read_by_shape(Shapes* shapes, Reader* reader, bint keep_raw, EventView view):
    """The event, which is clean, or None with the stack empty."""
    cdef Scalar* changed[MAX_SCALARS]
    cdef Shape shape
    cdef int i
    for i in range(shapes.count if reader.end - reader.start <= MAX_SHAPE_SIZE else 0):
        # Owned, since a copy may start a collection, whose finalizers may clear the shapes.
        shape = <Shape>shapes.known[i]
        if (keep_raw or not shape.has_raw) and read_changes(shape, reader, changed):
            note_use(shapes, i)
            return build(shape, &reader.values, changed, view)
        drop_to(&reader.values, 0)
    return None


cdef inline bint read_changes(Shape shape, Reader* reader, Scalar** changed) noexcept:
    """Pushes each scalar that differs, and notes which it is. False if anything else does."""
    cdef Cursor at = reader.start
    cdef Py_ssize_t same, offset = 0
    cdef Scalar* scalar = shape.scalars
    cdef Scalar* last = scalar + shape.scalar_count
    while True:
        same = count_same(at, shape.start + offset, min(reader.end - at, shape.size - offset))
        at, offset = at + same, offset + same
        if offset == shape.size:
            return at == reader.end
        # A number that has grown differs just after its end.
        while scalar < last and scalar.end < offset:
            scalar += 1
        if scalar == last or scalar.start > offset:
            return False
        at = read_in_place_of(scalar, reader, at - (offset - scalar.start))
        if at == NULL:
            return False
        changed[0], offset = scalar, scalar.end
        changed, scalar = changed + 1, scalar + 1


cdef inline Cursor read_in_place_of(Scalar* scalar, Reader* reader, Cursor at) noexcept:
    if scalar.member == NULL:
        return read_scalar(reader, at, may_recur=True)
    at = read_scalar(reader, at, may_recur=scalar.member.role != DELTA)
    if at != NULL and scalar.member.rule.form == STRING:
        return at if is_text(reader.values.top[-1]) else NULL
    return at if at != NULL and fits_scalar(scalar.member, reader.values.top[-1]) else NULL


cdef inline void note_use(Shapes* shapes, int i) noexcept:
    cdef PyObject* shape = shapes.known[i]
    (<Shape>shape).uses += 1
    if (<Shape>shape).uses == USES_OF_A_SHAPE:
        shapes.known[i], shapes.known[shapes.count - 1] = shapes.known[shapes.count - 1], shape
        drop_last(shapes)
    elif i:
        shapes.known[i], shapes.known[i - 1] = shapes.known[i - 1], shape


cdef inline object build(Shape shape, Builder* values, Scalar** changed, EventView view):
    cdef Py_ssize_t i, changed_count = height_of(values)
    cdef Findings found = shape.found
    if not push_containers(shape, values):
        drop_to(values, 0)
        return None
    cdef PyObject** containers = values.start + changed_count
    for i in range(changed_count):
        put(containers, &changed[i].place, values.start[i])
        if changed[i].member != NULL:
            found.values[changed[i].member.role] = values.start[i]
    for i in range(1, shape.container_count):
        put(containers, &shape.containers[i], containers[i])
    if view is not None:
        show(view, <object>containers[0], &found)
    return <object>containers[0]


cdef inline bint push_containers(Shape shape, Builder* values) noexcept:
    cdef int i
    for i in range(shape.container_count):
        if not push(values, new_copy(shape.templates[i])):
            return False
    return True


cdef inline void put(PyObject** containers, Place* place, PyObject* value) noexcept:
    put_into(containers[place.container], place.key, place.index, value)


cdef int learn_shape(Shapes* shapes, Span payload, dict event, Findings* found) except -1:
    cdef Shape shape = shape_of(payload, event, found) if payload.size <= MAX_SHAPE_SIZE else None
    if shape is not None:
        if shapes.count == MAX_SHAPES:
            drop_last(shapes)
        memmove(&shapes.known[1], &shapes.known[0], shapes.count * sizeof(PyObject*))
        Py_INCREF(shape)
        shapes.known[0] = <PyObject*>shape
        shapes.count += 1
    return 0


cdef void clear_shapes(Shapes* shapes) noexcept:
    memset(shapes.sightings, 0, SIGHTING_SLOTS)
    while shapes.count:
        drop_last(shapes)


cdef inline void drop_last(Shapes* shapes) noexcept:
    shapes.count -= 1
    Py_XDECREF(shapes.known[shapes.count])
