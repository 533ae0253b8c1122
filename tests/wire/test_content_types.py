"""Which wire a response's `Content-Type` selects."""

import pytest

from agui_codec import DecodeError, EventDecoder, Relay
from tests.support import PROTOBUF, SSE
from tests.support.runs import FINISHED, STARTED, read

RUN = [STARTED, FINISHED]
GENERIC = [None, "", " ", "*/*", "Text/Plain; charset=utf-8", "application/octet-stream"]
HEADERS = [
    *[(header, SSE) for header in GENERIC],
    ("text/event-stream, text/event-stream", SSE),
    ("text/event-stream; charset=utf-8,text/event-stream", SSE),
    ("application/json, text/event-stream", SSE),
    ("text/event-stream, text/html", SSE),
    ("text/plain, text/plain", SSE),
    (f"{PROTOBUF.content_type}, {PROTOBUF.content_type}", PROTOBUF),
    (f"application/octet-stream, {PROTOBUF.content_type}", PROTOBUF),
]


@pytest.mark.parametrize(("header", "wire"), HEADERS)
def test_header_that_is_read(header, wire):
    assert read(wire.body(RUN), header) == (RUN, None, [])
    relay = Relay(header)
    assert b"".join(relay.stream(wire.body(RUN))) == wire.body(RUN)
    assert relay.content_type == wire.content_type


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("text/html; charset=utf-8", "'text/html; charset=utf-8' is not an event stream"),
        ("application/json", "'application/json' is not an event stream"),
        ("application/json, text/plain", "is not an event stream"),
        ('text/html; note="a, text/event-stream; b"', "is not an event stream"),
        ("a\x1bb", r"a\\x1bb"),
        (f"{SSE.content_type}, {PROTOBUF.content_type}", "names both wires"),
    ],
)
def test_header_that_is_refused(header, cause):
    with pytest.raises(DecodeError, match=cause):
        EventDecoder(header)


@pytest.mark.parametrize("header", GENERIC)
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"detail":"no"}', "looks like JSON"),
        (b"<html>Sign in</html>", "looks like an HTML page"),
        (PROTOBUF.body(RUN), "looks like protobuf"),
        (PROTOBUF.body([{**STARTED, "runId": "r" * 200}]), "looks like protobuf"),
        (b"upstream timed out\n", "'upstream timed out'"),
    ],
)
def test_body_that_is_not_sse_is_named(header, body, cause):
    error = read(body, header).error
    assert (type(error), cause in str(error)) == (DecodeError, True)
