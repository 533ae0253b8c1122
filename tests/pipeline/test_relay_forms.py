"""What a relay sends, every client reads as the events that were checked."""

import json

import pytest

from agui_codec import Relay, decode_events, encode_message
from tests.support import PROTOBUF, SSE, both_wires, framed, pieces, sse
from tests.support.protobuf_bytes import field
from tests.support.relays import DISGUISED, odd_bodies, without_tool_calls
from tests.support.runs import FINISHED, STARTED, chunk, event, fed, read, run_input, snapshot, user

every_setting = pytest.mark.parametrize(
    "options",
    [
        {},
        {"types": {"TOOL_CALL_START"}, "middleware": [without_tool_calls]},
        {"middleware": [dict]},
    ],
    ids=["plain", "guard", "middleware"],
)


def relayed(body, wire=SSE, size=10**6, **options):
    relay = Relay(wire.content_type, on_warning=bool, **options)
    output = b"".join(relay.stream(pieces(body, size)))
    assert relay.error is None
    return output


def as_a_careless_client_reads(body):
    """It ends lines as `str.splitlines` does, parses each alone, and keeps the first equal key."""
    events = []
    for line in body.decode().splitlines():
        if line and not line.startswith((":", "id:", "event:", "retry:")):
            text = line.removeprefix("data: ")
            events.append(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])))
    return events


@every_setting
@pytest.mark.parametrize("frame", DISGUISED)
@pytest.mark.parametrize("size", [1, 10**6])
def test_frame_that_clients_read_differently_is_rewritten(options, frame, size):
    body = sse(STARTED) + frame.encode() + sse(FINISHED)
    output = relayed(body, size=size, **options)
    assert fed(as_a_careless_client_reads(output)).events == read(body).events
    assert b"\r" not in output


@every_setting
@both_wires
def test_any_form_gives_the_checked_events_in_plain_form(options, wire):
    for number, body in enumerate(odd_bodies(wire, 40)):
        output = relayed(body, wire, size=number * 9 + 1, **options)
        assert read(output, wire.content_type).events == read(body, wire.content_type).events
        assert relayed(output, wire) == output
        if wire is SSE:
            assert as_a_careless_client_reads(output) == list(decode_events(output))


def test_line_separator_is_escaped_in_whichever_chunk_it_comes():
    plain, odd = (event("CUSTOM", name="n", value=each) for each in ["é", "\u2028"])
    raw = SSE.encode(odd).replace(rb"\u2028", "\u2028".encode())
    chunks = [sse(STARTED, plain), raw, sse(plain), sse(plain) + raw + raw, sse(FINISHED)]
    output = b"".join(Relay().stream(chunks))
    assert as_a_careless_client_reads(output) == read(b"".join(chunks)).events


def test_key_that_stands_twice_in_a_message_is_written_once():
    frame = SSE.encode(snapshot(user("hi")))
    twice = frame.replace(b'"role":', b'"role":"system","role":')
    assert relayed(sse(STARTED) + twice + sse(FINISHED)) == sse(STARTED) + frame + sse(FINISHED)


@every_setting
@both_wires
def test_values_that_the_reference_client_rejects_are_taken_out(options, wire):
    entries = [{"interruptId": "i", "status": status} for status in ("later", "resolved")]
    sent = [
        STARTED | {"input": run_input(tools=[], context=[], resume=entries)},
        chunk("text", "m", role="model", delta="x"),
        event("REASONING_ENCRYPTED_VALUE", subtype="other", entityId="m", encryptedValue="e"),
        FINISHED,
    ]
    assert list(decode_events(relayed(wire.body(sent), wire, **options), wire.content_type)) == [
        STARTED | {"input": run_input(tools=[], context=[], resume=entries[1:])},
        chunk("text", "m", delta="x"),
        FINISHED,
    ]


def custom(*fields):
    """Returns a CUSTOM event on protobuf, with these fields after its name."""
    *_, base = encode_message(event("CUSTOM", name="n", value=1)).partition(b"\x0a")
    return field(11, b"\x0a" + base[:3] + field(2, b"n") + b"".join(fields))


VALUE = field(3, field(3, b"v"))


@pytest.mark.parametrize(
    "message",
    [
        custom(field(2, b"n"), VALUE),
        custom(field(3, field(3, b"other")), VALUE),
        custom(field(3, b"\x20\x01" + field(3, b"v"))),
        custom(VALUE) + field(99),
        custom(VALUE, b"\x20\x01"),
    ],
    ids=["name twice", "value twice", "two kinds", "two events", "wrong wire type"],
)
def test_ambiguous_protobuf_is_encoded_again(message):
    first, last = PROTOBUF.encode(STARTED), PROTOBUF.encode(FINISHED)
    assert relayed(first + framed(message) + last, PROTOBUF) == first + framed(custom(VALUE)) + last


@pytest.mark.parametrize("value", [b"", field(2)], ids=["no value", "no kind"])
def test_protobuf_member_without_a_value_is_sent_as_null(value):
    member = field(3, field(5, field(1, field(1, b"a") + value)))
    body = PROTOBUF.encode(STARTED) + framed(custom(member)) + PROTOBUF.encode(FINISHED)
    null = event("CUSTOM", name="n", value={"a": None})
    assert relayed(body, PROTOBUF) == PROTOBUF.body([STARTED, null, FINISHED])


def test_newer_protobuf_field_is_passed_on():
    body = PROTOBUF.encode(STARTED) + framed(custom(VALUE, field(50, b"newer")))
    body += PROTOBUF.encode(FINISHED)
    assert relayed(body, PROTOBUF) == body
