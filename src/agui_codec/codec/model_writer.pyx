"""Official models and their subclasses, read directly where they hold only what is declared."""

cimport cython
from cpython.object cimport PyObject_GenericGetAttr
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport isfinite

from agui_codec.codec.json_writer cimport OPEN_AS_PYDANTIC, write_json, write_key
from kernels.writing cimport enclose, put_byte, put_json_key

from sys import intern

from agui_codec._base import limits

cdef int max_depth = limits.MAX_DEPTH
# A program may make classes without end.
cdef Py_ssize_t max_plans = 1000
cdef dict plans = {}
# What a value becomes if only pydantic can tell.
cdef object UNSURE = object()
cdef str SERIALIZER = "__pydantic_serializer__"


@cython.final
cdef class Shape:
    cdef bint takes_any
    cdef bint takes_text
    cdef frozenset plain
    cdef frozenset models
    cdef tuple constants
    cdef Shape items

    def __init__(self, shape):
        self.plain, self.models = frozenset(shape.plain), frozenset(shape.models)
        self.takes_any = object in self.plain
        self.takes_text = self.takes_any or str in self.plain
        self.constants = tuple(shape.constants)
        self.items = shape.items and Shape(shape.items)

    cdef inline object plain_form(self, value):
        """For anything but a model, or a list that may hold some."""
        if type(value) is str:
            return value if self.takes_text else UNSURE
        for constant in self.constants:
            if value is <object>PyTuple_GET_ITEM(constant, 0):
                return <object>PyTuple_GET_ITEM(constant, 1)
        # pydantic makes None of these, which it may then leave out.
        if type(value) is float and not isfinite(<double>value):
            return UNSURE
        return value if self.takes_any or type(value) in self.plain else UNSURE


@cython.final
cdef class Attribute:
    cdef str name
    cdef str key
    cdef Shape shape
    cdef bint omits_none

    def __init__(self, name, field):
        self.name, self.key = intern(name), intern(field.key)
        self.shape, self.omits_none = Shape(field.accepted), field.omits_none


@cython.final
cdef class Plan:
    cdef tuple attributes
    cdef frozenset names
    cdef bint writes_null
    cdef bint writes_extras
    cdef object serializer

    def __init__(self, plan, serializer):
        self.serializer = serializer
        self.attributes = tuple([Attribute(name, field) for name, field in plan.fields.items()])
        self.names = plan.reserved_keys
        self.writes_null, self.writes_extras = plan.writes_null, plan.writes_extras

    cdef inline Attribute attribute_at(self, Py_ssize_t place, name):
        """pydantic writes in the instance's order, the declared one unless tampered with."""
        if place >= len(self.attributes):
            return None
        cdef Attribute attribute = <Attribute>PyTuple_GET_ITEM(self.attributes, place)
        return attribute if name is attribute.name or name == attribute.name else None

    cdef inline bint is_plain_extra(self, key, value) except -1:
        if type(key) is not str or key in self.names or type(value) is float:
            return False
        return self.writes_extras and (value is not None or self.writes_null)


cdef bint write_json_model(Output* out, model) except -1:
    return write_model(out, model, max_depth - 1)


cdef dict model_members(model):
    """The model as a dict that shares its open JSON, which may not be plain; or else None."""
    return members_of(model, max_depth - 1)


cdef bint write_model(Output* out, model, int levels) except -1:
    cdef Plan plan = plan_for(model)
    cdef dict values = declared_values(model, plan)
    cdef Attribute attribute
    cdef size_t offset = out.at - out.start
    cdef Py_ssize_t place = 0
    if values is None or levels < 0:
        return False
    for name, value in values.items():
        attribute = plan.attribute_at(place, name)
        place += 1
        if attribute is None:
            return False
        if value is None and attribute.omits_none:
            continue
        put_json_key(out, attribute.key)
        if (value is None and not plan.writes_null) or not write_held(
            out, attribute.shape, value, levels
        ):
            return False
    extras = extras_of(model)
    if extras and not write_extras(out, plan, extras, levels):
        return False
    return enclose(out, offset, c"{", c"}") == 0


cdef bint write_extras(Output* out, Plan plan, dict extras, int levels) except -1:
    for key, value in extras.items():
        if not plan.is_plain_extra(key, value) or not write_key(out, key):
            return False
        if not write_json(out, value, OPEN_AS_PYDANTIC, levels):
            return False
    return True


cdef bint write_held(Output* out, Shape shape, value, int levels) except -1:
    cdef size_t offset = out.at - out.start
    if type(value) is list and shape.items is not None:
        for item in <list>value:
            put_byte(out, c",")
            if levels <= 0 or not write_held(out, shape.items, item, levels - 1):
                return False
        return enclose(out, offset, c"[", c"]") == 0
    if shape.models and type(value) in shape.models:
        return write_model(out, value, levels - 1)
    return write_json(out, shape.plain_form(value), OPEN_AS_PYDANTIC, levels)


cdef dict members_of(model, int levels):
    cdef Plan plan = plan_for(model)
    cdef dict members = {}, values = declared_values(model, plan)
    cdef Attribute attribute
    cdef Py_ssize_t place = 0
    if values is None or levels < 0:
        return None
    for name, value in values.items():
        attribute = plan.attribute_at(place, name)
        place += 1
        if attribute is None:
            return None
        if value is None and attribute.omits_none:
            continue
        value = held_value(attribute.shape, value, levels)
        if value is UNSURE or (value is None and not plan.writes_null):
            return None
        members[attribute.key] = value
    extras = extras_of(model)
    return with_extras(members, plan, extras) if extras else members


cdef dict with_extras(dict members, Plan plan, dict extras):
    for key, value in extras.items():
        if not plan.is_plain_extra(key, value):
            return None
        members[key] = value
    return members


cdef object held_value(Shape shape, value, int levels):
    cdef list items
    if type(value) is list and shape.items is not None:
        items = []
        for item in <list>value:
            items.append(held_value(shape.items, item, levels - 1))
            if items[-1] is UNSURE:
                return UNSURE
        return items
    if shape.models and type(value) in shape.models:
        members = members_of(value, levels - 1)
        return UNSURE if members is None else members
    return shape.plain_form(value)


cdef inline dict declared_values(model, Plan plan):
    if plan is None:
        return None
    # The generic lookup passes over pydantic's __getattr__ hook.
    cdef dict values = PyObject_GenericGetAttr(model, "__dict__")
    return values if len(values) == len(plan.attributes) else None


cdef inline dict extras_of(model):
    return PyObject_GenericGetAttr(model, "__pydantic_extra__")


cdef inline Plan plan_for(model):
    plan = plans.get(type(model), UNSURE)
    if plan is UNSURE:
        plan = new_plan(type(model))
    if plan is None or (<Plan>plan).serializer is PyObject_GenericGetAttr(model, SERIALIZER):
        return <Plan>plan
    # `model_rebuild` has given the class a new schema, which may hide more.
    return new_plan(type(model))


cdef Plan new_plan(model_class):
    from agui_codec.codec.model_plans import plan_model  # Only those who have models need it.

    described = plan_model(model_class)
    if len(plans) >= max_plans:
        plans.clear()
    plan = None if described is None else Plan(described, getattr(model_class, SERIALIZER))
    plans[model_class] = plan
    return plan
