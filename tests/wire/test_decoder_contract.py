"""What all three decoders promise alike."""

import array
import pickle
from typing import NamedTuple

import pytest

import agui_codec
from agui_codec import (
    CodecError,
    ConfigError,
    EventDecoder,
    FrameDecoder,
    FrameTooLargeError,
    SseDecoder,
    SseFrame,
)
from tests.support import drain, exactly, framed, pieces, sse


class Subject(NamedTuple):
    build: type
    frame: bytes
    item: object


SUBJECTS = {
    "sse": Subject(SseDecoder, sse("oak!"), SseFrame("oak!")),
    "prefix": Subject(FrameDecoder, framed(b"oak!"), b"oak!"),
    "events": Subject(EventDecoder, sse('{"type":"A"}'), {"type": "A"}),
}


@pytest.fixture(params=SUBJECTS)
def subject(request):
    return SUBJECTS[request.param]


def strided(data):
    return memoryview(bytes(byte for byte in data for _ in range(2)))[::2]


@pytest.mark.parametrize(
    "convert",
    [bytearray, memoryview, strided, lambda data: array.array("H", data), type("B", (bytes,), {})],
)
def test_any_bytes_like_chunk(subject, convert):
    assert drain(subject.build(), [convert(subject.frame * 2)]) == ([subject.item] * 2, None)


@pytest.mark.parametrize("chunk", ["text", 5, None, [1]])
def test_other_chunks_are_refused_and_do_no_harm(subject, chunk):
    decoder = subject.build()
    with pytest.raises(TypeError, match=f"bytes-like object, not {type(chunk).__name__}"):
        decoder.push(chunk)
    assert drain(decoder, [subject.frame]) == ([subject.item], None)


def test_buffer_may_be_reused_and_resized_after_push(subject):
    decoder, buffer = subject.build(), bytearray()
    for piece in pieces(subject.frame * 3, 7):
        buffer += piece
        decoder.push(buffer)
        buffer[:] = bytes(1000)
        buffer.clear()
    assert list(decoder.finish()) == [subject.item] * 3


def test_push_while_half_drained(subject):
    decoder = subject.build()
    decoder.push(subject.frame * 2 + subject.frame[:3])
    assert next(decoder) == subject.item
    decoder.push(subject.frame[3:])
    assert list(decoder) == [subject.item] * 2


def test_finish_ends_the_body(subject):
    decoder = subject.build()
    decoder.push(subject.frame)
    assert list(decoder.finish()) == [subject.item]
    assert list(decoder.finish()) == []
    with pytest.raises(RuntimeError, match="after finish"):
        decoder.push(subject.frame)


def test_fatal_error_comes_after_the_good_items_and_stays(subject):
    decoder = subject.build(max_frame_size=100)
    items, error = drain(decoder, [subject.frame + b"x" * 200 + b"\n\n" + subject.frame])
    assert items == [subject.item]
    for use in (lambda: next(decoder), lambda: decoder.push(subject.frame), decoder.finish):
        with pytest.raises(FrameTooLargeError) as again:
            use()
        assert again.value is error


@pytest.mark.parametrize("cap", [0, -1, 1.5, "8", None, True])
def test_unusable_cap(subject, cap):
    with pytest.raises(ConfigError, match="max_frame_size"):
        subject.build(max_frame_size=cap)


def test_enormous_cap(subject):
    decoder = subject.build(max_frame_size=10**30)
    assert drain(decoder, pieces(subject.frame, 1)) == ([subject.item], None)


@pytest.mark.parametrize("name", [name for name in agui_codec.__all__ if name.endswith("Error")])
def test_errors_pickle_with_their_details(name):
    error = getattr(agui_codec, name)("what happened")
    error.offset = 7
    assert isinstance(error, CodecError)
    assert exactly(pickle.loads(pickle.dumps(error))) == exactly(error)
