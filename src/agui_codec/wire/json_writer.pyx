"""The native SSE encoders, for plain events and for models that have a plan.

They write JSON straight from the event into one buffer. A `write_` function returns False to
decline a value that it is not sure of, such as a datetime, a subclass or a None that may have to be
left out. The buffer is then dropped, and `general_encoders.py` takes the whole event. So both
engines give the same bytes, and every error is worded in Python.

Each member and item is written with a comma in front, and `enclose` turns the first comma into the
opening bracket. `levels` is how deep containers may still go, which also stops a cycle.

A pydantic model is written from its `__dict__` if `model_plans.py` has a plan for its class. For
`encode_sse_text` it goes straight into the buffer, spelt as pydantic spells it. For the other
encoders, and for protobuf, `model_members` first makes a dict of it.

The functions that write plain JSON only borrow the members of dicts and lists, so they must not run
Python code or allocate Python objects; see members.h. Those that read models own what they hold.

The public docstrings repeat those of `general_encoders.py`, and a test keeps them equal. Sharing
them at run time would take Cython's `binding`, which slows every call.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.conversion cimport PyOS_double_to_string
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free
from cpython.object cimport Py_TYPE, PyObject_GenericGetAttr, PyTypeObject
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport isfinite
from libc.string cimport strchr, strlen

from agui_codec.schema.names cimport Name, NameTable, find_name, name_table
from kernels.inspecting cimport has_surrogate
from kernels.reading cimport utf8_text
from kernels.writing cimport (
    Output,
    enclose,
    is_type_key,
    may_be_snake_case,
    output_close,
    output_open,
    put,
    put_byte,
    put_json_integer,
    put_json_key,
    put_json_string,
    put_short_float,
    release,
    take_item,
    take_member,
)

from sys import intern

from agui_codec._base import limits
from agui_codec.schema.protocol import EVENT
from agui_codec.wire import general_encoders as general
from agui_codec.wire.models import MAX_MODEL_CLASSES
from agui_codec.wire.values import dumped_event


cdef extern from "Python.h":
    int Py_DTSF_ADD_DOT_0
    # It finds a class attribute in the type's cache, and runs no Python code.
    PyObject* _PyType_Lookup(PyTypeObject* owner, object name)


cdef enum Scope:
    # The value is open JSON, which is written as it stands.
    OPEN
    # The value is a model's open JSON, so a form that pydantic spells differently is declined.
    OPEN_AS_PYDANTIC
    # The protocol describes these objects, so a None or a snake_case key needs a closer look.
    DESCRIBED


cdef int max_depth = limits.MAX_DEPTH
cdef NameTable* names = name_table()
cdef dict optional_keys_by_type = {
    event_type: frozenset(record.fields) - frozenset(record.required)
    for event_type, record in EVENT.members.items()
}
# This has the plan of each model class that has been seen, or None if it has no plan.
cdef dict plans = {}
# This stands for a value that only pydantic can write.
cdef object UNSURE = object()
cdef str SERIALIZER = "__pydantic_serializer__"


def encode_sse(event):
    """Encodes an event as one whole frame of Server-Sent Events.

    The frame is always one `data:` line, so U+0085, U+2028, U+2029 and lone surrogates are escaped.
    The event is not checked against the protocol.

    Both wires keep the order of keys, and convert Python values in the same way:

    - None is left out of an optional field, and is `null` where it is data, as in a state or
      `metadata`. NaN and the infinities count as None.
    - A `datetime`, `date`, `time` or `timedelta` is ISO 8601 text, with `Z` for UTC.
    - A `UUID`, a `Decimal`, a path or a pydantic URL is text, and an enum is its value.
    - A tuple, a deque or a set is an array. A set is sorted where it can be.
    - A mapping or a dataclass is an object. Keys that are integers, enums, UUIDs, dates, durations,
      paths or URLs become text.
    - A pydantic model, dataclass or secret is what pydantic writes in JSON mode, by alias, with its
      exclusions and serializers.

    Args:
        event: A dict with the protocol's camelCase keys, or an official model.

    Returns:
        The frame in UTF-8, with the blank line that ends it.

    Raises:
        EncodeError: The event has no `type`, or has a snake_case key in place of a required one. Or
            it holds an object of any other type, a cycle, more than 128 levels of nesting, or a
            model that pydantic cannot write. The message leaves out a serializer's own error, which
            may quote a secret; call the model's `model_dump_json()` to see that.
    """
    frame = sse_frame(event, False) if type(event) is dict else None
    return frame_and_event(event)[0] if frame is None else frame


def sse_frame_and_event(event):
    """Returns the SSE frame, and the plain event that a client will read from it.

    A server checks that event, and so checks exactly what it wrote. It may be `event` itself.
    """
    return frame_and_event(event)


def encode_sse_text(event, /):
    """Returns an SSE frame as text. A model is written as the official encoder writes it."""
    frame = sse_frame(event, True)
    if frame is not None:
        return frame
    return encode_sse(event).decode() if type(event) is dict else general.encode_sse_text(event)


cdef tuple frame_and_event(event):
    """Returns the frame and the plain event, from the first of the encoders that can write it."""
    members = event if type(event) is dict else model_members(event)
    if members is None:
        # A model is dumped only once, since a second dump would find its iterators used up.
        members = event = dumped_event(event)
    while type(members) is dict:
        frame = sse_frame(members, False)
        if frame is not None:
            return frame, members
        members = without_absent(<dict>members)
    return general.sse_frame_and_event(event)


cdef inline object sse_frame(event, bint as_text):
    """Returns the frame of a dict or a model, or None to leave it to the general encoder."""
    cdef Output out
    output_open(&out)
    try:
        put(&out, b"data: ", 6)
        if not write_event(&out, event):
            return None
        put(&out, b"\n\n", 2)
        if as_text:
            return utf8_text(out.start, out.at - out.start)
        return PyBytes_FromStringAndSize(<char*>out.start, out.at - out.start)
    finally:
        output_close(&out)


cdef inline bint write_event(Output* out, event) except -1:
    cdef bint has_type = False
    if type(event) is not dict:
        return write_model(out, event, max_depth - 1)
    return write_described_object(out, <dict>event, max_depth - 1, &has_type) and has_type


cdef dict without_absent(dict event):
    """Returns a copy without the event's optional fields that are None, or None if it has none."""
    event_type = event.get("type")
    if type(event_type) is not str:
        return None
    optional = optional_keys_by_type.get(event_type, ())
    cdef dict kept = {
        key: value for key, value in event.items() if value is not None or key not in optional
    }
    return kept if len(kept) < len(event) else None


