import asyncio
import random
import tracemalloc
from contextlib import aclosing
from itertools import accumulate, chain, repeat

import pytest

from agui_codec import (
    ConfigError,
    DecodeError,
    FrameTooLargeError,
    InvalidEventError,
    ProtocolError,
    Relay,
    TruncatedRunError,
    decode_events,
)
from tests.support import (
    IS_FREE_THREADED,
    PROTOBUF,
    SSE,
    both_wires,
    chunkings,
    every_clean_recording,
    every_recording,
    exactly,
    framed,
    measures_memory,
    pieces,
    portable_events,
    split_at,
    sse,
)
from tests.support.continuations import FOLLOWERS, OPENINGS
from tests.support.protobuf_bytes import field
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, delta, end, event, read, start

OPENED = [STARTED, start("text", "m"), delta("text", "m", "é"), delta("text", "m", "b")]
RUN = [*OPENED, end("text", "m"), FINISHED]
CONTENT = {"TEXT_MESSAGE_CONTENT"}
USAGE = [{"inputTokens": 3, "outputTokens": 5}]
INTERRUPTED = {"type": "interrupt", "interrupts": [{"id": "i", "reason": "why"}]}
line_ends = pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])


def relayed(chunks, wire=SSE, **options):
    """Returns the whole output, and the relay."""
    relay = Relay(wire.content_type, **{"on_warning": bool, **options})
    return b"".join([*map(relay.feed, chunks), relay.finish()]), relay


def shouting(sent):
    return {**sent, "delta": sent["delta"].upper()} if "delta" in sent else sent


def check_ends_in_error(output, wire, before, code):
    """The output must be `before`, and then one RUN_ERROR that a client accepts."""
    assert output.startswith(before)
    (last,) = decode_events(output[len(before) :], wire.content_type)
    assert (last["type"], last["code"]) == ("RUN_ERROR", code)
    assert "secret" not in last["message"]
    outcome = read(output, wire.content_type)
    assert (outcome.events[-1], outcome.error) == (last, None)


@every_recording
@pytest.mark.parametrize("size", [61, 10**6])
def test_recording_passes_byte_for_byte(recording, size):
    body, warnings = recording.read_bytes(), []
    output, relay = relayed(pieces(body, size), on_warning=warnings.append)
    # One agent ends its comments in CRLF, and another leaves a line separator unescaped.
    plain = body.replace(b"\r\n", b"\n")
    for separator in "\x85\u2028\u2029":
        plain = plain.replace(separator.encode(), b"\\u%04x" % ord(separator))
    assert (output, relay.error, warnings) == (plain, None, read(body).warnings)


@every_clean_recording
def test_recording_on_protobuf_and_between_the_wires(recording):
    events = portable_events(recording)
    assert relayed(pieces(PROTOBUF.body(events), 99), PROTOBUF)[0] == PROTOBUF.body(events)
    for wire, other in ((SSE, PROTOBUF), (PROTOBUF, SSE)):
        output, relay = relayed(pieces(wire.body(events), 999), wire, to=other.content_type)
        assert output == other.body(read(wire.body(events), wire.content_type).events)
        assert (relay.content_type, relay.error) == (other.content_type, None)


@line_ends
def test_each_frame_goes_out_as_soon_as_it_is_whole_and_never_in_part(line_end):
    plain = {
        b"\xef\xbb\xbfretry: 9\n\n": b"retry: 9\n\n",
        b": ping\n": b": ping\n",
        b"event: message\nid: 1\n" + sse(STARTED): b"event: message\nid: 1\n" + sse(STARTED),
        b'data: {"type":\ndata: "NEWER"}\nid: 2\n\n': b'id: 2\ndata: {"type": "NEWER"}\n\n',
        b"unknown field\n\n": b"",
        sse(FINISHED | {"extra": 1}): sse(FINISHED | {"extra": 1}),
    }
    frames = [frame.replace(b"\n", line_end) for frame in plain]
    # A CR ends its line at once, whether or not an LF is still to come.
    ends = [end + 1 - len(line_end) for end in accumulate(map(len, frames))]
    for chunks in chunkings(b"".join(frames)):
        relay, output, fed = Relay(on_warning=bool), b"", 0
        for piece in chunks:
            output, fed = output + relay.feed(piece), fed + len(piece)
            whole = [each for each, end in zip(plain.values(), ends, strict=True) if end <= fed]
            assert output == b"".join(whole)
        assert (relay.finish(), relay.error) == (b"", None)


