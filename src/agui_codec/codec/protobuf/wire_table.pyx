"""The wire messages of `agui_codec.schema.wire`, in a form that C code reads quickly."""

cimport cython
from libc.string cimport memset

from agui_codec.schema.names cimport find_name, name_table

from sys import intern
from threading import local

from agui_codec.codec.protobuf.irregular import FLATTEN
from agui_codec.codec.protobuf.irregular import NEST
from agui_codec.schema.wire import BASE, BASE_FIELD, ENVELOPE, WireType, declared_fields


cdef extern from *:
    const bint IS_FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


@cython.final
cdef class Field:
    def __init__(self, field):
        is_varint = field.type in (WireType.BOOL, WireType.INT64, WireType.ENUM)
        self.tag = field.number << 3 | (VARINT if is_varint else DELIMITED)
        self.key = intern(field.key)
        self.type = field.type.value
        self.message = Message(field.message) if field.message else None
        self.enum_names = tuple(map(intern, field.enum.values)) if field.enum else ()
        number_names(self.enum_numbers, self.enum_names)
        self.levels = len(field.path) + field.repeated
        self.repeated = field.repeated
        self.is_implicit, self.omits_none = field.is_implicit, field.omits_none
        self.decodes_empty, self.is_raw = field.decodes_empty, field.is_raw
        self.needs_object = field.needs_object


@cython.final
cdef class Message:
    def __init__(self, message):
        self.fields = tuple([Field(field) for field in message.fields])
        self.highest_number = message.fields[-1].number
        self.nest, self.flatten = NEST.get(message.name), FLATTEN.get(message.name)
        if message.tag:
            index_arms(self, intern(message.tag))
            return
        shared = BASE.fields if declared_fields(message)[0] is BASE_FIELD else ()
        self.all_fields = (1 << len(message.fields)) - 1
        self.required_fields = sum([f.required << i for i, f in enumerate(message.fields)])
        self.first_place = len(shared)
        self.place_count = number_names(self.places, [f.key for f in (*shared, *message.fields)])
        if self.place_count > MAX_FIELDS or self.highest_number > MAX_FIELDS:
            raise ValueError(f"{message.name} has more fields than the native engine provides for")


cdef int number_names(int8_t* numbers, texts) except -1:
    memset(numbers, -1, MAX_NAMES)
    for number, text in enumerate(texts):
        numbers[find_name(name_table(), text).index] = number
    return len(texts)


cdef int index_arms(Message oneof, str tag) except -1:
    cdef Field arm
    cdef int tag_index = find_name(name_table(), tag).index
    oneof.tag = tag
    oneof.arms_by_number = [None] * (oneof.highest_number + 1)
    number_names(oneof.places, [arm.key for arm in oneof.fields])
    for arm in oneof.fields:
        oneof.arms_by_number[arm.tag >> 3] = arm
        # The tag of a part or a source is in no field; a place of its own makes it a known key.
        if arm.message.places[tag_index] < 0:
            arm.message.places[tag_index] = arm.message.place_count
            arm.message.place_count += 1
    return 0


cdef Message envelope = Message(ENVELOPE)
cdef Field base_field = Field(BASE_FIELD)
cdef object per_thread = local()


cdef Message envelope_table():
    return envelope


cdef Field base_field_table():
    return base_field


cdef tuple tables_for_this_thread():
    """The envelope and the base field. Without the GIL, sharing them contends on every field."""
    if not IS_FREE_THREADED:
        return envelope, base_field
    if not hasattr(per_thread, "tables"):
        per_thread.tables = Message(ENVELOPE), Field(BASE_FIELD)
    return per_thread.tables
