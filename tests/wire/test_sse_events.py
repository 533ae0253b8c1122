import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import (
    DecodeError,
    EventDecoder,
    InvalidEventError,
    SseDecoder,
    TruncatedRunError,
    decode_events,
)
from tests.support import (
    chunkings,
    collect,
    drain,
    every_recording,
    exactly,
    needs_both_engines,
    pieces,
    recorded_events,
    split_at,
    sse,
    strategies,
)
from tests.support.python_engine import python_engine

GOOD = {"type": "A"}
PLACES = [
    '{"type":"A","x":%s}',
    '{"type":"A","delta":%s}',
    '{"type":"A","x":[%s]}',
    '{"type":"RAW","event":%s}',
]
# The native engine reads an event that is like many before it by how it differs.
PRIMERS = ['{"type":"RAW","event":""}'] * 20


def decode(*payloads):
    return list(decode_events(sse(*payloads)))


@every_recording
@pytest.mark.parametrize("chunk_size", [1, 61, 1 << 20])
def test_recording(recording, chunk_size):
    events = list(decode_events(pieces(recording.read_bytes(), chunk_size)))
    assert exactly(events) == exactly(recorded_events(recording))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "value",
    [
        *("0", "-0", "-0.0", "1.0", "1e3", "1E+3", "1e-7", "1e999", "-1e999", "0.1" + "0" * 900),
        *(str(n) for n in (10**18 - 1, 10**18, 2**53 + 1, 2**63, -(2**63) - 1, 2**64, 10**400)),
        *("19999999999999999999", "-19999999999999999999", "19446744073709551617"),
        *("true", "false", "null", '""', '"\x7f"', '"é한🌲\u2028"', r'"\"\\\/\b\f\n\r\t\u0000"'),
        *(r'"\ud83d"', r'"\ude00\ud83d"', r'"\ud83d\ude00"', r'"\ud83d\u00e9"', r'"\uD83Dx"'),
        '"' + r"é\n" * 500 + '"',
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_values_equal_json_loads(place, value):
    assert exactly(decode(*PRIMERS, place % value)[-1]) == exactly(json.loads(place % value))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "value",
    [
        *("NaN", "Infinity", "-Infinity", "01", "-", "+1", "1.", ".5", "1e", "1e+", "0x1", "1 2"),
        *("tru", "nulll", "True", "'a'", '"a', '"\t"', r'"\x41"', r'"\u12"', r'"\u12g4"', "1,"),
        "9" * 5000,
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_values_that_are_not_json(place, value):
    *_, item, after = decode(*PRIMERS, place % value, GOOD)
    assert isinstance(item, InvalidEventError)
    assert (item.payload, after) == (place % value, GOOD)


@pytest.mark.parametrize(
    "payload",
    [
        ' {\t"z" : 1 , "type" : "FUTURE" } ',
        '{"type":"A","delta":"a","type":"B","delta":"b"}',
        r'{"\u0074ype":"\u0041","é":1,"":2}',
        json.dumps({"type": "A", "delta": "", **{f"k{i}": i for i in range(40)}}),
        json.dumps({"type": "A", "delta": "", "a": 1, "b": 2, "c": 3, "d": 4}),
        json.dumps({"type": "A", "delta": "", "messageId": "m" * 300}),
    ],
)
def test_unusual_objects_read_the_same_each_time(payload):
    assert exactly(decode(payload, payload)) == exactly([json.loads(payload)] * 2)


def test_interleaved_messages_keep_their_ids():
    events = [
        {"type": "A", "messageId": f"m{i % lanes}", "delta": str(i)}
        for lanes in (1, 2, 12)
        for i in range(30)
    ]
    assert decode(*events) == events


def test_each_event_is_a_fresh_object():
    event = {"type": "A", "messageId": "m", "delta": "x"}
    for item in decode_events(sse(event) * 3):
        assert item == event
        item["messageId"] = item["extra"] = "changed"


def test_payload_over_several_data_lines():
    assert list(decode_events(b'data: {"type":\r\ndata: "A"}\r\n\r\n')) == [GOOD]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        ("[DONE]", "is not JSON"),
        ('{"type":"A"}{"type":"B"}', "is not JSON"),
        ('{"type":"A"', "is not JSON"),
        ('\ufeff{"type":"A"}', "is not JSON"),
        ('[{"type":"A"}]', "is not a JSON object"),
        ("null", "is not a JSON object"),
        ("{}", 'has no "type"'),
        ('{"type":""}', 'has no "type"'),
        ('{"type":1,"delta":""}', 'has no "type"'),
        ('{"type":["A"]}', 'has no "type"'),
    ],
)
def test_invalid_payload_is_yielded_and_the_stream_goes_on(payload, cause):
    before, item, after = decode(GOOD, payload, GOOD)
    assert before == after == GOOD
    assert f"the payload at byte {len(sse(GOOD))} {cause}" in str(item)
    assert repr(payload) in str(item)


def test_invalid_payload_is_shown_clipped_and_escaped():
    (item,) = decode("\x1b[2J\u2028" + "x" * 10000)
    assert str(item).isprintable()
    assert len(str(item)) < 300


