"""Plain events to JSON. No Python code runs while one is written; see members.h."""

from cpython.conversion cimport PyOS_double_to_string
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free
from cpython.ref cimport PyObject
from libc.math cimport isfinite
from libc.string cimport strchr, strlen

from agui_codec.schema.names cimport Name, NameTable, find_name, name_table
from kernels.inspecting cimport has_surrogate
from kernels.writing cimport (
    enclose,
    is_type_key,
    may_be_snake_case,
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

from agui_codec._base import limits
from agui_codec.schema.protocol import EVENT


cdef extern from "Python.h":
    int Py_DTSF_ADD_DOT_0


cdef int max_depth = limits.MAX_DEPTH
cdef NameTable* names = name_table()
cdef dict optional_keys_by_type = {
    event_type: frozenset(record.fields) - frozenset(record.required)
    for event_type, record in EVENT.members.items()
}


cdef bint write_json_event(Output* out, dict event) except -1:
    """Writes only an event that will be read back as it is, at least where it is described."""
    cdef bint has_type = False
    return write_described_object(out, event, max_depth - 1, &has_type) and has_type


cdef dict without_absent(dict event):
    """A copy without the event's own optional fields that are None, or None if it has none."""
    event_type = event.get("type")
    if type(event_type) is not str:
        return None
    optional = optional_keys_by_type.get(event_type, ())
    cdef dict kept = {
        key: value for key, value in event.items() if value is not None or key not in optional
    }
    return kept if len(kept) < len(event) else None


cdef bint write_described_object(Output* out, dict members, int levels, bint* has_type) except -1:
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
    cdef Name* name = find_name(names, key)
    return name != NULL and name.is_misspelt


cdef bint write_described_value(Output* out, Name* name, value, int levels) except -1:
    """Names alone cannot settle every None; the general path does."""
    if name == NULL:
        return write_json(out, value, OPEN, levels)
    if value is None or (type(value) is float and not isfinite(PyFloat_AS_DOUBLE(value))):
        return not name.is_optional and write_json(out, value, OPEN, levels)
    return write_json(out, value, DESCRIBED if name.holds_described else OPEN, levels)


cdef bint write_json(Output* out, value, Scope scope, int levels) except -1:
    return write_value(out, value, scope, levels)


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


cdef bint write_key(Output* out, key) except -1:
    """pydantic refuses a lone surrogate in a key, and this key may be from a model."""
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
