import dataclasses
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import (
    DecodeError,
    FrameTooLargeError,
    InvalidEventError,
    SseDecoder,
    SseFrame,
    TruncatedRunError,
)
from agui_codec.wire import sse_frame
from tests.support import (
    CORPUS,
    MIB,
    chunkings,
    drain,
    exactly,
    needs_both_engines,
    pieces,
    read_json_lines,
    split_at,
    sse,
    strategies,
)
from tests.support.python_engine import python_engine

CASES = read_json_lines(CORPUS / "sse-cases.jsonl")
CASE_ERRORS = {None: type(None), "invalid-utf8": DecodeError, "truncated": TruncatedRunError}
BOM = b"\xef\xbb\xbf"


def payloads(chunks, **options):
    frames, error = drain(SseDecoder(**options), chunks)
    return [frame.data for frame in frames], error


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_corpus_case(case):
    as_given = [bytes.fromhex(chunk) for chunk in case["chunks"]]
    for chunks in [as_given, *chunkings(b"".join(as_given))]:
        data, error = payloads(chunks)
        assert data == case["frames"]
        assert type(error) is CASE_ERRORS[case["error"]]


def test_frame_ending_in_cr_does_not_wait_for_the_next_byte():
    decoder = SseDecoder()
    decoder.push(b"data: oak\r")
    assert decoder.next_frame() is None
    decoder.push(b"\r")
    assert decoder.next_frame() == SseFrame("oak")
    decoder.push(b"\n")
    assert decoder.next_frame() is None


@pytest.mark.parametrize(
    ("body", "frames"),
    [
        (b"event: tick\nid: 7\nretry: 900\ndata: a\n\n", [("a", "tick", "7", 900)]),
        (b"event:x\nid:7\ndata:a\n\ndata:b\n\n", [("a", "x", "7", None), ("b", None, "7", None)]),
        (b"event: x\n\nretry: 5\n\ndata: a\n\n", [("a", None, None, 5)]),
        (b"id: 1\nid: a\0b\ndata: a\n\n", [("a", None, "1", None)]),
        (b"id: 1\n\nid\nevent\ndata: a\n\n", [("a", "", "", None)]),
        (b"data: a\nevent: late", [("a", "late", None, None)]),
        (BOM + b"event: x\ndata: a\n\n", [("a", "x", None, None)]),
    ],
)
def test_fields(body, frames):
    for chunks in chunkings(body):
        assert drain(SseDecoder(), chunks) == ([SseFrame(*frame) for frame in frames], None)


@pytest.mark.parametrize("value", ["soon", "-1", "1.5", " 1", "٣", "", "9" * 5000])
def test_retry_that_is_not_a_number_is_ignored(value):
    frames, _ = drain(SseDecoder(), [f"retry: {value}\ndata: a\n\n".encode()])
    assert frames == [SseFrame("a")]


def test_frame_is_a_value():
    frame = SseFrame("a", "tick", "7", 900)
    assert {pickle.loads(pickle.dumps(frame))} == {frame} != {SseFrame("a")}
    assert repr(frame) == "SseFrame(data='a', event='tick', id='7', retry=900)"


def test_to_event():
    assert SseFrame('{"type":"A"}').to_event() == {"type": "A"}
    with pytest.raises(InvalidEventError, match="DONE"):
        SseFrame("[DONE]").to_event()


@pytest.mark.parametrize("line", [b"data: ", b": ", b"event: ", b"other"])
def test_invalid_utf8_gives_its_offset(line):
    before = BOM + b"data: ok\r\n\r\n" + line + "é".encode() * 20
    for chunks in chunkings(before + b"\xff\n\n"):
        data, error = payloads(chunks)
        assert data == ["ok"]
        assert (type(error), error.offset) == (DecodeError, len(before))
        assert str(len(before)) in str(error)


@pytest.mark.parametrize("lead", range(0x80, 0x100))
def test_utf8_verdict_is_pythons(lead):
    for second in (0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0):
        for rest in (b"", b"\x80", b"\x80\xbf", b"\x80a", b"a\x80"):
            text = bytes([lead, second]) + rest
            is_valid = text.decode(errors="ignore").encode() == text
            assert (payloads([b":" + text + b"\n"])[1] is None) == is_valid