def test_protobuf_frames_go_out_whole_and_unknown_ones_too():
    frames = [PROTOBUF.encode(STARTED), framed(field(99)), PROTOBUF.encode(FINISHED)]
    relay, output = Relay(PROTOBUF.content_type, on_warning=bool), []
    for piece in pieces(b"".join(frames), 1):
        output.append(relay.feed(bytearray(piece)))
    assert [*filter(None, output)] == frames


@both_wires
def test_body_that_is_cut_anywhere(wire):
    frames = [*map(wire.encode, RUN)]
    body = b"".join(frames)
    for cut in range(len(body) - (2 if wire is SSE else 0)):
        output, relay = relayed(pieces(body[:cut], 50), wire)
        sent = read(body[:cut], wire.content_type)
        assert exactly(relay.error) == exactly(sent.error)
        assert read(output, wire.content_type).events[:-1] == sent.events
        if isinstance(sent.error, TruncatedRunError):
            before = output[: output.rindex(b"data: ")] if wire is SSE else wire.body(sent.events)
            assert before.rstrip(b"\n") == wire.body(sent.events).rstrip(b"\n")
            check_ends_in_error(output, wire, before, "truncated")


@pytest.mark.parametrize("cause", [None, OSError()])
def test_last_frame_gets_the_blank_line_that_it_lacks(cause):
    relay = Relay()
    output = relay.feed(SSE.body(RUN)[:-2]) + relay.finish(cause)
    assert (output, relay.error) == (SSE.body(RUN), None)


@pytest.mark.parametrize(
    ("wire", "bad", "error_class"),
    [
        (SSE, b"id: secret\n" + sse(delta("text", "secret")), ProtocolError),
        (SSE, sse(delta("text", "m", ["secret"])), ProtocolError),
        (SSE, sse("secret"), InvalidEventError),
        (SSE, b'data: {"type":\ndata: "secret\xff"}\n\n', DecodeError),
        (SSE, sse(delta("text", "m", "secret" * 99)), FrameTooLargeError),
        (PROTOBUF, PROTOBUF.encode(delta("text", "secret")), ProtocolError),
        (PROTOBUF, framed(b"secret"), DecodeError),
        (PROTOBUF, framed(b"secret" * 99), FrameTooLargeError),
    ],
    ids=lambda value: getattr(value, "name", "") or getattr(value, "__name__", ""),
)
@pytest.mark.parametrize("middleware", [[], [dict]], ids=["plain", "middleware"])
def test_fault_gives_all_before_it_and_then_one_error(wire, bad, error_class, middleware):
    before = wire.body(OPENED)
    for size in (1, 33, 10**6):
        chunks = pieces(before + bad + wire.body(RUN[4:]), size)
        output, relay = relayed(chunks, wire, middleware=middleware, max_frame_size=200)
        assert type(relay.error) is error_class
        assert b"secret" not in output
        check_ends_in_error(output, wire, before, "upstream_invalid")


@both_wires
def test_no_second_run_error_is_sent(wire):
    output, relay = relayed([wire.body([STARTED, FAILED, FAILED])], wire)
    assert (output, type(relay.error)) == (wire.body([STARTED, FAILED]), ProtocolError)


def test_error_page_is_not_passed_on():
    output, relay = relayed(pieces(b"<html>\n\nsecret: 1\n\n</html>\n\n", 3))
    assert "an HTML page" in str(relay.error)
    check_ends_in_error(output, SSE, b"", "upstream_invalid")


def test_error_page_is_not_passed_on_where_it_looks_like_sse():
    output, _ = relayed([b"error:\nid: secret\n\n: secret\n"])
    check_ends_in_error(output.removeprefix(b":\n\n"), SSE, b"", "truncated")


