"""Fills the table of names from the protocol table."""

from libc.string cimport memcpy

from sys import intern

from agui_codec.schema.kinds import Basic, Choice, snake_case
from agui_codec.schema.protocol import FIELDS
from agui_codec.schema.wire import MESSAGES

cdef NameTable table
# Owns the strings that the table points to.
cdef list texts = []


cdef NameTable* name_table() noexcept:
    return &table


cdef PyObject* interned_name(str text) except NULL:
    return add(text).text


cdef Name* add(str text) except NULL:
    cdef bytes quoted = f'"{text}":'.encode("ascii")
    cdef size_t bucket = name_bucket(<const char*>quoted + 1, len(text))
    cdef Name* name = find_name(&table, text)
    if name != NULL:
        return name
    if len(texts) == MAX_NAMES or len(quoted) > <Py_ssize_t>sizeof(name.quoted):
        raise ValueError(f"the native engine has no room for the name {text}")
    name = &table.names[len(texts)]
    name.index, name.size = len(texts), len(text)
    texts.append(intern(text))
    name.text = table.texts[name.index] = <PyObject*>texts[-1]
    memcpy(name.quoted, <const char*>quoted, len(quoted))
    while table.buckets[bucket]:
        bucket = (bucket + 1) % NAME_BUCKETS
    table.buckets[bucket] = name.index + 1
    table.by_address[address_bucket(texts[-1])] = name.index
    return name


cdef int fill() except -1:
    cdef Name* name
    for field in FIELDS:
        name = add(field.name)
        name.is_optional |= not field.required
        name.holds_described |= not isinstance(field.kind, (Basic, Choice))
        if field.required and not field.name.islower():
            name = add(snake_case(field.name))
            name.is_misspelt = True
        for text in field.kind.values if isinstance(field.kind, Choice) else ():
            add(text)
    for message in MESSAGES:
        for field in message.fields:
            for text in (field.key, *(field.enum.values if field.enum else ())):
                add(text)
    return 0


fill()
