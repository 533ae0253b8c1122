"""Whatever a relay sends, the reference client reads as the events that the relay checked."""

import pytest

from agui_codec import Relay
from tests.interop.mutations import mutated_streams
from tests.interop.node import ask_node
from tests.support import PROTOBUF, SSE, both_wires, pieces
from tests.support.relays import odd_bodies, without_tool_calls
from tests.support.runs import read

SETTINGS = [
    {},
    {"types": {"TOOL_CALL_START"}, "middleware": [without_tool_calls]},
    {"middleware": [dict]},
]


def as_the_reference_reads(bodies, wire):
    questions = [{"body": body.hex(), "contentType": wire.content_type} for body in bodies]
    return ask_node("relayed.js", questions)


def relayed(bodies, wire, to):
    outputs = []
    for number, body in enumerate(bodies):
        options = SETTINGS[number % len(SETTINGS)]
        relay = Relay(wire.content_type, to=to.content_type, on_warning=bool, **options)
        outputs.append(b"".join(relay.stream(pieces(body, 1 + number * 7))))
    return outputs


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
def test_unusual_forms_are_read_as_we_read_them(wire, to):
    bodies = odd_bodies(wire, 150)
    expected = [{"error": None, "events": read(body, wire.content_type).events} for body in bodies]
    assert as_the_reference_reads(relayed(bodies, wire, to), to) == expected


@both_wires
def test_without_a_relay_many_are_not(wire):
    bodies = odd_bodies(wire, 100)
    ours = [read(body, wire.content_type).events for body in bodies]
    theirs = [each["events"] for each in as_the_reference_reads(bodies, wire)]
    assert sum(map(list.__ne__, ours, theirs)) > 4


@both_wires
def test_broken_runs_end_in_a_way_that_the_reference_accepts(wire):
    outputs = relayed([*map(SSE.body, mutated_streams(400))], SSE, wire)
    expected = [{"error": None, "events": read(each, wire.content_type).events} for each in outputs]
    assert as_the_reference_reads(outputs, wire) == expected
