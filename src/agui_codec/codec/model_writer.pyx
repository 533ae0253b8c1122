"""Official event models, read directly where they hold only plain values."""

cimport cython
from cpython.object cimport PyObject_GenericGetAttr
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport isfinite

from agui_codec.codec.json_writer cimport OPEN_AS_PYDANTIC, write_json
from kernels.writing cimport put, put_byte

from sys import intern

from agui_codec._base import limits
from agui_codec.codec.models import plan_model

cdef int max_depth = limits.MAX_DEPTH
cdef dict plans = {}


@cython.final
cdef class Attribute:
    cdef str name
    cdef str key
    cdef bytes prefix
    cdef object accepts
    cdef bint omits_none

    def __init__(self, name, field):
        self.name = intern(name)
        self.key, self.accepts, self.omits_none = intern(field.key), field.accepts, field.omits_none
        self.prefix = f'"{field.key}":'.encode()


@cython.final
cdef class Plan:
    cdef object type_member
    cdef str event_type
    cdef tuple attributes

    def __init__(self, plan):
        self.type_member, self.event_type = plan.type_member, plan.event_type
        self.attributes = tuple([Attribute(name, field) for name, field in plan.fields.items()])

    cdef inline object text_for(self, value):
        return self.event_type if value is self.type_member else value


cdef bint write_json_model(Output* out, model) except -1:
    cdef Plan plan = plan_for(model)
    cdef dict values = declared_values(model, plan)
    return values is not None and write_attributes(out, plan, values)


cdef dict model_members(model):
    """The event as a dict, or None unless each attribute has a plain type of its own."""
    cdef Plan plan = plan_for(model)
    cdef dict members = {}, values = declared_values(model, plan)
    cdef Attribute attribute
    if values is None:
        return None
    for attribute in plan.attributes:
        value = plan.text_for(values.get(attribute.name, NotImplemented))
        if value is not None or not attribute.omits_none:
            if not is_accepted(attribute, value):
                return None
            members[attribute.key] = value
    return members


cdef inline dict declared_values(model, Plan plan):
    # The generic lookup passes over pydantic's __getattr__ hook.
    if plan is None or PyObject_GenericGetAttr(model, "__pydantic_extra__"):
        return None
    cdef dict values = PyObject_GenericGetAttr(model, "__dict__")
    return values if len(values) == len(plan.attributes) else None


cdef inline bint write_attributes(Output* out, Plan plan, dict values) except -1:
    """pydantic writes in the instance's order, which is the declared one unless tampered with."""
    cdef Attribute attribute
    cdef Py_ssize_t count = 0
    cdef unsigned char separator = c"{"
    for name, value in values.items():
        if count == len(plan.attributes):
            return False
        attribute = <Attribute>PyTuple_GET_ITEM(plan.attributes, count)
        count += 1
        if name is not attribute.name and name != attribute.name:
            return False
        if value is None and attribute.omits_none:
            continue
        put_byte(out, separator)
        separator = c","
        if not write_attribute(out, attribute, plan.text_for(value)):
            return False
    return put_byte(out, c"}") == 0


cdef inline bint is_accepted(Attribute attribute, value) except -1:
    # Whether a null that is data gets written depends on the SDK's version.
    if value is None or (type(value) is float and not isfinite(<double>value)):
        return False
    return type(value) is attribute.accepts or attribute.accepts is object


cdef inline bint write_attribute(Output* out, Attribute attribute, value) except -1:
    if not is_accepted(attribute, value):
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