cdef bint write_described_object(Output* out, dict members, int levels, bint* has_type) except -1:
    """Writes one of the protocol's objects, and sets `has_type` if it has a usable `type`."""
    cdef size_t offset = out.at - out.start
    cdef Py_ssize_t position = 0
    cdef PyObject* key
    cdef PyObject* value
    for _ in range(len(members)):
        if not take_member(members, &position, &key, &value):
            break
        try:
            if not write_described_member(out, <object>key, <object>value, levels):
                return False
            if is_type_key(<object>key):
                has_type[0] = type(<object>value) is str and len(<str>value) > 0
        finally:
            release(key)
            release(value)
    enclose(out, offset, c"{", c"}")
    return True


cdef inline bint write_described_member(Output* out, key, value, int levels) except -1:
    if type(key) is not str or (may_be_snake_case(key) and is_misspelt(key)):
        return False
    if not write_key(out, key):
        return False
    if type(value) is str:
        put_json_string(out, value)
        return True
    if type(value) is int:
        return write_integer(out, value)
    return write_described_value(out, find_name(names, key), value, levels)


cdef bint is_misspelt(key) noexcept:
    """Tells whether a key is a protocol name in snake case, which may have to be refused."""
    cdef Name* name = find_name(names, key)
    return name != NULL and name.is_misspelt


cdef bint write_described_value(Output* out, Name* name, value, int levels) except -1:
    """Writes a member of a protocol object, but declines a null that may have to be omitted."""
    if name == NULL:
        return write_value(out, value, OPEN, levels)
    if value is None or (type(value) is float and not isfinite(PyFloat_AS_DOUBLE(value))):
        return not name.is_optional and write_value(out, value, OPEN, levels)
    return write_value(out, value, DESCRIBED if name.holds_described else OPEN, levels)


cdef inline bint write_value(Output* out, value, Scope scope, int levels) except -1:
    if type(value) is str:
        put_json_string(out, value)
    elif type(value) is dict:
        return levels > 0 and write_object(out, <dict>value, scope, levels - 1)
    elif type(value) is list:
        return levels > 0 and write_array(out, <list>value, scope, levels - 1)
    elif value is None:
        put(out, b"null", 4)
    elif type(value) is int:
        return write_integer(out, value)
    elif value is True:
        put(out, b"true", 4)
    elif value is False:
        put(out, b"false", 5)
    else:
        return type(value) is float and write_float(out, PyFloat_AS_DOUBLE(value), scope)
    return True


cdef bint write_object(Output* out, dict members, Scope scope, int levels) except -1:
    cdef size_t offset = out.at - out.start
    cdef Py_ssize_t position = 0
    cdef PyObject* key
    cdef PyObject* value
    cdef bint has_type
    if scope == DESCRIBED:
        return write_described_object(out, members, levels, &has_type)
    for _ in range(len(members)):
        if not take_member(members, &position, &key, &value):
            break
        try:
            if not write_open_member(out, <object>key, <object>value, scope, levels):
                return False
        finally:
            release(key)
            release(value)
    enclose(out, offset, c"{", c"}")
    return True


