"""Reads and writes protobuf in Python, including all that the native fast paths decline.

No protobuf runtime is used. Google's stops at 100 nested messages, which is about 33 levels of
JSON, loses the order of keys, and takes seconds over a frame of many small values.

`wire_format` reads fields, varints and open JSON. `message_reader` makes an event of them, and
`writer` does the reverse. Both follow the messages of `schema/wire.py`, and call `irregular` for
the few whose shape differs from their JSON.
"""
