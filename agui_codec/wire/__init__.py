"""Turns bytes into events and events into bytes, as Server-Sent Events and as protobuf.

Nothing here does I/O, and decoders do not validate: they give events as they were sent, and
`pipeline` checks them. So whether a stream is accepted depends on neither the engine nor where its
chunks are cut.

To read, `decoders` has a framer find each payload (`sse` or `length_prefix`), and a parser make its
dict (`json_payload` or `protobuf`). `media` tells from a header which wire that is. To write,
`values` converts an event to plain JSON, which `general_encoders` spells for either wire.

The native engine is only a fast path. It handles the input that it is sure of, and leaves the rest,
errors included, to this Python code. It writes and builds pydantic models itself only where
`model_plans` and `build_plans` show that pydantic would give the same result.
"""
