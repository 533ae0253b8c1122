"""Plain events to JSON."""

from cpython.conversion cimport PyOS_double_to_string
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free
from libc.math cimport isfinite
from libc.string cimport strchr, strlen

from agui_codec.schema.names cimport Name, NameTable, find_name, name_table, put_name
from kernels.writing cimport put, put_byte, put_json_integer, put_json_string

from agui_codec._base import limits
from agui_codec.schema.protocol import EVENT


cdef extern from "Python.h":
    int Py_DTSF_ADD_DOT_0


cdef int max_depth = limits.MAX_DEPTH
cdef NameTable* names = name_table()
cdef Name* type_name = find_name(names, "type")
cdef dict optional_keys_by_type = {
    event_type: frozenset(record.fields) - frozenset(record.required)
    for event_type, record in EVENT.members.items()
}


cdef bint write_json_event(Output* out, dict event) except -1:
    cdef unsigned char separator = c"{"
    cdef bint has_type = False
    cdef Name* name
    for key, value in event.items():
        if type(key) is not str:
            return False
        if value is None and is_optional_in(event, key):
            continue
        put_byte(out, separator)
        separator = c","
        name = find_name(names, key)
        if name == type_name:
            has_type = write_type(out, value)
        elif not write_described_member(out, name, key, value, max_depth - 1):
            return False
    put_byte(out, c"}")
    return has_type


cdef bint is_optional_in(dict event, key) except -1:
    event_type = event.get("type")
    return type(event_type) is str and key in optional_keys_by_type.get(event_type, ())


cdef inline bint write_type(Output* out, value) except -1:
    if type(value) is not str or len(<str>value) == 0:
        return False
    cdef Name* name = find_name(names, value)
    put_name(out, type_name, True)
    if name == NULL:
        put_json_string(out, value)
    else:
        put_name(out, name, False)
    return True


cdef inline bint write_described_member(
    Output* out, Name* name, key, value, int levels
) except -1:
    """Names alone cannot settle every None or snake_case key; the general path does."""
    if name == NULL:
        return write_open_member(out, key, value, OPEN, levels)
    if name.is_misspelt:
        return False
    put_name(out, name, True)
    if type(value) is str:
        put_json_string(out, value)
        return True
    if type(value) is int:
        return write_integer(out, value)
    if value is None or (type(value) is float and not isfinite(PyFloat_AS_DOUBLE(value))):
        return not name.is_optional and write_json(out, value, OPEN, levels)
    return write_json(out, value, DESCRIBED if name.holds_described else OPEN, levels)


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
        return write_described_member(out, find_name(names, key), key, value, levels)
    return write_open_member(out, key, value, scope, levels)


cdef inline bint write_open_member(Output* out, key, value, Scope scope, int levels) except -1:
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
