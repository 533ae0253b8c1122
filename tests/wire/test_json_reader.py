"""The decoder gives exactly what `json.loads` gives, whatever it remembers of earlier events."""

import gc
import json
import random
import struct
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import EventDecoder, InvalidEventError, decode_events, read_events
from agui_codec.wire import decoders, json_payload
from agui_codec.wire.decoders import read_json_object
from tests.support import (
    IS_SANITIZED,
    both_wires,
    conformance_cases,
    drain,
    exactly,
    needs_both_engines,
    nested_lists,
    read_json_lines,
    sse,
    strategies,
)
from tests.support.python_engine import python_engine
from tests.support.runs import FAILED, STARTED, delta, event

# After this many like events, the native engine reads the next by how it differs from them.
ENOUGH = 20
RAW = '{"type":"RAW","event":%s}'


@pytest.fixture
def no_general_path(monkeypatch):
    """On the native engine, what is valid must not need `json`."""
    if decoders.__file__.endswith((".so", ".pyd")):
        monkeypatch.setattr(json_payload, "read_payload", None)


def check_as_json_loads(*payloads):
    events, error = drain(EventDecoder(), [sse(*payloads)])
    assert exactly((events, error)) == exactly(([*map(json.loads, payloads)], None))


@conformance_cases(lambda folder: read_json_lines(folder / "json" / "accepted.jsonl"))
def test_public_accepted_text(case, no_general_path):
    payload = RAW.encode() % bytes.fromhex(case["hex"])
    body = b"".join(b"data:" + line + b"\n" for line in payload.splitlines()) + b"\n"
    assert exactly(list(decode_events(body * ENOUGH))) == exactly([json.loads(payload)] * ENOUGH)


def floats(draw):
    number = struct.unpack("d", draw.randbytes(8))[0]
    digits = str(draw.getrandbits(draw.choice([8, 30, 52, 53, 54, 64, 90])))
    cut = draw.randint(1, len(digits))
    yield repr(number) if number - number == 0 else "0.0"
    yield repr(round(draw.uniform(-1000, 1000), draw.randint(0, 16)))
    yield f"-{digits[:cut]}.{digits[cut:] or 0}"
    yield f"{digits}{draw.choice('eE')}{draw.choice(['', '+', '-', '-00'])}{draw.randint(0, 30)}"
    yield f"0.{'0' * draw.randint(0, 25)}{digits}e{draw.randint(-330, 330)}"


def test_floats_are_rounded_correctly(no_general_path):
    draw = random.Random(7)
    edges = "9007199254740992.0,9007199254740993.0,1e22,1e23,1e-22,1e-23,5e-324,2e-324,-0e0,0e999"
    texts = [text for _ in range(8000) for text in floats(draw)]
    check_as_json_loads(RAW % f"[{edges},{','.join(texts)}]")


def test_strings_that_differ_only_in_the_middle(no_general_path):
    """They fall into the same places of the cache."""
    texts = [f"head-of-it{n:0{width}}tail-of-it" for n in range(9) for width in (1, 9, 44, 45)]
    texts += ["", "\0", "a", "a\0", "aa", "aaa", "aba", "aaaa", "aaaaa", "a" * 8, "a" * 9]
    check_as_json_loads(*[RAW % json.dumps(dict.fromkeys(texts, texts))] * 2)


SCALARS = [
    *("1", "12", "120", "-1", "1.5", "1e3", "true", "false", "null", '""', '"a"', '"ab"', '"é"'),
    *(r'"\n"', r'"\ud83d"', r'"a\""', "[]", "[1]", "{}", '{"k":1}', "1 ", "1,2", '"a', "01", ""),
]


@pytest.mark.parametrize(
    "template",
    [
        '{"type":"RAW","event":{"a":[%s,{"b":7}],"c":[]},"source":"s"}',
        '{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":%s}',
        '{"type": "TEXT_MESSAGE_CONTENT", "timestamp": %s, "messageId": "m", "delta": "x"}',
        '{"type":"STATE_DELTA","delta":[{"op":"add","path":%s,"value":1}]}',
        '{"type":"RAW","event":{"k":[1,2],"j":0,"k":%s}}',
        '{"type":"RAW","event":1,"event":%s}',
        '{"event":0,"type":"RAW","type":%s}',
    ],
)
@pytest.mark.parametrize("usual", ["12", '"a"', '""', "[1]"])
def test_one_value_differs_from_that_of_many_like_events(template, usual):
    body = sse(*[template % usual] * ENOUGH, *(template % other for other in SCALARS))
    assert exactly(drain(EventDecoder(), [body])) == exactly(
        drain(python_engine.EventDecoder(), [body])
    )