cdef inline bint write_open_member(Output* out, key, value, Scope scope, int levels) except -1:
    return type(key) is str and write_key(out, key) and write_value(out, value, scope, levels)


cdef inline bint write_key(Output* out, key) except -1:
    """Writes a key. It declines a lone surrogate, which pydantic refuses in a model's key."""
    put_json_key(out, key)
    return not has_surrogate(<PyObject*>key)


cdef bint write_array(Output* out, list items, Scope scope, int levels) except -1:
    cdef size_t offset = out.at - out.start
    cdef PyObject* item
    for index in range(len(items)):
        item = take_item(items, index)
        if item == NULL:
            break
        try:
            put_byte(out, c",")
            if not write_value(out, <object>item, scope, levels):
                return False
        finally:
            release(item)
    enclose(out, offset, c"[", c"]")
    return True


cdef inline bint write_integer(Output* out, value) except -1:
    """Writes an integer, and declines one beyond 64 bits."""
    cdef int overflow
    cdef long long number = PyLong_AsLongLongAndOverflow(value, &overflow)
    put_json_integer(out, number)
    return not overflow


cdef bint write_float(Output* out, double number, Scope scope) except -1:
    if not isfinite(number):
        put(out, b"null", 4)
        return True
    if put_short_float(out, number):
        return True
    cdef char* text = PyOS_double_to_string(number, c"r", 0, Py_DTSF_ADD_DOT_0, NULL)
    try:
        put(out, text, strlen(text))
        # Python writes 1e-07 where pydantic writes 1e-7.
        return scope != OPEN_AS_PYDANTIC or strchr(text, c"e") == NULL
    finally:
        PyMem_Free(text)


@cython.final
cdef class ValueFilter:
    """The compiled form of `model_plans.Accepted`."""

    cdef bint takes_any
    cdef bint takes_text
    cdef frozenset plain
    cdef frozenset models
    cdef tuple constants
    cdef ValueFilter items

    def __init__(self, accepted):
        self.plain, self.models = frozenset(accepted.plain), frozenset(accepted.models)
        self.takes_any = object in self.plain
        self.takes_text = self.takes_any or str in self.plain
        self.constants = tuple(accepted.constants)
        self.items = accepted.items and ValueFilter(accepted.items)

    cdef inline object plain_form(self, value):
        """Returns what to write for a value that is not a model or a typed list, or UNSURE."""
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
cdef class NativeField:
    """The compiled form of `model_plans.FieldPlan`."""

    cdef str name
    cdef str key
    cdef ValueFilter accepted
    cdef bint omits_none
    # A field such as an event's type has one usual value, which is written out in advance.
    cdef object constant
    cdef bytes constant_member

    def __init__(self, name, field):
        self.name, self.key = intern(name), intern(field.key)
        self.accepted, self.omits_none = ValueFilter(field.accepted), field.omits_none
        self.constant, text = next(iter(field.accepted.constants), (UNSURE, ""))
        self.constant_member = b",%b:%b" % (general.json_bytes(self.key), general.json_bytes(text))


@cython.final
cdef class NativePlan:
    """The compiled form of `model_plans.ModelPlan`, with the serializer that it was made for."""

    cdef tuple fields
    cdef frozenset reserved_keys
    cdef bint writes_null
    cdef bint writes_extras
    cdef object serializer

    def __init__(self, plan, serializer):
        self.serializer = serializer
        self.fields = tuple([NativeField(name, field) for name, field in plan.fields.items()])
        self.reserved_keys = plan.reserved_keys
        self.writes_null, self.writes_extras = plan.writes_null, plan.writes_extras

    cdef inline NativeField field_at(self, Py_ssize_t place, name):
        """Returns the field at this place if it has this name, or else None.

        pydantic writes fields in the instance's order, which need not be the declared one.
        """
        if place >= len(self.fields):
            return None
        cdef NativeField field = <NativeField>PyTuple_GET_ITEM(self.fields, place)
        return field if name is field.name or name == field.name else None

    cdef inline bint is_plain_extra(self, key, value) except -1:
        """Tells whether pydantic is known to write an undeclared field as it stands."""
        if type(key) is not str or key in self.reserved_keys or type(value) is float:
            return False
        return self.writes_extras and (value is not None or self.writes_null)


cdef dict model_members(model):
    """Returns a model as a dict, or None. The dict shares the model's open JSON, unchecked."""
    return members_of(model, max_depth - 1)