def test_frame_that_never_ends_is_refused():
    chunks = chain([sse(STARTED)], repeat(b"data: \nid: 1\n" * 999, 99))
    output, relay = relayed(chunks, max_frame_size=50_000)
    assert type(relay.error) is FrameTooLargeError
    check_ends_in_error(output, SSE, sse(STARTED), "upstream_invalid")


@both_wires
def test_verdicts_are_those_of_a_reader(wire):
    draw = random.Random(1)
    for opening in [*OPENINGS.values()] * 70:
        events = [STARTED, *opening, *draw.choices([*FOLLOWERS, *[opening[-1]] * 30], k=5), FAILED]
        body = wire.body(events)
        expected = read(body, wire.content_type)
        for options in ({}, {"middleware": [dict], "types": {draw.choice(events)["type"]}}):
            output, relay = relayed(split_at(body, [draw.randrange(999)]), wire, **options)
            assert exactly(relay.error) == exactly(expected.error)
            assert read(output, wire.content_type).error is None
            assert expected.error or output == body


@line_ends
def test_only_chosen_types_are_seen_and_written_again(line_end):
    seen, spaced, comment = [], [*map(sse, RUN)], b": ping\n\n"
    body = b"".join([*spaced[:3], comment, b"id: 7\n", *spaced[3:]]).replace(b"\n", line_end)
    loud = [SSE.encode(shouting(each)) for each in RUN[2:4]]
    for chunks in chunkings(body):
        seen.clear()
        middleware = [lambda sent: seen.append(sent) or sent, shouting]
        output, relay = relayed(chunks, types=CONTENT, middleware=middleware)
        assert output == b"".join([*spaced[:2], loud[0], comment, loud[1], *spaced[4:]])
        assert (seen, relay.error) == (RUN[2:4], None)


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
def test_middleware_may_change_drop_and_add(wire, to):
    def editing(sent):
        if sent["delta"] == "b":
            return []
        sent["delta"] = "changed in place"
        return [sent, event("CUSTOM", name="n", value=1)]

    options = {"to": to.content_type, "types": CONTENT, "middleware": [editing]}
    output, _ = relayed([wire.body(RUN)], wire, **options)
    added = [delta("text", "m", "changed in place"), event("CUSTOM", name="n", value=1)]
    assert output == to.body([*RUN[:2], *added, *RUN[4:]])


@both_wires
def test_middleware_sees_each_chunk_of_a_chosen_type(wire):
    sent = [STARTED, *[chunk("text", "m", delta=text) for text in "abcd"], FINISHED]
    output, _ = relayed(
        [wire.body(sent)], wire, types={"TEXT_MESSAGE_CHUNK"}, middleware=[shouting]
    )
    assert output == wire.body(map(shouting, sent))


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
@pytest.mark.parametrize("extra", [{"rawEvent": 1}, {"metadata": {"k": 1}}], ids=str)
def test_chunk_without_a_delta_does_not_hide_the_next_from_middleware(wire, to, extra):
    texts = [chunk("text", delta=text) for text in "bc"]
    sent = [STARTED, chunk("text", "m", delta="a"), chunk("text", **extra), *texts, FINISHED]
    options = {"to": to.content_type, "types": CONTENT, "middleware": [shouting]}
    events = read(relayed([wire.body(sent)], wire, **options)[0], to.content_type).inner
    assert "".join(each.get("delta", "") for each in events) == "ABC"


def test_retired_events_are_seen_under_their_new_types():
    names = ["START", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "END"]
    retired = [event(f"THINKING_{name}") for name in names]
    retired[2]["delta"] = "hm"
    options = {"types": {"REASONING_MESSAGE_CONTENT"}, "middleware": [shouting]}
    outcome = read(relayed([sse(STARTED, *retired, FINISHED)], **options)[0])
    assert (outcome.inner[2]["delta"], outcome.warnings) == ("HM", [])


@both_wires
def test_what_a_middleware_returns_is_checked(wire):
    def spoiling(sent):
        return [sent, delta("text", "secret")]

    output, relay = relayed([wire.body(RUN)], wire, types=CONTENT, middleware=[spoiling])
    assert type(relay.error) is ProtocolError
    check_ends_in_error(output, wire, wire.body(RUN[:3]), "upstream_invalid")


