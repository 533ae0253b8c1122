"""The adapter for a `requests.Session`."""

import http.client
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from requests.adapters import HTTPAdapter

from agui_codec.client.http.exchange import Answer, BlockingAnswer, Exchange
from agui_codec.client.http.line import Line, attribute_of_caller

_READ_SIZE = 64 * 1024


class _Body(bytearray):
    """Bytes to whatever signs the request, and a file to urllib3, which reads it once connected."""

    def __init__(self, content: bytes, line: Line) -> None:
        super().__init__(content)
        self._file = io.BytesIO(content)
        self._line = line
        self.seek, self.tell = self._file.seek, self._file.tell

    def read(self, size: int = -1) -> bytes:
        connection = attribute_of_caller("sock")
        # TLS inside a proxy's TLS wraps the socket.
        self._line.hold(getattr(connection, "socket", connection))
        self._line.about_to_send()
        return self._file.read(size)


@contextmanager
def post(session: Any, exchange: Exchange, line: Line) -> Iterator[BlockingAnswer]:
    endpoint, timeouts = exchange.endpoint, exchange.timeouts
    # Another kind of adapter may send without a word, so it counts as sending from the start.
    if not isinstance(session.get_adapter(endpoint.url), HTTPAdapter):
        line.about_to_send()
    own_hooks = session.hooks.get("response") or []
    own_hooks = [own_hooks] if callable(own_hooks) else own_hooks
    with ExitStack() as stack:
        response = session.post(
            endpoint.url,
            data=_Body(exchange.body, line),
            headers=endpoint.headers,
            auth=(lambda request: request) if endpoint.signs_in_by_url else None,
            timeout=(timeouts.longest_connect, timeouts.longest_silence),
            allow_redirects=False,
            stream=True,
            hooks={"response": [partial(_take_charge, stack, line), *own_hooks, _hide_redirect]},
        )
        stack.callback(response.close)  # Another kind of session may run no hooks.
        stack.callback(line.release)
        yield _answer(response)


def _answer(response: Any) -> BlockingAnswer:
    raw = response.raw
    is_read_already = raw.closed
    chunks = iter([response.content]) if is_read_already else _chunks(raw)
    headers = getattr(response, "all_headers", None) or response.headers.items()
    answer = Answer(response.status_code, headers, chunks, response.request)
    answer.is_inflated = is_read_already
    return answer


def _chunks(raw: Any) -> Iterator[bytes]:
    """`read1` gives what has arrived. `stream` would hold it back, and lose it to a cut."""
    below = getattr(raw, "_fp", None)
    if isinstance(below, http.client.HTTPResponse):
        return _chunks_below_urllib3(below, raw)
    return iter(partial(getattr(raw, "read1", raw.read), _READ_SIZE), b"")


def _chunks_below_urllib3(body: http.client.HTTPResponse, raw: Any) -> Iterator[bytes]:
    """urllib3's own `read1` costs over twice as much for each HTTP chunk, and is new in 2.2."""
    read = body.read1
    while chunk := read(_READ_SIZE):
        yield chunk
    if body.length:
        raise http.client.IncompleteRead(b"", body.length)
    body.close()
    raw.release_conn()


def _take_charge(stack: ExitStack, line: Line, response: Any, **_: object) -> None:
    """Before the caller's hooks, which may raise, or read the body and so free its connection."""
    raw = response.raw
    if release_conn := getattr(raw, "release_conn", None):

        def release() -> None:
            line.release()
            release_conn()

        raw.release_conn = release
        stack.callback(delattr, raw, "release_conn")
    stack.callback(response.close)


def _hide_redirect(response: Any, **_: object) -> None:
    """requests reads and inflates the whole body of a redirect, even one it does not follow."""
    response.all_headers = list(response.headers.items())
    response.headers.pop("location", None)
