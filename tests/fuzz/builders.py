"""Targets that read one body with each builder, and compare each with the one that makes dicts."""

import re

import agui_codec
from agui_codec import Relay
from agui_codec.schema.protocol import EVENT
from tests.fuzz.reading import OPENING_BODIES, cut, split
from tests.support import PROTOBUF, SSE, collect, exact_size, exactly, framed
from tests.support.python_engine import python_engine
from tests.support.relays import MIDDLEWARE, relay_outcome
from tests.support.runs import read

TYPES = [name for name in EVENT.members if not name.endswith("_CHUNK")]
_MADE_UP_ID = re.compile(r"thinking-[0-9a-f]{32}")


def _shown(*values):
    return _MADE_UP_ID.sub("", repr(exactly(values)))


def _builders_agree(wire, body, options, size, compares):
    body = OPENING_BODIES[wire] + body
    chunks = [*map(exact_size, cut(body, size))]
    whole = read(exact_size(body), wire.content_type)
    types = {name for place, name in enumerate(TYPES) if options >> place % 8 & 1}
    chosen = read(chunks, wire.content_type, types=types)
    expected = [each for each in whole.events if each["type"] in types]
    assert _shown(*chosen) == _shown(expected, whole.error, whole.warnings)
    _relay_agrees(wire, body, chunks, whole, {"types": types, "middleware": [dict] * (options % 2)})
    if compares:
        warnings = []
        events = python_engine.read_events(body, wire.content_type, on_warning=warnings.append)
        assert _shown(*whole) == _shown(*collect(events), warnings)
        _relays_agree(wire, chunks, types if size % 2 else None, size // 2)


def _relays_agree(wire, chunks, types, choice):
    to, middleware = [SSE, PROTOBUF][choice % 2], [*MIDDLEWARE][choice // 2 % len(MIDDLEWARE)]
    options = wire, chunks, middleware, types, to
    assert _shown(relay_outcome(agui_codec, *options)) == _shown(
        relay_outcome(python_engine, *options)
    )


def _relay_agrees(wire, body, chunks, whole, options):
    warnings = []
    relay = Relay(wire.content_type, on_warning=warnings.append, **options)
    output = b"".join([*map(relay.feed, chunks), relay.finish()])
    relayed = read(output, wire.content_type)
    assert relayed.error is None
    if not options["middleware"]:
        assert _shown(relay.error, warnings) == _shown(whole.error, whole.warnings)
        assert whole.error or _shown(relayed.events) == _shown(whole.events)
        # What a relay has written is in plain form, so a second one copies it.
        assert b"".join(Relay(wire.content_type, on_warning=bool).stream(output)) == output


def fuzz_sse_builders(data, compares):
    options, size, body = split(data)
    _builders_agree(SSE, body, options, size, compares)


def fuzz_protobuf_builders(data, compares):
    options, size, body = split(data)
    _builders_agree(PROTOBUF, framed(*body.split(b"||")), options, size, compares)