@both_wires
@pytest.mark.parametrize("failing", [lambda sent: {}["secret"], lambda sent: None])
def test_middleware_that_fails_lets_nothing_through(wire, failing, caplog):
    output, relay = relayed([wire.body(RUN)], wire, types=CONTENT, middleware=[failing])
    check_ends_in_error(output, wire, wire.body(RUN[:2]), "relay_failed")
    assert [record.exc_info[1] for record in caplog.records] == [relay.error]


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
@pytest.mark.parametrize(
    ("answer", "added"),
    [
        (lambda sent: [RUN[2], sent], [RUN[2]]),
        (lambda sent: [], []),
        (lambda sent: STARTED, []),
        (lambda sent: sent.clear(), []),
    ],
    ids=["adds", "drops", "spoils", "fails"],
)
def test_middleware_sees_the_relays_own_error_but_cannot_lose_it(wire, to, answer, added):
    options = {"to": to.content_type, "types": {"RUN_ERROR"}, "middleware": [answer]}
    output, relay = relayed([wire.body(OPENED)], wire, **options)
    assert type(relay.error) is TruncatedRunError
    check_ends_in_error(output, to, to.body(OPENED + added), "truncated")


def test_types_must_cover_what_a_middleware_says_it_needs():
    def needy(sent):
        return sent

    needy.types = CONTENT
    assert relayed([SSE.body(RUN)], types=CONTENT | {"RAW"}, middleware=[needy])[1].error is None
    with pytest.raises(ConfigError, match="types leaves out"):
        Relay(types={"RAW"}, middleware=[needy])


def test_value_that_protobuf_lacks_is_sent_as_the_nearest():
    warnings, body = [], sse(STARTED, event("RAW", event=2**53 + 1), FINISHED)
    output, _ = relayed([body], to=PROTOBUF.content_type, on_warning=warnings.append)
    assert read(output, PROTOBUF.content_type).inner == [event("RAW", event=2**53)]
    assert [each.kind for each in warnings] == ["unportable"]


@pytest.mark.parametrize("sent", [delta("text", "m"), chunk("text", "n", delta="x")], ids=str)
def test_each_unportable_value_is_reported_at_its_own_event(sent):
    lone = sent | {"metadata": {"k": 2**60}}
    warnings, body = [], sse(*OPENED[:2], sent, sent, lone, sent, lone, lone, FAILED)
    relayed([body], to=PROTOBUF.content_type, on_warning=warnings.append)
    assert [each.message.split()[1] for each in warnings] == ["4", "6", "7"]


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
@pytest.mark.parametrize("options", [{}, {"middleware": [dict]}], ids=["plain", "middleware"])
@pytest.mark.parametrize(
    ("last", "status", "usage"),
    [
        ([FINISHED | {"usage": USAGE}], "success", USAGE),
        ([FINISHED | {"outcome": {"type": "cancelled"}}], "cancelled", []),
        ([FINISHED | {"outcome": INTERRUPTED, "result": 1}], "interrupted", []),
        ([FAILED | {"usage": USAGE}], "failed", USAGE),
        ([FINISHED | {"usage": USAGE}, FAILED], "failed", USAGE),
        ([FINISHED | {"usage": USAGE}, STARTED], "truncated", []),
        ([], "truncated", []),
        ([STARTED], "rejected", []),
    ],
)
def test_relay_says_how_the_run_ended(wire, to, options, last, status, usage):
    relay = Relay(wire.content_type, to=to.content_type, **options)
    relay.feed(wire.body(RUN[:-1]) + wire.keep_alive)
    assert (relay.status, relay.usage, relay.event_count) == (None, [], 5)
    relay.feed(wire.body(last))
    relay.finish()
    assert (relay.status, relay.usage, relay.event_count) == (status, usage, 5 + len(last))


@both_wires
@pytest.mark.parametrize("before", [RUN[:-1], OPENED], ids=["valid", "refused"])
def test_usage_is_the_upstreams_whatever_becomes_of_its_event(wire, before):
    def hiding(sent):
        for entry in sent.pop("usage", ()):
            entry.clear()
        return sent

    output, relay = relayed(
        [wire.body([*before, FINISHED | {"usage": USAGE}])], wire, middleware=[hiding]
    )
    assert relay.usage == USAGE
    assert "usage" not in read(output, wire.content_type).events[-1]