@pytest.mark.parametrize(
    "template",
    [b"data: %s\n\n", b"data:%s\r\n\r\n", BOM + b"data: %s", b"event: long name\ndata: %s\n\n"],
)
def test_cap_counts_the_payload(template):
    for chunks in chunkings(template % (b"x" * 10)):
        assert payloads(chunks, max_frame_size=10) == (["x" * 10], None)
    for chunks in chunkings(template % (b"x" * 11)):
        assert type(payloads(chunks, max_frame_size=10)[1]) is FrameTooLargeError


def test_cap_counts_the_line_feeds_that_join_data():
    for chunks in chunkings(sse("a") + b"data: ab\ndata: c\n\ndata: ab\ndata: c\ndata\n\n"):
        data, error = payloads(chunks, max_frame_size=4)
        assert data == ["a", "ab\nc"]
        assert (type(error), error.offset) == (FrameTooLargeError, 27)


@pytest.mark.parametrize("chunk_size", [4096, 16 * MIB])
def test_default_cap_is_8_mib(chunk_size):
    data, error = payloads(pieces(sse(b"x" * 8 * MIB, b"x" * (8 * MIB + 1)), chunk_size))
    assert [len(payload) for payload in data] == [8 * MIB]
    assert (type(error), error.offset) == (FrameTooLargeError, 8 * MIB + 8)


def test_cap_is_not_per_chunk():
    decoder = SseDecoder()
    decoder.push(sse(b"x" * 1016) * 65536)
    assert sum(1 for _ in decoder) == 65536


@pytest.mark.parametrize(
    ("start", "repeated"), [(b"data: ", b"x"), (b": ", b"x"), (b"", b"x"), (b"", b"data:\n")]
)
def test_endless_frame_is_refused_before_the_body_ends(start, repeated):
    decoder = SseDecoder(max_frame_size=100)
    decoder.push(start + repeated * 107)
    with pytest.raises(FrameTooLargeError, match=r"byte 0 .*100 bytes"):
        decoder.next_frame()


@pytest.mark.parametrize("heartbeat", [b": ping\n", b": ping\n\n", b"event: ping\n", b"\n"])
def test_heartbeats_never_reach_the_cap(heartbeat):
    body = b"data: a\n" + heartbeat * 5000 + b"\n"
    assert payloads(pieces(body, 7), max_frame_size=16) == (["a"], None)


def test_crlf_on_every_boundary_of_a_large_chunk():
    body = b"data:a\r\ndata:bc\r\n\r\n" * 70000
    assert payloads([body]) == (["a\nbc"] * 70000, None)


@given(strategies.sse_bodies, strategies.cuts, st.sampled_from([1, 4, 25, 1000]))
def test_chunking_never_matters(body, cuts, cap):
    whole = exactly(drain(SseDecoder(cap), [body]))
    assert exactly(drain(SseDecoder(cap), split_at(body, cuts))) == whole
    assert exactly(drain(SseDecoder(cap), pieces(body, 1))) == whole


@needs_both_engines
@given(strategies.sse_bodies, strategies.cuts, st.sampled_from([1, 4, 25, 1000]))
def test_engines_agree(body, cuts, cap):
    chunks = split_at(body, cuts)
    assert exactly(drain(SseDecoder(cap), chunks)) == exactly(
        drain(python_engine.SseDecoder(cap), chunks)
    )


def test_frame_is_a_frozen_dataclass():
    (frame,), _ = drain(SseDecoder(), [b"event: e\nid: 1\nretry: 2\ndata: d\n\n"])
    assert type(frame) is SseFrame is sse_frame.SseFrame
    assert dataclasses.asdict(frame) == {"data": "d", "event": "e", "id": "1", "retry": 2}
    assert pickle.loads(pickle.dumps(frame)) in {SseFrame("d", "e", "1", 2)}
    match frame:
        case SseFrame(data, name, last_id, retry):
            assert (data, name, last_id, retry) == ("d", "e", "1", 2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        frame.data = ""