@pytest.mark.parametrize(
    "use", [lambda item: item["type"], lambda item: item.get("type"), lambda item: "type" in item]
)
def test_using_an_invalid_item_as_an_event_raises_it(use):
    (item,) = decode("[DONE]")
    with pytest.raises(InvalidEventError) as raised:
        use(item)
    assert raised.value is item


def test_empty_data_is_a_keep_alive():
    body = b"data:\n\ndata\ndata\n\ndata:  \n\n" + sse(GOOD) + b"data:"
    assert list(decode_events(body)) == [GOOD]


def test_body_cut_anywhere_in_its_last_payload_is_truncated():
    payload = r'{"type":"A","delta":"é🌲\"}\\\u00e9","x":[-1.5e3,true,{}]}'.encode()
    for kept in range(1, len(payload)):
        for chunks in chunkings(sse(GOOD) + b"data: " + payload[:kept]):
            events, error = drain(EventDecoder(), chunks)
            assert (events, type(error)) == ([GOOD], TruncatedRunError)


@pytest.mark.parametrize("ending", [b"", b"\n", b"\r"])
def test_whole_last_payload_needs_no_blank_line(ending):
    assert list(decode_events(b'data: {"type":"A"}' + ending)) == [GOOD]
    for payload in (b"[DONE]", b'{"type":NaN}'):
        (item,) = decode_events(b"data: " + payload + ending)
        assert isinstance(item, InvalidEventError)


@pytest.mark.parametrize(("opener", "closer"), [("[", "]"), ('{"k":', "}")])
def test_nesting_limit(opener, closer):
    def nested(levels):
        return '{"type":"A","x":' + opener * (levels - 1) + "1" + closer * (levels - 1) + "}"

    allowed, *refused = decode(nested(128), nested(129), nested(500_000), opener * 500_000)
    assert allowed == json.loads(nested(128))
    assert ["deeper than 128 levels" in str(item) for item in refused] == [True] * 3


def test_width_and_brackets_in_strings_are_not_depth():
    event = {"type": "A", "wide": [[{}]] * 500, "text": ["\\", '"' + "[" * 500]}
    assert decode(event) == [event]


@pytest.mark.parametrize("header", ["TEXT/Event-Stream", " text/event-stream ; charset=latin-1"])
def test_content_type_as_servers_send_it(header):
    assert list(decode_events(sse('{"type":"é"}'), header)) == [{"type": "é"}]


@pytest.mark.parametrize("between", [b"\n", b" \r\n", b"\r", b"\nid: 2\nevent: x\n", b""])
@pytest.mark.parametrize("ending", [b"", b"\n", b"\n\n"])
def test_events_with_no_blank_line_between_them_are_named(between, ending):
    line = b'data: {"type":"A"}'
    first, error = decode_events(line + b"\n\n" + between.join([line] * 3) + ending)
    assert (first, type(error)) == ({"type": "A"}, InvalidEventError)
    assert "at byte 20 holds several events with no blank line between them" in str(error)


@given(strategies.json_payloads(), strategies.cuts)
def test_any_json_in_any_chunks_equals_json_loads(payloads, cuts):
    events, error = collect(decode_events(split_at(sse(*payloads), cuts)))
    assert exactly((events, error)) == exactly(([json.loads(each) for each in payloads], None))


@needs_both_engines
@given(strategies.json_payloads(), st.data())
def test_engines_agree_on_damaged_json(payloads, data):
    damaged = [data.draw(strategies.damaged(each, strategies.json_fragments)) for each in payloads]
    chunks = [sse(*payloads, *damaged)[: -data.draw(st.integers(1, 4))]]
    assert exactly(drain(EventDecoder(), chunks)) == exactly(
        drain(python_engine.EventDecoder(), chunks)
    )


@needs_both_engines
@given(strategies.sse_bodies, strategies.cuts)
def test_engines_agree_on_awkward_streams(body, cuts):
    native = drain(EventDecoder(), split_at(body, cuts))
    assert exactly(native) == exactly(drain(python_engine.EventDecoder(), [body]))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"type":"A"}\n{"type":"B"}\n', "looks like JSON or JSON lines"),
        (b'\xef\xbb\xbf\r\n [\r\n{"data": 1}]', "looks like a JSON array"),
        (b"<html>\n\n<p>data: none</p>", "looks like an HTML page"),
        (b"Bad gateway\x1b", r"is not an event stream.*'Bad gateway\\x1b'"),
    ],
)
def test_body_with_text_but_no_sse(body, cause):
    for chunks in chunkings(body):
        with pytest.raises(DecodeError, match=cause):
            list(decode_events(chunks))
    assert drain(SseDecoder(), [body]) == ([], None)


@pytest.mark.parametrize("body", [b"", b" \n\r\n", b"oak\n: ping\n", b"id\nash", b"oak\ndata:\n\n"])
def test_body_without_events_that_is_sse_all_the_same(body):
    assert list(decode_events(body)) == []
