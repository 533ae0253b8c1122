import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import FrameDecoder, FrameTooLargeError, TruncatedRunError
from tests.support import (
    MIB,
    chunkings,
    drain,
    exactly,
    framed,
    measures_memory,
    needs_both_engines,
    pieces,
    split_at,
    strategies,
)
from tests.support.python_engine import python_engine


def test_frames_in_any_chunks():
    frames = [b"oak", b"", b"\0" * 300, b""]
    for chunks in chunkings(framed(*frames)):
        assert drain(FrameDecoder(), chunks) == (frames, None)


def test_next_frame_tells_an_empty_frame_from_none():
    decoder = FrameDecoder()
    decoder.push(framed(b"") + b"\0\0")
    assert (decoder.next_frame(), decoder.next_frame()) == (b"", None)


@pytest.mark.parametrize("kept", range(1, 7))
def test_body_cut_in_a_header_or_a_frame(kept):
    for chunks in chunkings(framed(b"oak") + framed(b"elm")[:kept]):
        frames, error = drain(FrameDecoder(), chunks)
        assert frames == [b"oak"]
        assert (type(error), error.offset) == (TruncatedRunError, 7)


@pytest.mark.parametrize("declared", [8 * MIB + 1, 2**31, 2**32 - 1])
def test_length_over_the_cap_is_refused_at_its_header(declared):
    decoder = FrameDecoder()
    decoder.push(framed(b"oak") + declared.to_bytes(4, "big"))
    assert decoder.next_frame() == b"oak"
    with pytest.raises(FrameTooLargeError, match=f"byte 7 declares {declared} bytes"):
        decoder.next_frame()


def test_frame_of_exactly_the_cap_passes():
    assert drain(FrameDecoder(), pieces(framed(b"x" * 8 * MIB), 4096)) == ([b"x" * 8 * MIB], None)


@measures_memory
def test_memory_follows_the_bytes_that_arrived():
    decoder = FrameDecoder(max_frame_size=2**32)
    tracemalloc.start()
    decoder.push((2**28).to_bytes(4, "big") + b"x" * 100)
    assert decoder.next_frame() is None
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000


bodies = st.lists(st.binary(max_size=12).map(framed) | st.binary(max_size=3)).map(b"".join)


@given(bodies, strategies.cuts)
def test_chunking_never_matters(body, cuts):
    whole = exactly(drain(FrameDecoder(10), [body]))
    assert exactly(drain(FrameDecoder(10), split_at(body, cuts))) == whole


@needs_both_engines
@given(bodies, strategies.cuts)
def test_engines_agree(body, cuts):
    chunks = split_at(body, cuts)
    native, python = FrameDecoder(10), python_engine.FrameDecoder(10)
    assert exactly(drain(native, chunks)) == exactly(drain(python, chunks))
