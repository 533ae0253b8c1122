"""Official event models to JSON, read directly where they hold only plain values."""

cimport cython

from agui_codec._native.json_writer cimport OPEN_AS_PYDANTIC, write_json
from agui_codec._native.output cimport put, put_byte

from agui_codec import limits
from agui_codec.codec.models import plan_model

cdef int max_depth = limits.MAX_DEPTH
cdef dict plans = {}


@cython.final
cdef class Attribute:
    cdef bytes prefix
    cdef object accepts
    cdef bint omits_none

    def __init__(self, field):
        self.prefix, self.accepts, self.omits_none = field


@cython.final
cdef class Plan:
    cdef object type_member
    cdef str event_type
    cdef dict attributes

    def __init__(self, plan):
        self.type_member, self.event_type = plan.type_member, plan.event_type
        self.attributes = {name: Attribute(field) for name, field in plan.fields.items()}


cdef bint write_json_model(Output* out, model) except -1:
    cdef Plan plan = plan_for(model)
    cdef Attribute attribute
    cdef unsigned char separator = c"{"
    if plan is None or model.__pydantic_extra__:
        return False
    # In the instance's own order, as pydantic does.
    for name, value in (<dict?>model.__dict__).items():
        attribute = <Attribute>plan.attributes.get(name)
        if attribute is None:
            return False
        if value is None and attribute.omits_none:
            continue
        put_byte(out, separator)
        separator = c","
        if value is plan.type_member:
            value = plan.event_type
        if not write_attribute(out, attribute, value):
            return False
    put_byte(out, c"}")
    return separator == c"," and "type" in <dict>model.__dict__


cdef inline bint write_attribute(Output* out, Attribute attribute, value) except -1:
    # Whether a None that is data gets written depends on the SDK's version.
    if value is None or not (type(value) is attribute.accepts or attribute.accepts is object):
        return False
    put(out, attribute.prefix, len(attribute.prefix))
    return write_json(out, value, OPEN_AS_PYDANTIC, max_depth - 1)


cdef inline Plan plan_for(model):
    plan = plans.get(type(model))
    if plan is None:
        described = plan_model(model)
        if described is not None:
            plan = plans[type(model)] = Plan(described)
    return <Plan>plan