def test_usage_is_only_what_the_protocol_describes():
    odd = [USAGE[0] | {"provider": None, "cost": 1}]
    assert relayed([sse(STARTED, FINISHED | {"usage": odd})])[1].usage == USAGE
    assert relayed([sse(STARTED, FINISHED | {"usage": [{"inputTokens": "3"}]})])[1].usage == []


@both_wires
def test_middleware_sees_the_chunks_that_stand_for_a_chosen_type(wire):
    call = chunk("call", "c", toolCallName="rm")
    texts = [chunk("text", "m"), *[chunk("text", delta=text) for text in "abc"]]
    body = wire.body([STARTED, call, chunk("call", delta="{}"), *texts, FINISHED])
    for types, expected in (({"TOOL_CALL_START"}, [call]), (CONTENT, texts[1:])):
        seen = []
        middleware = [lambda sent, seen=seen: seen.append(sent) or sent]
        assert relayed([body], wire, types=types, middleware=middleware)[0] == body
        assert seen == expected


def test_middleware_that_sees_every_event_lets_no_other_text_by():
    body = sse(STARTED) + b"Traceback: secret\n\n: secret\n\nid: secret\n" + sse(FINISHED)
    assert relayed([body], middleware=[dict])[0] == SSE.body([STARTED, FINISHED])
    frames = [
        PROTOBUF.encode(STARTED),
        framed(field(99, field(2, b"secret"))),
        PROTOBUF.encode(FINISHED),
    ]
    assert relayed(frames, PROTOBUF, middleware=[dict])[0] == PROTOBUF.body([STARTED, FINISHED])


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
@pytest.mark.parametrize(
    "options", [{}, {"middleware": [dict]}, {"middleware": [dict], "types": CONTENT}]
)
@pytest.mark.parametrize("size", [1, 5, 99])
def test_each_keep_alive_is_passed_on_at_once(wire, to, options, size):
    relay = Relay(wire.content_type, to=to.content_type, on_warning=pytest.fail, **options)
    for each in RUN:
        for _ in range(2):
            output = b"".join(map(relay.feed, pieces(wire.keep_alive, size)))
            assert output in ((to.keep_alive, b":\n\n") if to is SSE else (to.keep_alive,))
        assert b"".join(map(relay.feed, pieces(wire.encode(each), size))) == to.encode(each)
    assert (relay.finish(), relay.error) == (b"", None)


@pytest.mark.parametrize("keep_alive", [b":\r", b"data:\n\n", b"data: \r\n\r\n"])
def test_other_keep_alives_of_sse_reach_protobuf_too(keep_alive):
    relay = Relay(to=PROTOBUF.content_type)
    assert [relay.feed(keep_alive) for _ in range(2)] == [PROTOBUF.keep_alive] * 2


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
def test_relay_that_drops_all_it_gets_for_long_sends_a_keep_alive(wire, to, monkeypatch):
    monkeypatch.setattr("agui_codec.pipeline.relay_output.monotonic", lambda: now)
    dropping = [lambda sent: [] if sent["type"] == "RAW" else sent]
    relay, now, sent_at = Relay(wire.content_type, to=to.content_type, middleware=dropping), 0, []
    relay.feed(wire.encode(STARTED))
    for now in range(1, 26):
        if output := relay.feed(wire.encode(event("RAW", event=1))):
            assert output == (b":\n\n" if to is SSE else to.keep_alive)
            sent_at.append(now)
    assert sent_at == [11, 22]


@measures_memory
def test_many_comments_take_little_memory():
    body = sse(STARTED) + b":\n" * 100_000
    tracemalloc.start()
    assert Relay().feed(body) == body
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # Without the GIL, each object is half as large again.
    assert peak < (30 if IS_FREE_THREADED else 20) * len(body)


@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
def test_run_error_that_is_itself_the_fault_is_replaced(to):
    body = sse(*OPENED[:2], delta("text", "m", "\ud83d"), FAILED)
    output, relay = relayed([body], to=to.content_type, on_warning=lambda warning: 1 / 0)
    assert type(relay.error) is ZeroDivisionError
    assert read(output, to.content_type).events[-1]["code"] == "relay_failed"


