"""Checks events against the protocol, and runs a decoder and the checks together. It does no I/O.

`pipeline.Pipeline` takes each event as it was sent through these stages, in this order:

- `compat` translates the forms from before 1.0, and the caller's middleware runs next.
- `enforcement` strips what is unknown, with a warning, and refuses what is malformed.
- `chunks` expands the *_CHUNK shorthand into start, delta and end events.
- `ordering` checks that the event fits what its run has open.
- `output` queues it for delivery, and words the warnings and errors.

The last three read an event through an `EventView`, which the native reader can fill without
building a dict. An event that it found clean skips compatibility and enforcement.

`reader` puts a decoder in front of a pipeline, and `adapters` has `read_events` and the other
functions that drive one from an iterable. `relay` is a reader that passes the checked bytes on.
`redaction` and `nulls` are the middleware that the package provides.
"""
