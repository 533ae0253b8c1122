"""Plain events to JSON."""

from cpython.conversion cimport PyOS_double_to_string
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free
from libc.math cimport isfinite
from libc.string cimport strchr, strlen

from agui_codec._native.output cimport put, put_byte, put_json_integer, put_json_string

from agui_codec import limits
from agui_codec.schema.kinds import Basic, Choice, snake_case
from agui_codec.schema.protocol import EVENT
from agui_codec.schema.walk import FIELDS


cdef extern from "Python.h":
    int Py_DTSF_ADD_DOT_0


cdef int max_depth = limits.MAX_DEPTH

# By name alone, whatever record a key is in. Wherever that is too coarse, the general path decides.
cdef frozenset misspelt_keys = frozenset(
    {snake_case(field.name) for field in FIELDS if field.required}
    - {field.name for field in FIELDS}
)
cdef frozenset described_keys = frozenset(
    {field.name for field in FIELDS if not isinstance(field.kind, (Basic, Choice))}
)
cdef frozenset optional_keys = frozenset({field.name for field in FIELDS if not field.required})
cdef dict optional_keys_by_type = {
    event_type: frozenset(record.fields) - frozenset(record.required)
    for event_type, record in EVENT.members.items()
}


cdef bint write_json_event(Output* out, dict event) except -1:
    cdef unsigned char separator = c"{"
    event_type = event.get("type")
    if type(event_type) is not str or len(<str>event_type) == 0:
        return False
    for key, value in event.items():
        if type(key) is not str:
            return False
        if value is None and key in optional_keys_by_type.get(event_type, ()):
            continue
        put_byte(out, separator)
        separator = c","
        if not write_described_member(out, key, value, max_depth - 1):
            return False
    put_byte(out, c"}")
    return True


cdef inline bint write_described_member(Output* out, key, value, int levels) except -1:
    if key in misspelt_keys:
        return False
    put_json_string(out, key)
    put_byte(out, c":")
    if type(value) is str:
        put_json_string(out, value)
        return True
    if type(value) is int:
        return write_integer(out, value)
    if value is None or (type(value) is float and not isfinite(PyFloat_AS_DOUBLE(value))):
        return key not in optional_keys and write_json(out, value, OPEN, levels)
    return write_json(out, value, DESCRIBED if key in described_keys else OPEN, levels)


cdef bint write_json(Output* out, value, Scope scope, int levels) except -1:
    if type(value) is str:
        put_json_string(out, value)
    elif type(value) is dict:
        return levels > 0 and write_object(out, <dict>value, scope, levels - 1)
    elif type(value) is list:
        return levels > 0 and write_array(out, <list>value, scope, levels - 1)
    elif type(value) is int:
        return write_integer(out, value)
    elif type(value) is float:
        return write_float(out, PyFloat_AS_DOUBLE(value), scope)
    elif value is None:
        put(out, b"null", 4)
    elif value is True:
        put(out, b"true", 4)
    elif value is False:
        put(out, b"false", 5)
    else:
        return False
    return True


cdef bint write_object(Output* out, dict members, Scope scope, int levels) except -1:
    cdef bint is_first = True
    put_byte(out, c"{")
    for key, value in members.items():
        if not is_first:
            put_byte(out, c",")
        is_first = False
        if type(key) is not str or not write_member(out, key, value, scope, levels):
            return False
    put_byte(out, c"}")
    return True


cdef inline bint write_member(Output* out, key, value, Scope scope, int levels) except -1:
    if scope == DESCRIBED:
        return write_described_member(out, key, value, levels)
    put_json_string(out, key)
    put_byte(out, c":")
    return write_json(out, value, scope, levels)


cdef bint write_array(Output* out, list items, Scope scope, int levels) except -1:
    cdef bint is_first = True
    put_byte(out, c"[")
    for item in items:
        if not is_first:
            put_byte(out, c",")
        is_first = False
        if not write_json(out, item, scope, levels):
            return False
    put_byte(out, c"]")
    return True


cdef inline bint write_integer(Output* out, value) except -1:
    cdef int overflow
    cdef long long number = PyLong_AsLongLongAndOverflow(value, &overflow)
    put_json_integer(out, number)
    return not overflow


cdef bint write_float(Output* out, double number, Scope scope) except -1:
    if not isfinite(number):
        put(out, b"null", 4)
        return True
    cdef char* text = PyOS_double_to_string(number, c"r", 0, Py_DTSF_ADD_DOT_0, NULL)
    try:
        put(out, text, strlen(text))
        # Python writes 1e-07 where pydantic writes 1e-7.
        return scope != OPEN_AS_PYDANTIC or strchr(text, c"e") == NULL
    finally:
        PyMem_Free(text)
