"""Every library delivers what arrives when it arrives, in bounded memory."""

import gzip
import threading
import time
import tracemalloc
import zlib
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import DecodeError, FrameTooLargeError, HttpStatusError, TruncatedRunError
from agui_codec.client.http.exchange import Inflater
from tests.client.http.conftest import CALLERS, only
from tests.client.http.peer import CLOSE, END, FALLS_SILENT, RUN, WHOLE_RUN, chunk, head
from tests.support import MIB, both_wires, collect, split_at, sse
from tests.support.runs import FINISHED, STARTED, delta


def framed(framing, first, rest):
    """The steps up to the end of `first`, and those after it."""
    whole = first + rest
    if framing == "chunks":
        return [head(), chunk(first)], [chunk(rest), END]
    if framing == "one chunk":
        return [head(), b"%x\r\n" % len(whole), first], [rest, b"\r\n", END]
    if framing == "length":
        return [head(transfer_encoding=None, content_length=len(whole)), first], [rest]
    if framing == "close":
        return [head(transfer_encoding=None), first], [rest, CLOSE]
    packer = zlib.compressobj(wbits=31)
    packed = packer.compress(first) + packer.flush(zlib.Z_SYNC_FLUSH)
    packed_rest = packer.compress(rest) + packer.flush()
    return [head(content_encoding="gzip"), chunk(packed)], [chunk(packed_rest), END]


@pytest.mark.parametrize("framing", ["chunks", "one chunk", "length", "close", "gzip"])
def test_each_event_is_delivered_as_it_arrives(via, peer, framing):
    delivered = threading.Event()
    before, after = framed(framing, sse(STARTED), sse(FINISHED))
    with via.run(peer([*before, delivered, *after]).url, timeout=20) as events:
        assert next(events) == STARTED
        delivered.set()
        assert collect(events) == ([FINISHED], None)


@pytest.mark.parametrize("framing", ["chunks", "one chunk", "length", "gzip"])
def test_a_cut_loses_nothing_that_arrived_before_it(via, peer, framing):
    sent = [STARTED, *(delta("text", "m", str(index)) for index in range(50))]
    entered = threading.Event()
    (start, *before), _ = framed(framing, sse(*sent), sse(FINISHED))
    server = peer([start, entered, *before, CLOSE])
    with via.run(server.url) as events:
        entered.set()
        server.sees_every_connection_closed()
        time.sleep(0.02)  # Lets an event loop learn of the cut before the first read.
        delivered, error = collect(events)
    assert (delivered, type(error)) == (sent, TruncatedRunError)
    assert "connection was lost" in str(error)


@both_wires
def test_body_that_ends_inside_a_frame(via, peer, wire):
    start = head(content_type=wire.content_type, transfer_encoding=None)
    events, error = via.collect(peer([start, wire.body(RUN)[:-5], CLOSE]).url)
    assert (events, type(error)) == ([STARTED], TruncatedRunError)


def test_leaving_early_closes_the_connection(via, peer):
    server = peer(FALLS_SILENT, FALLS_SILENT)
    with via.run(server.url) as events:
        assert next(events) == STARTED
    with via.run(server.url):
        pass
    server.sees_every_connection_closed()


@only(CALLERS)
@pytest.mark.parametrize("framing", ["chunks", "length"])
def test_connection_of_a_finished_run_is_used_again(via, peer, framing):
    before, after = framed(framing, sse(STARTED), sse(FINISHED))
    server = peer(*[before + after] * 2)
    assert [via.collect(server.url), via.collect(server.url)] == [(RUN, None)] * 2
    assert len(server.connections) == 1


@pytest.mark.parametrize(
    ("coding", "pack"), [("GZip", gzip.compress), ("deflate", zlib.compress), ("utf-8", bytes)]
)
def test_content_encodings(via, peer, coding, pack):
    server = peer([head(content_encoding=coding), chunk(pack(sse(*RUN))), END])
    assert via.collect(server.url) == (RUN, None)
    assert b"accept-encoding: gzip\r\n" in server.requests[0].lower()


@pytest.mark.parametrize("coding", ["br", "zstd", "gzip, gzip"])
def test_other_encodings_are_never_inflated(via, peer, coding):
    body = [chunk(b"packed"), END]
    server = peer(*([head(status, content_encoding=coding), *body] for status in (200, 500)))
    with pytest.raises(DecodeError, match=f"content encoding '{coding}' cannot be read"):
        via.collect(server.url)
    with pytest.raises(HttpStatusError) as raised:
        via.collect(server.url)
    assert (raised.value.status, raised.value.body) == (500, "")


def test_corrupt_gzip(via, peer):
    body = gzip.compress(sse(STARTED)) + b"garbage"
    events, error = via.collect(peer([head(content_encoding="gzip"), chunk(body), END]).url)
    assert (events, type(error)) == ([STARTED], DecodeError)
    assert "compressed body is corrupt" in str(error)


@cache
def bomb():
    return gzip.compress(b"data: " + b"x" * 48 * MIB)


@pytest.mark.parametrize("status", [200, 307, 500])
def test_memory_is_bounded_however_well_a_body_compresses(via, peer, status):
    start = head(status, content_encoding="gzip", location="/elsewhere")
    server = peer(WHOLE_RUN, [start, chunk(bomb()), END])
    via.collect(server.url)  # Its imports are not counted.
    tracemalloc.start()
    try:
        if status == 200:
            assert type(via.collect(server.url, max_frame_size=MIB)[1]) is FrameTooLargeError
        else:
            with pytest.raises(HttpStatusError, match="starts with 'data: xxx"):
                via.collect(server.url)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * MIB


@given(
    members=st.lists(
        st.binary() | st.sampled_from([65535, 65536, 65537, 131072]).map(bytes), max_size=3
    ),
    cuts=st.lists(st.integers(0), max_size=4),
)
def test_inflater_gives_each_member_whatever_the_chunking(members, cuts):
    inflater = Inflater()
    chunks = split_at(b"".join(gzip.compress(each, mtime=0) for each in members), cuts)
    pieces = [piece for each in chunks for piece in inflater.pieces(each)]
    assert b"".join(pieces) == b"".join(members)
    assert max(map(len, pieces), default=0) <= 65536


def test_inflater_holds_nothing_back():
    packed = gzip.compress(bytes(65536 + 300))
    for cut in range(len(packed)):
        expected = zlib.decompressobj(31).decompress(packed[:cut])
        assert b"".join(Inflater().pieces(packed[:cut])) == expected