cdef bint write_model(Output* out, model, int levels) except -1:
    """Writes a model as pydantic would, or declines it if its plan does not cover it."""
    cdef NativePlan plan = plan_for(model)
    cdef dict values = declared_values(model, plan)
    cdef NativeField field
    cdef size_t offset = out.at - out.start
    cdef Py_ssize_t place = 0
    if values is None or levels < 0:
        return False
    for name, value in values.items():
        field = plan.field_at(place, name)
        place += 1
        if field is None:
            return False
        if value is None and field.omits_none:
            continue
        if value is field.constant:
            put(out, <char*>field.constant_member, len(field.constant_member))
            continue
        put_json_key(out, field.key)
        if value is None and not plan.writes_null:
            return False
        if type(value) is str and field.accepted.takes_text:
            put_json_string(out, value)
        elif not write_held(out, field.accepted, value, levels):
            return False
    extras = extras_of(model)
    if extras and not write_extras(out, plan, extras, levels):
        return False
    return enclose(out, offset, c"{", c"}") == 0


cdef bint write_extras(Output* out, NativePlan plan, dict extras, int levels) except -1:
    for key, value in extras.items():
        if not plan.is_plain_extra(key, value) or not write_key(out, key):
            return False
        if not write_value(out, value, OPEN_AS_PYDANTIC, levels):
            return False
    return True


cdef bint write_held(Output* out, ValueFilter accepted, value, int levels) except -1:
    """Writes the value of a model's field, if the field's plan accepts it."""
    cdef size_t offset = out.at - out.start
    if type(value) is list and accepted.items is not None:
        for item in <list>value:
            put_byte(out, c",")
            if levels <= 0 or not write_held(out, accepted.items, item, levels - 1):
                return False
        return enclose(out, offset, c"[", c"]") == 0
    if accepted.models and type(value) in accepted.models:
        return write_model(out, value, levels - 1)
    return write_value(out, accepted.plain_form(value), OPEN_AS_PYDANTIC, levels)


cdef dict members_of(model, int levels):
    """Returns the members that `write_model` would write, as a dict, or None to decline."""
    cdef NativePlan plan = plan_for(model)
    cdef dict members = {}, values = declared_values(model, plan)
    cdef NativeField field
    cdef Py_ssize_t place = 0
    if values is None or levels < 0:
        return None
    for name, value in values.items():
        field = plan.field_at(place, name)
        place += 1
        if field is None:
            return None
        if value is None and field.omits_none:
            continue
        value = held_value(field.accepted, value, levels)
        if value is UNSURE or (value is None and not plan.writes_null):
            return None
        members[field.key] = value
    extras = extras_of(model)
    return with_extras(members, plan, extras) if extras else members


cdef dict with_extras(dict members, NativePlan plan, dict extras):
    for key, value in extras.items():
        if not plan.is_plain_extra(key, value):
            return None
        members[key] = value
    return members


cdef object held_value(ValueFilter accepted, value, int levels):
    """Returns the value of a model's field with its models as dicts, or UNSURE."""
    cdef list items
    if type(value) is list and accepted.items is not None:
        items = []
        for item in <list>value:
            items.append(held_value(accepted.items, item, levels - 1))
            if items[-1] is UNSURE:
                return UNSURE
        return items
    if accepted.models and type(value) in accepted.models:
        members = members_of(value, levels - 1)
        return UNSURE if members is None else members
    return accepted.plain_form(value)


cdef inline dict declared_values(model, NativePlan plan):
    """Returns a model's `__dict__`, or None if it has no plan or another number of fields."""
    if plan is None:
        return None
    # The generic lookup passes over pydantic's __getattr__ hook.
    cdef dict values = PyObject_GenericGetAttr(model, "__dict__")
    return values if len(values) == len(plan.fields) else None


cdef inline dict extras_of(model):
    return PyObject_GenericGetAttr(model, "__pydantic_extra__")


cdef inline NativePlan plan_for(model):
    """Returns the plan of a model's class, which is made on first use, or None if it has none."""
    plan = plans.get(type(model), UNSURE)
    if plan is UNSURE:
        return new_plan(type(model))
    if plan is None:
        return None
    if <PyObject*>(<NativePlan>plan).serializer == _PyType_Lookup(Py_TYPE(model), SERIALIZER):
        return <NativePlan>plan
    # `model_rebuild` has given the class a new schema, which may hide more.
    return new_plan(type(model))


cdef NativePlan new_plan(model_class):
    from agui_codec.wire.model_plans import plan_model  # Slow to import.

    described = plan_model(model_class)
    if len(plans) >= MAX_MODEL_CLASSES:
        plans.clear()
    plan = None if described is None else NativePlan(described, getattr(model_class, SERIALIZER))
    plans[model_class] = plan
    return plan
