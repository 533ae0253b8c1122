"""The shape of a JSON event."""

from cpython.dict cimport PyDict_Next
from cpython.ref cimport PyObject

from agui_codec.wire.json_skip cimport skip_key, skip_value
from agui_codec.wire.json_tokens cimport skip_space
from agui_codec.wire.shape cimport Place, new_shape
from agui_codec.schema.clean cimport member_of, record_of
from agui_codec.schema.rules cimport TEXT_OR_LIST, Member, Rule
from kernels.reading cimport Cursor


cdef Shape json_shape_of(Span payload, dict event, Findings* found):
    """None unless `event` is small, and is all that the payload holds, with no key given twice."""
    cdef Shape shape = new_shape(payload, 0, found)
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
    return after if shape.add_scalar(place, member, at, after) else NULL


cdef Cursor add_object(Shape shape, Cursor at, dict members, Place place, Rule* rule) except? NULL:
    cdef Cursor end = shape.start + shape.size
    cdef Py_ssize_t position = 0
    cdef PyObject* value
    cdef dict template = members.copy()
    if not shape.add_container(template, &place):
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
    if not shape.add_container([None if is_container(item) else item for item in items], &place):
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


cdef inline bint is_container(value) noexcept:
    return type(value) is dict or type(value) is list
