from agui_codec import SseDecoder, adecode_events, decode_events
from benchmarks.node import node_peer
from benchmarks.peers import (
    JSON_PARSERS,
    Peer,
    async_looping_over,
    by_hand,
    httpx_sse_frames,
    httpx_sse_with_json,
    looping_over,
    split_and_parse_async,
    sse_libraries,
)
from benchmarks.workloads import NESTED, TOKENS, chunked, frames_of
from tests.support.python_engine import python_engine


def pushing(build_decoder, chunks):
    def contender(sink):
        decoder = build_decoder()
        for chunk in chunks:
            decoder.push(chunk)
            for item in decoder:
                sink(item)

    return contender


def test_tokens(race, tmp_path):
    chunks = chunked(TOKENS)
    ours = looping_over(decode_events, chunks)
    with node_peer("Node, eventsource-parser with `JSON.parse`", "sse", TOKENS, tmp_path) as node:
        race("SSE tokens to events", ours, by_hand(chunks), *sse_libraries(chunks), node)


def test_tokens_one_per_chunk(race):
    chunks = frames_of(TOKENS)
    ours = looping_over(decode_events, chunks)
    race("SSE tokens, one event per chunk", ours, by_hand(chunks))


def test_tokens_one_per_chunk_async(race):
    chunks = frames_of(TOKENS)
    variants = [async_looping_over(split_and_parse_async, chunks, loads) for loads in JSON_PARSERS]
    peer = Peer("B, as an async generator", variants)
    race("SSE tokens, one event per chunk, async", async_looping_over(adecode_events, chunks), peer)


def test_nested(race):
    chunks = chunked(NESTED)
    race("SSE nested to events", looping_over(decode_events, chunks), by_hand(chunks))


def test_frames(race):
    def same_data(ours, theirs):
        return [frame.data for frame in ours] == [frame.data for frame in theirs]

    chunks = chunked(TOKENS)
    peer = Peer("httpx-sse", [looping_over(httpx_sse_frames, chunks)], same_data)
    race("SSE tokens to frames", pushing(SseDecoder, chunks), peer)


def test_python_engine(race):
    chunks = chunked(TOKENS)
    ours = pushing(python_engine.EventDecoder, chunks)
    race("Python engine, SSE tokens to events", ours, httpx_sse_with_json(chunks))
