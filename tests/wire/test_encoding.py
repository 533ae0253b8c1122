import copy
import enum
import json
from collections import OrderedDict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from random import Random
from types import MappingProxyType
from uuid import UUID

import pytest
from hypothesis import given

from agui_codec import EncodeError, decode_events, encode_protobuf, encode_sse
from agui_codec.wire import general_encoders as general
from tests.support import (
    PROTOBUF,
    SSE,
    both_wires,
    exactly,
    needs_both_engines,
    nested_lists,
    strategies,
)

RUN = {"threadId": "t", "runId": "r"}
NAN = float("nan")


class Grain(str, enum.Enum):
    RYE = "rye"


class Size(enum.Enum):
    LARGE = 3


@dataclass
class Oven:
    lit_at: time
    note: str | None = None


def custom(value):
    return {"type": "CUSTOM", "name": "acme.x", "value": value}


def messages(*items):
    return {"type": "MESSAGES_SNAPSHOT", "messages": list(items)}


def finished(outcome):
    return {"type": "RUN_FINISHED", **RUN, "outcome": outcome}


def round_trip(wire, event):
    (decoded,) = decode_events(wire.encode(event), wire.content_type)
    return decoded


def refusal(wire, event):
    with pytest.raises(EncodeError) as raised:
        wire.encode(event)
    assert isinstance(raised.value, ValueError)
    assert raised.value.path in str(raised.value)
    return raised.value


@both_wires
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([NAN, float("inf"), float("-inf"), Decimal("NaN")], [None] * 4),
        (NAN, None),
        (datetime(2026, 3, 1, 7, 30, tzinfo=timezone.utc), "2026-03-01T07:30:00Z"),
        (datetime(2026, 3, 1, tzinfo=timezone(timedelta(hours=9))), "2026-03-01T00:00:00+09:00"),
        (datetime(2026, 3, 1, 0, 0, 0, 5), "2026-03-01T00:00:00.000005"),
        (date(2026, 3, 1), "2026-03-01"),
        (UUID(int=7), "00000000-0000-0000-0000-000000000007"),
        (Decimal("1.50"), "1.50"),
        ([Grain.RYE, Size.LARGE], ["rye", 3]),
        ((1, (2,)), [1, [2]]),
        ([{"b", "c", "a"}, frozenset([None])], [["a", "b", "c"], [None]]),
        (Oven(time(7, 30)), {"lit_at": "07:30:00", "note": None}),
        ([OrderedDict(z=1, a=None), MappingProxyType({})], [{"z": 1, "a": None}, {}]),
        ({2: "b", 1: "a", Grain.RYE: 0}, {"2": "b", "1": "a", "rye": 0}),
        ([type("S", (base,), {})(7) for base in (str, int)], ["7", 7]),
        ([[1]] * 2, [[1], [1]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_become_their_usual_json(wire, value, expected):
    assert exactly(round_trip(wire, custom(value))["value"]) == exactly(expected)


@both_wires
@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"timestamp": None, **custom(None), "rawEvent": None}, custom(None)),
        ({**finished(None), "result": NAN}, {"type": "RUN_FINISHED", **RUN}),
        (finished({"type": "success", "pendingToolCallIds": None}), finished({"type": "success"})),
        (
            messages({"id": "m", "role": "assistant", "content": None, "metadata": {"name": None}}),
            messages({"id": "m", "role": "assistant", "metadata": {"name": None}}),
        ),
        ({"type": "STATE_DELTA", "delta": [{"op": "add", "path": "", "value": None}]}, None),
        ({"type": "STATE_SNAPSHOT", "snapshot": {"timestamp": None, "message_id": 1}}, None),
        (
            messages({"id": "m", "role": "activity", "activityType": "", "content": {"id": None}}),
            None,
        ),
    ],
)
def test_none_is_omitted_only_where_it_is_not_data(wire, event, expected):
    before = copy.deepcopy(event)
    assert round_trip(wire, event) == (expected or event)
    assert event == before


def test_sse_is_one_line_and_keeps_every_character():
    text = "a\n\r\x0b\x0c\x1c\x85\u2028\u2029\ud83d é🌲"
    frame = encode_sse(custom({text: text}))
    assert len(frame.decode().splitlines()) == 2
    assert "é🌲".encode() in frame
    assert round_trip(SSE, custom({text: text})) == custom({text: text})


