"""Message classes for the protobuf runtime, in a pool of our own.

They read the same bytes as `ag_ui.proto`, but are declared for what we need to see:

- Every field has presence, and arms are in no oneof, so that two arms can be refused.
- Strings are bytes, because runtimes differ in whether they check UTF-8.
- A map is a list of entries, which keeps its order.
- Elements of described lists, and open JSON, are bytes that are parsed when they are reached.
  This bounds memory, and lets a payload be passed over.
- `Value` is unrolled for some levels, and then holds bytes again, because the runtime stops at
  100 nested messages.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from agui_codec.schema.wire import MESSAGES, WireField, WireType, declared_fields

UNROLLED_LEVELS = 16

_Field = descriptor_pb2.FieldDescriptorProto
_BYTES = _Field.TYPE_BYTES
_SCALARS = {
    WireType.STRING: _BYTES,
    WireType.BOOL: _Field.TYPE_BOOL,
    WireType.INT64: _Field.TYPE_INT64,
    WireType.ENUM: _Field.TYPE_INT32,
}


def _flat_name(name: str) -> str:
    return name.replace(".", "")


def _field(number: int, name: str, holds: Any, repeated: bool = False, **options: int) -> Any:
    """`holds` is a scalar type or a message's name."""
    label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
    held: dict[str, Any] = {"type": holds}
    if isinstance(holds, str):
        held = {"type": _Field.TYPE_MESSAGE, "type_name": f".agui_codec.{_flat_name(holds)}"}
    return _Field(number=number, name=name, label=label, **held, **options)  # type: ignore[arg-type]


def _described(field: WireField) -> Any:
    if field.type in _SCALARS:
        return _field(field.number, field.name, _SCALARS[field.type], field.repeated)
    if field.message and not field.repeated:
        return _field(field.number, field.name, field.message.name)
    # Joining the repeats of a singular message is the same as merging them.
    return _field(field.number, field.name, _BYTES, repeated=True)


def _add_json_level(file: Any, level: int) -> None:
    is_last = level == UNROLLED_LEVELS - 1
    kinds = [
        ("null_value", _Field.TYPE_INT32),
        ("number_value", _Field.TYPE_DOUBLE),
        ("string_value", _BYTES),
        ("bool_value", _Field.TYPE_BOOL),
        ("struct_value", f"Struct{level}"),
        ("list_value", f"List{level}"),
    ]
    fields = [_field(number, *kind, oneof_index=0) for number, kind in enumerate(kinds, 1)]
    file.message_type.add(name=f"Value{level}", field=fields).oneof_decl.add(name="kind")
    entry = [_field(1, "key", _BYTES), _field(2, "value", f"Value{level}")]
    file.message_type.add(name=f"Entry{level}", field=entry)
    for name, item in (("Struct", "Entry"), ("List", "Value")):
        items = _field(1, "items", _BYTES if is_last else f"{item}{level + 1}", repeated=True)
        file.message_type.add(name=f"{name}{level}", field=[items])


def _build_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="agui_codec.proto", package="agui_codec")
    for message in MESSAGES:
        fields = [_described(field) for field in declared_fields(message)]
        file.message_type.add(name=_flat_name(message.name), field=fields)
    for level in range(UNROLLED_LEVELS):
        _add_json_level(file, level)
    file.message_type.add(name="Unknown")
    pool: Any = descriptor_pool.DescriptorPool()
    built = pool.AddSerializedFile(file.SerializeToString()).message_types_by_name
    return {name: message_factory.GetMessageClass(each) for name, each in built.items()}


_CLASSES = _build_classes()


def parse(name: str, data: bytes) -> Any:
    return _CLASSES[_flat_name(name)].FromString(data)
