"""Writes protobuf by hand, so that tests can make what no encoder would."""

import struct

from agui_codec.schema.wire import ENVELOPE, EVENT_TYPE


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *values):
    if values and isinstance(values[0], int):
        return varint(number << 3) + varint(values[0])
    if values and isinstance(values[0], float):
        return varint(number << 3 | 1) + struct.pack("<d", values[0])
    body = b"".join(value.encode() if isinstance(value, str) else value for value in values)
    return varint(number << 3 | 2) + varint(len(body)) + body


def base(event_type, *fields):
    return field(1, field(1, EVENT_TYPE.enum.values.index(event_type)), *fields)


def arm(event_type, *fields):
    return field(ENVELOPE.by_key[event_type].number, *fields)


def message(event_type, *fields):
    return arm(event_type, base(event_type), *fields)


def entry(key, *value):
    return field(1, field(1, key), field(2, *value))
