"""The wire messages of `agui_codec.schema.wire`, as C structs that are never changed or freed."""

from libc.string cimport memset

from agui_codec.schema.names cimport find_name, interned_name, name_table
from kernels.tables cimport allocate_for_good, kept_for_good

from agui_codec.wire.protobuf.irregular import FLATTEN, NEST
from agui_codec.schema.wire import BASE, BASE_FIELD, ENVELOPE, declared_fields

# The address of each message that has been built.
cdef dict built = {}


cdef int fill_field(Field* field, described) except -1:
    field.tag = described.tag
    field.type = described.type.value
    field.key = interned_name(described.key) if described.key else NULL
    field.name = find_name(name_table(), described.key)
    field.message = message_for(described.message) if described.message else NULL
    if described.enum:
        names = tuple([<object>interned_name(name) for name in described.enum.values])
        field.enum_names = kept_for_good(names)
        field.enum_numbers = <int8_t*>allocate_for_good(MAX_NAMES)
        number_names(field.enum_numbers, names)
    field.levels = described.levels
    field.repeated = described.repeated
    field.is_implicit, field.omits_none = described.is_implicit, described.omits_none
    field.has_default = (described.is_implicit or described.decodes_empty) and not described.inside
    field.needs_object, field.is_raw = described.needs_object, described.is_raw
    return 0


cdef Message* message_for(described) except NULL:
    if described in built:
        return <Message*><size_t>built[described]
    cdef Message* message = <Message*>allocate_for_good(sizeof(Message))
    message.field_count = len(described.fields)
    message.fields = <Field*>allocate_for_good(message.field_count * sizeof(Field))
    for place, field in enumerate(described.fields):
        fill_field(&message.fields[<int>place], field)
    message.highest_number = described.fields[-1].number
    if described.name in NEST:
        message.nest = kept_for_good(NEST[described.name])
        message.flatten = kept_for_good(FLATTEN[described.name])
    if described.tag:
        index_arms(message, described)
    else:
        index_fields(message, described)
    built[described] = <size_t>message
    return message


cdef int index_fields(Message* message, described) except -1:
    shared = BASE.fields if declared_fields(described)[0] is BASE_FIELD else ()
    keys = [field.key for field in (*shared, *described.fields)]
    if len(keys) > MAX_FIELDS or message.highest_number > MAX_FIELDS:
        raise ValueError(f"{described.name} has more fields than the native engine provides for")
    message.all_fields = (1 << message.field_count) - 1
    message.required_fields = sum([f.required << i for i, f in enumerate(described.fields)])
    message.first_place = len(shared)
    message.place_count = number_names(message.places, keys)
    return 0


cdef int index_arms(Message* oneof, described) except -1:
    cdef Field arm
    cdef int tag_index = find_name(name_table(), described.tag).index
    if oneof.highest_number != <uint32_t>oneof.field_count:
        raise ValueError(f"the native engine provides for no gap in the arms of {described.name}")
    oneof.tag = interned_name(described.tag)
    number_names(oneof.places, [field.key for field in described.fields])
    for arm in oneof.fields[:oneof.field_count]:
        # The tag of a part or a source is in no field; a place of its own makes it a known key.
        if arm.message.places[tag_index] < 0:
            arm.message.places[tag_index] = arm.message.place_count
            arm.message.place_count += 1
    return 0


cdef int number_names(int8_t* numbers, texts) except -1:
    memset(numbers, -1, MAX_NAMES)
    for number, text in enumerate(texts):
        numbers[find_name(name_table(), text).index] = number
    return len(texts)


cdef Message* envelope = message_for(ENVELOPE)
cdef Field base_field
fill_field(&base_field, BASE_FIELD)


cdef Message* envelope_table() noexcept:
    return envelope


cdef Field* base_field_table() noexcept:
    return &base_field
