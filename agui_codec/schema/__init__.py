"""The table of the protocol's events and fields, and what is derived from it.

`protocol` describes AG-UI once, in the vocabulary of `kinds`. The `TypedDict`s, the `.proto` file,
the protobuf readers and writers, enforcement and the native engine's tables all derive from it, so
they cannot disagree, and a new field is one line.

`wire` derives the protobuf messages. `outline` says where objects nest. `event_kinds` numbers the
event types for the compiled stages, and `clean` tells when those stages can be skipped.

Two terms recur. *Open JSON* is a value whose contents the protocol leaves to the application, such
as a state or `metadata`. An event is *clean* if it has only known fields of the right types.
"""