@needs_both_engines
@given(strategies.events, st.data())
def test_damage_to_one_of_many_like_events(sent, data):
    payload = json.dumps(sent, ensure_ascii=data.draw(st.booleans())).encode()
    damaged = [data.draw(strategies.damaged(payload, strategies.json_fragments)) for _ in range(9)]
    chunks = [sse(*[payload] * ENOUGH, *damaged)]
    for keep_raw in (True, False):
        native, python = (
            EventDecoder(keep_raw=keep_raw),
            python_engine.EventDecoder(keep_raw=keep_raw),
        )
        assert exactly(drain(native, chunks)) == exactly(drain(python, chunks))


def containers_of(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers_of(member)


@both_wires
def test_like_events_share_no_container(wire):
    sent = event("RAW", event={"a": [[], {}, {"b": 1, "c": [2]}], "d": "e"}, metadata={})
    for received in decode_events(wire.body([sent] * 200), wire.content_type):
        assert received == sent
        for container in [*containers_of(received)]:
            container.update(changed=1) if isinstance(container, dict) else container.append(1)


@both_wires
def test_streams_with_other_options_share_a_thread(wire):
    sent = [delta("text", "m", rawEvent="r"), event("RAW", event="e")] * ENOUGH
    whole, stripped = (
        decode_events(wire.body(sent), wire.content_type, keep_raw=keep) for keep in (True, False)
    )
    assert [next(whole) for _ in sent] == sent
    assert list(stripped) == [delta("text", "m")] * ENOUGH


@both_wires
@pytest.mark.parametrize("ending", ["read to its end", "dropped", "failed"])
def test_text_does_not_outlive_its_stream(wire, ending):
    """Only short keys are kept for the process."""
    sent = [delta("text", "secret id", metadata={"a long key " * 5: "a secret"})] * 99
    decoder = EventDecoder(wire.content_type, max_frame_size=999)
    decoder.push(wire.body(sent))
    *_, last = decoder
    texts = [last["messageId"], *next(iter(last["metadata"].items()))]
    del last, _
    if ending == "dropped":
        del decoder
    else:
        drain(decoder, [b"x" * 9999 if ending == "failed" else b""])
    alone = ["".join(["no other", "reference"])]
    assert [sys.getrefcount(each) for each in texts] == [sys.getrefcount(x) for x in alone] * 3


@both_wires
def test_finalizer_that_reads_another_stream_in_the_middle_of_an_event(wire):
    """Before Python 3.12 a collection can start while the decoder makes a container."""
    sent = [event("RAW", event={"a": [{"n": n, "m": "x"}] * 3, "b": "y"}) for n in range(200)]
    other = wire.body([event("RAW", event={"n": "other", "m": []})] * ENOUGH)

    def read_another(phase, info):
        list(decode_events(other, wire.content_type))

    body, threshold = wire.body(sent), gc.get_threshold()
    gc.callbacks.append(read_another)
    gc.set_threshold(97)
    try:
        received = list(decode_events(body, wire.content_type))
    finally:
        gc.set_threshold(*threshold)
        gc.callbacks.remove(read_another)
    assert received == sent


@pytest.mark.parametrize("is_enabled", [True, False])
def test_collector_is_left_as_it_was(is_enabled):
    large = [[0]] * 9999
    (gc.enable if is_enabled else gc.disable)()
    try:
        good, bad = decode_events(sse(event("RAW", event=large), RAW % f"[{large},]"))
        assert (good["event"], type(bad), gc.isenabled()) == (large, InvalidEventError, is_enabled)
    finally:
        gc.enable()


@needs_both_engines
@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer's frames are several times as large")
@both_wires
@pytest.mark.parametrize("keep_raw", [True, False])
def test_deepest_nesting_fits_a_stack_of_128_kib(wire, keep_raw):
    objects = 1
    for _ in range(127):
        objects = {"k": objects}
    sent = [event("STATE_SNAPSHOT", snapshot=v, rawEvent=v) for v in (objects, nested_lists(127))]
    body, received = wire.body([STARTED, *sent * ENOUGH, FAILED]), []
    events = read_events(body, wire.content_type, keep_raw=keep_raw)
    usual = threading.stack_size(128 * 1024)
    try:
        thread = threading.Thread(target=received.extend, args=[events])
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert [each["snapshot"] for each in received[-3:-1]] == [objects, nested_lists(127)]


@needs_both_engines
def test_whole_document():
    assert read_json_object(' {"a":\n[1, "é"]}\r\n'.encode()) == {"a": [1, "é"]}
    for doubt in (b"[]", b"{} x", b'{"a":"\xed\xa0\x80\\n"}', b'{"a":NaN}', b""):
        assert read_json_object(doubt) is None