@pytest.mark.parametrize("length", [1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 32, 33, 64, 65, 513, 9000])
def test_sse_escapes_at_every_position(length):
    for position in {0, length // 2, length - 1, *range(min(length, 20))}:
        for special in '"\\\n\x00\x1f':
            event = custom("x" * position + special + "x" * (length - position - 1))
            assert round_trip(SSE, event) == event


def as_json_writes(value):
    text = json.dumps(custom(value), ensure_ascii=False, separators=(",", ":"))
    return f"data: {text}\n\n".encode()


@pytest.mark.parametrize(
    "alphabet", ["abcdefghijklmnopqrstuvwxyz_\x7f", "aé\n\xff", "a한\t", "🌲\x01"]
)
def test_sse_strings_of_every_length(alphabet):
    for length in (*range(70), 511, 512, 513, 20_000):
        text = (alphabet * length)[:length]
        assert encode_sse(custom({text: [text]})) == as_json_writes({text: [text]})


def test_sse_numbers():
    random = Random(1)
    edges = [10**power + step for power in range(20) for step in (-1, 0, 1)]
    integers = [*edges, 2**63 - 1, 2**63, *(random.getrandbits(n % 63 + 1) for n in range(3000))]
    floats = [number / 10**places for number in integers for places in (0, 2, 4, 6, 7)]
    for number in (*integers, *floats):
        assert encode_sse(custom([number, -number])) == as_json_writes([number, -number])


def test_sse_carries_what_the_protocol_does_not_describe():
    event = {"extra": None, "type": "FUTURE", "big": [10**30, -(2**63)], "snake_key": 1}
    assert exactly(round_trip(SSE, {**event, "timestamp": None})) == exactly(event)


def cycle():
    loop = {"items": []}
    loop["items"] += [0, (loop,)]
    return loop


@both_wires
@pytest.mark.parametrize(
    ("event", "path", "cause"),
    [
        (custom(cycle()), "/value/items/1/0", "cycle"),
        (custom({"a/b": [object()]}), "/value/a~1b/0", "type object"),
        (custom({"\x1b": b""}), "/value/\\x1b", "type bytes"),
        (custom({(1,): 1}), "/value", "key of type tuple"),
        (custom({1: "a", "1": "b"}), "/value/1", "two keys"),
        (custom(10**5000), "/value", "digits"),
        ({"name": "x"}, "/type", "non-empty string"),
        ({"type": ""}, "/type", "non-empty string"),
        ([custom(1)], "", "got list"),
        ({"type": "STEP_STARTED", "step_name": "x"}, "/stepName", "camelCase"),
        (
            messages({"id": "m", "role": "tool", "content": "", "tool_call_id": "c"}),
            "/messages/0/toolCallId",
            "'tool_call_id'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_no_wire_can_carry(wire, event, path, cause):
    error = refusal(wire, event)
    assert error.path == path
    assert cause in str(error)


@both_wires
def test_nesting_limit(wire):
    assert round_trip(wire, custom(nested_lists(127))) == custom(nested_lists(127))
    for levels in (128, 5000):
        assert "deeper than 128" in str(refusal(wire, custom(nested_lists(levels))))


@pytest.mark.parametrize(
    ("event", "path", "cause"),
    [
        (custom({"n": [2**53 + 1]}), "/value/n/0", "beyond"),
        (custom(-(2**64)), "/value", "beyond"),
        ({**custom(1), "timestamp": 2**53}, "/timestamp", "beyond"),
        ({**custom(1), "timestamp": True}, "/timestamp", "expected an integer, got bool"),
        ({**custom(1), "timestamp": 1.5}, "/timestamp", "expected an integer"),
        ({**custom(1), "metadata": []}, "/metadata", "expected an object"),
        ({**custom(1), "name": None}, "/name", "expected a string, got None"),
        ({**custom(1), "name": "\ud83d"}, "/name", "lone surrogate"),
        (custom({"\ude00": 1}), "/value/\\ude00", "lone surrogate"),
        ({**custom(1), "extra": 1}, "/extra", "no such field"),
        ({"type": "CUSTOM", "name": "x"}, "/value", "missing"),
        ({"type": "FUTURE"}, "/type", "unknown type 'FUTURE'"),
        ({"type": "STATE_DELTA", "delta": {}}, "/delta", "expected a list"),
        ({"type": "STATE_DELTA", "delta": [{"op": "inc", "path": ""}]}, "/delta/0/op", "one of"),
        (messages({"id": "m", "role": "user"}), "/messages/0/content", "missing"),
        (messages({"id": "m", "role": "system", "content": []}), "/messages/0/content", "a string"),
        (
            messages({"id": "m", "role": "user", "content": [{"type": "binary"}]}),
            "/messages/0/content/0/type",
            "unknown type",
        ),
        (
            finished(
                {"type": "interrupt", "interrupts": [{"id": "", "reason": "", "metadata": 5}]}
            ),
            "/outcome/interrupts/0/metadata",
            "an object",
        ),
        (finished("success"), "/outcome", "expected an object"),
        (finished({"type": "success", "why": 1}), "/outcome/why", "no such field"),
        (finished({"type": "interrupt"}), "/outcome/interrupts", "missing"),
        (finished({"type": "interrupt", "interrupts": [1]}), "/outcome/interrupts/0", "an object"),
        ({**finished(None), "interrupts": []}, "/interrupts", "no such field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_protobuf_cannot_carry(event, path, cause):
    error = refusal(PROTOBUF, event)
    assert error.path == path
    assert cause in str(error)


def test_protobuf_takes_a_whole_float_as_an_integer():
    assert exactly(round_trip(PROTOBUF, {**custom(1), "timestamp": 1e3})["timestamp"]) == "1000"


def test_protobuf_carries_an_unknown_outcome_and_role():
    for event in (finished({"type": "paused"}), messages({"id": "m", "role": "oracle"})):
        assert round_trip(PROTOBUF, event) == event


def test_protobuf_loses_the_extra_members_of_a_patch_operation():
    operation = {"op": "remove", "path": "/a"}
    event = {"type": "STATE_DELTA", "delta": [{**operation, "note": "x"}]}
    assert round_trip(PROTOBUF, event)["delta"] == [operation]


@both_wires
@pytest.mark.parametrize("size", [120, 127, 128, 2030, 16383, 16384, 2**21])
def test_lengths_across_varint_boundaries(wire, size):
    event = custom({"ascii": ["x" * size], "wide": "é" * (size // 2)})
    assert round_trip(wire, event) == event


def outcome(encode, event):
    try:
        return encode(event)
    except EncodeError as error:
        return exactly(error)


@needs_both_engines
@given(strategies.events | strategies.events.flatmap(strategies.mistaken))
def test_engines_agree(event):
    assert outcome(encode_sse, event) == outcome(general.encode_sse, event)
    assert outcome(encode_protobuf, event) == outcome(general.encode_protobuf, event)
