"""The shape of a clean event: its payload, the scalars in it, and its containers, to be copied."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_Copy, PyDict_Next
from cpython.ref cimport Py_INCREF, Py_XDECREF

from agui_codec.codec.json_skip cimport skip_key, skip_value
from agui_codec.codec.json_tokens cimport skip_space
from agui_codec.schema.clean cimport member_of, record_of
from agui_codec.schema.rules cimport METADATA, RAW_EVENT, TEXT_OR_LIST, TYPE, Rule
from kernels.building cimport Py_None, Py_True


@cython.final
@cython.no_gc
cdef class Shape:
    def __dealloc__(self):
        cdef int i
        for i in range(self.container_count):
            Py_XDECREF(self.templates[i])


cdef Shape shape_of(Span payload, dict event, Findings* found):
    """None unless `event` is small, and is all that the payload holds, with no key given twice."""
    cdef Shape shape = Shape.__new__(Shape)
    shape.payload = PyBytes_FromStringAndSize(<const char*>payload.start, payload.size)
    shape.start, shape.size = <Cursor>shape.payload, payload.size
    shape.found = found[0]
    # Only their presence is asked for, and the templates hold no containers.
    for role in (METADATA, RAW_EVENT):
        if found.values[role] != Py_None:
            shape.found.values[role] = Py_True
    shape.has_raw = found.values[RAW_EVENT] != Py_None or <object>found.values[TYPE] == "RAW"
    cdef Cursor at = skip_space(shape.start, shape.start + shape.size)
    return shape if add_object(shape, at, event, Place(NULL, 0, 0), found.rule) != NULL else None


# Each of these gives the position after its value, or NULL if the event can have no shape. The
# payload is valid JSON, but where it has a key twice, it and the event part ways. `rule` is NULL
# within open JSON.

cdef Cursor add_value(Shape shape, Cursor at, value, Place place, Member* member) except? NULL:
    cdef Rule* rule = NULL if member == NULL else member.rule
    if at[0] == c"{":
        return add_object(shape, at, value, place, rule) if type(value) is dict else NULL
    if at[0] == c"[":
        rule = rule.item if rule != NULL and rule.form == TEXT_OR_LIST else rule
        return add_list(shape, at, value, place, rule) if type(value) is list else NULL
    cdef Cursor after = skip_value(at, shape.start + shape.size, 0)
    if shape.scalar_count == MAX_SCALARS:
        return NULL
    if member == NULL or not member.is_constant:
        shape.scalars[shape.scalar_count] = Scalar(
            place, member, at - shape.start, after - shape.start
        )
        shape.scalar_count += 1
    return after


cdef Cursor add_object(Shape shape, Cursor at, dict members, Place place, Rule* rule) except? NULL:
    cdef Cursor end = shape.start + shape.size
    cdef Py_ssize_t position = 0
    cdef PyObject* value
    cdef dict template = <dict>PyDict_Copy(members)
    if not add_template(shape, template, &place):
        return NULL
    rule = NULL if rule == NULL else record_of(rule, members)
    while PyDict_Next(members, &position, &place.key, &value):
        at = skip_key(skip_space(at + 1, end), end) if at[0] != c"}" else NULL
        if at != NULL:
            at = add_value(shape, at, <object>value, place, member_of(rule, <object>place.key))
        if at == NULL:
            return NULL
        if is_container(<object>value):
            template[<object>place.key] = None
        at = skip_space(at, end)
    at = at if members else skip_space(at + 1, end)
    return at + 1 if at[0] == c"}" else NULL


cdef Cursor add_list(Shape shape, Cursor at, list items, Place place, Rule* rule) except? NULL:
    cdef Cursor end = shape.start + shape.size
    if not add_template(shape, [None if is_container(item) else item for item in items], &place):
        return NULL
    for item in items:
        at = skip_space(at + 1, end) if at[0] != c"]" else at
        if at[0] == c"]":
            return NULL
        at = add_value(shape, at, item, place, NULL if rule == NULL else rule.members)
        if at == NULL:
            return NULL
        at, place.index = skip_space(at, end), place.index + 1
    at = at if items else skip_space(at + 1, end)
    return at + 1 if at[0] == c"]" else NULL


cdef bint add_template(Shape shape, template, Place* place) noexcept:
    """Turns the container's own place into the first place within it."""
    cdef short number = shape.container_count
    if number == MAX_CONTAINERS:
        return False
    Py_INCREF(template)
    shape.templates[number], shape.containers[number] = <PyObject*>template, place[0]
    shape.container_count += 1
    place[0] = Place(NULL, number, 0)
    return True


cdef inline bint is_container(value) noexcept:
    return type(value) is dict or type(value) is list
