"""Nothing that a caller does may crash the interpreter or read outside a buffer."""

import gc
import sys
import threading
from contextlib import suppress

import pytest

from agui_codec import (
    CodecError,
    EventDecoder,
    FrameDecoder,
    SseDecoder,
    TruncatedRunError,
    decode_events,
    read_events,
)
from tests.support import (
    CORPUS_EVENTS,
    IS_FREE_THREADED,
    PROTOBUF,
    both_wires,
    drain,
    framed,
    pieces,
    run_python,
    sse,
)
from tests.support.protobuf_bytes import field
from tests.support.runs import STARTED, delta, event, snapshot, start, user

DELTA = delta("text", "m", "é\n", timestamp=1)


@pytest.fixture
def rapid_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def in_threads(*tasks):
    threads = [threading.Thread(target=task) for task in tasks]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@pytest.mark.parametrize(
    "reenter", [next, lambda decoder: decoder.push(b"x" * 9999), lambda decoder: decoder.finish()]
)
def test_callback_that_reenters_its_decoder(reenter):
    def on_warning(warning):
        with pytest.raises(RuntimeError, match="already running"):
            reenter(decoder)

    decoder = EventDecoder(PROTOBUF.content_type, on_warning=on_warning)
    body = framed(field(99)) + PROTOBUF.encode(DELTA)
    assert drain(decoder, pieces(body, 5)) == ([DELTA], None)


def test_callback_that_closes_its_stream():
    events = read_events(sse(event("NEW"), STARTED, STARTED), on_warning=lambda _: events.close())
    assert list(events) == [STARTED]


def test_error_in_a_callback_fails_the_decoder():
    decoder = EventDecoder(PROTOBUF.content_type, on_warning=lambda warning: 1 / 0)
    decoder.push(framed(field(99)) + PROTOBUF.encode(DELTA))
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            next(decoder)


def test_callback_cannot_end_its_stream_in_silence():
    body = PROTOBUF.encode(STARTED) + framed(field(99))
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        list(read_events(body, PROTOBUF.content_type, on_warning=lambda _: next(iter(()))))


@pytest.mark.parametrize("decoder_class", [SseDecoder, FrameDecoder, EventDecoder])
def test_decoder_that_was_never_initialized(decoder_class):
    decoder = decoder_class.__new__(decoder_class)
    for use in (lambda: decoder.push(b"data: x\n\n"), lambda: next(decoder)):
        with pytest.raises((TypeError, AttributeError)):
            use()


@both_wires
def test_event_that_changes_while_it_is_encoded(wire):
    class Vandal(dict):
        def items(self):
            sent.clear()
            messages.clear()
            gc.collect()
            return super().items()

    messages = [user("a" * 99) | {"metadata": Vandal(k=1)}, user("b")]
    sent = snapshot(*messages) | {"messages": messages}
    (decoded,) = decode_events(wire.encode(sent), wire.content_type)
    assert [message["content"] for message in decoded["messages"]] == ["a" * 99, "b"]


@both_wires
def test_event_that_another_thread_changes(wire, rapid_switching):
    sent, frames, done = snapshot(), [], threading.Event()

    def change():
        while not done.is_set():
            sent["messages"] += [user("x" * 99) | {"metadata": {"k": [1]}} for _ in range(9)]
            sent["metadata"] = {}
            sent["messages"][0]["metadata"].clear()
            sent["messages"].clear()
            del sent["metadata"]

    def encode():
        try:
            for _ in range(2000):
                # A container that changes size under a loop over it raises one of these.
                # Without the GIL such a loop may also skip a key, `type` included.
                with suppress(RuntimeError, IndexError, *[CodecError] * IS_FREE_THREADED):
                    frames.append(wire.encode(sent))
        finally:
            done.set()

    in_threads(change, encode)
    assert {each["type"] for each in decode_events(frames, wire.content_type)} == {sent["type"]}


@both_wires
def test_decoder_shared_by_threads_loses_nothing(wire, rapid_switching):
    decoder, pushed, received = EventDecoder(wire.content_type), [], []
    frame = wire.encode(DELTA)

    def work():
        for _ in range(1000):
            with suppress(RuntimeError):
                decoder.push(frame)
                pushed.append(DELTA)
                received.extend([next(decoder, None)])

    in_threads(*[work] * 4)
    assert [*filter(None, received), *decoder.finish()] == pushed != []


@both_wires
def test_stream_shared_by_threads(wire, rapid_switching):
    body = wire.body([STARTED, start("text", "m"), *[DELTA] * 3000])
    events, received = read_events(pieces(body, 999), wire.content_type), []

    def work():
        while True:
            with suppress(RuntimeError):
                try:
                    received.append(next(events))
                except (StopIteration, TruncatedRunError):
                    return

    in_threads(*[work] * 4)
    assert received.count(DELTA) == 3000


@both_wires
def test_every_prefix_of_every_event_in_a_buffer_of_its_exact_size(wire):
    """Under ASan this finds any read past the end. A long SSE payload is held at its exact size."""
    for case in CORPUS_EVENTS[1::3]:
        for keep_raw in (True, False):
            whole = wire.encode(case["event"])
            payload = whole[4:] if wire is PROTOBUF else whole[6:-2]
            for size in range(1, min(len(payload), 300)):
                cut = framed(payload[:size]) if wire is PROTOBUF else b"data: " + payload[:size]
                padded = cut if wire is PROTOBUF else b"data: " + payload[:size].rjust(600)
                for last in {cut, padded}:
                    decoder = EventDecoder(wire.content_type, keep_raw=keep_raw)
                    events, error = drain(decoder, [whole + last])
                    assert len(events) <= 1
                    assert isinstance(error, CodecError)


@pytest.mark.skipif(not IS_FREE_THREADED, reason="needs free threading")
def test_gil_stays_off():
    result = run_python(f"""
import sys, agui_codec
list(agui_codec.decode_events({sse(STARTED)!r}))
agui_codec.decode_message({field(99)!r}, on_warning=bool)
print(sys._is_gil_enabled())""")
    assert (result.stdout, result.stderr) == ("False\n", "")