def test_relay_that_streams_takes_no_other_input():
    relay = Relay()
    output = relay.stream(SSE.body(RUN))
    with pytest.raises(RuntimeError, match="already running"):
        relay.feed(b"")
    assert list(output) == [SSE.body(RUN)]


def test_misuse():
    for to in ("application/json", "text/plain", ""):
        with pytest.raises(ConfigError, match="`to` must name a wire"):
            Relay(to=to)
    with pytest.raises(ConfigError, match="not an AG-UI event type"):
        Relay(types={"TEXT"})
    with pytest.raises(TypeError, match="bytes-like"):
        Relay().feed("text")
    relay = Relay(middleware=[lambda sent: relay.feed(b"")])
    relay.feed(sse(STARTED))
    assert "already running" in str(relay.error)


class Upstream:
    """Gives its chunks, sync or async, and then raises `error` if there is one."""

    def __init__(self, chunks, error=None):
        self.left, self.error, self.is_closed = list(chunks), error, False

    def __iter__(self):
        while self.left:
            yield self.left.pop(0)
        if self.error:
            raise self.error

    async def __aiter__(self):
        for each in self:
            yield each
        if self.error is False:
            await asyncio.Event().wait()

    def close(self):
        self.is_closed = True

    async def aclose(self):
        self.close()


def through_stream(relay, upstream):
    return list(relay.stream(upstream))


def through_astream(relay, upstream):
    async def gathered():
        return [each async for each in relay.astream(upstream)]

    return asyncio.run(gathered())


@both_wires
@pytest.mark.parametrize("through", [through_stream, through_astream])
class TestAdapters:
    def test_whole_run(self, wire, through):
        upstream, relay = Upstream(pieces(wire.body(RUN), 5)), Relay(wire.content_type)
        assert through(relay, upstream) == [*map(wire.encode, RUN)]
        assert (upstream.is_closed, relay.error) == (True, None)

    def test_connection_that_breaks(self, wire, through):
        relay, broken = Relay(wire.content_type), ConnectionResetError("secret")
        output = through(relay, Upstream([wire.body(RUN[:5])[:-9]], broken))
        check_ends_in_error(b"".join(output), wire, wire.body(OPENED), "truncated")
        assert relay.error is broken

    def test_connection_that_breaks_after_the_run(self, wire, through):
        relay = Relay(wire.content_type)
        assert through(relay, Upstream([wire.body(RUN)], OSError())) == [wire.body(RUN)]
        assert relay.error is None

    def test_fault_closes_the_upstream_without_reading_on(self, wire, through):
        upstream = Upstream(map(wire.encode, [STARTED, STARTED, FINISHED]))
        output = through(Relay(wire.content_type), upstream)
        check_ends_in_error(b"".join(output), wire, wire.encode(STARTED), "upstream_invalid")
        assert (upstream.is_closed, len(upstream.left)) == (True, 1)


def test_cancellation_closes_the_upstream_and_is_no_fault():
    upstream, relay, sent = Upstream([sse(STARTED)], error=False), Relay(), []

    async def send():
        async with aclosing(relay.astream(upstream)) as output:
            async for each in output:
                sent.append(each)

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(send(), 0.02))
    assert (sent, upstream.is_closed, relay.error) == ([sse(STARTED)], True, None)


@pytest.mark.skipif(IS_FREE_THREADED, reason="frees are delayed, which blurs the count")
@both_wires
@pytest.mark.parametrize("options", [{}, {"middleware": [dict]}], ids=["plain", "middleware"])
@measures_memory
def test_memory_does_not_grow_with_the_stream(wire, options):
    relay, chunks = Relay(wire.content_type, **options), pieces(wire.body(OPENED[2:] * 99), 1000)
    relay.feed(wire.body(OPENED))
    tracemalloc.start()
    sizes = []
    for _ in range(12):
        for each in chunks:
            relay.feed(each)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert relay.error is None
    assert sizes[-1] - sizes[3] < 4000
