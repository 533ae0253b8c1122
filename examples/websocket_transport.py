"""Carries runs over WebSockets, with the `websockets` package and one connection for each run.

The client sends the input, and the server then sends one event in each message. Use the transport
as `Session(WebSocketTransport(url))`. The session checks the events, so the transport only has to
carry them, and to raise the right error when the connection fails.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from websockets.exceptions import ConnectionClosedError, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.sync.server import Server, ServerConnection, serve

from agui_codec import TransportError, TruncatedRunError, check_events
from agui_codec.events import Event, RunAgentInput
from agui_codec.server import parse_run_input


class WebSocketTransport:
    """A transport for a `Session`. `options` go to the `connect` of websockets."""

    def __init__(self, url: str, **options: Any) -> None:
        self.url = url
        self.options = {"max_size": 8 * 2**20, **options}

    @contextmanager
    def run(self, input: RunAgentInput) -> Iterator[Iterator[Any]]:
        try:
            connection = connect(self.url, **self.options)
        except (OSError, WebSocketException) as error:
            raise TransportError("the agent could not be reached") from error
        with connection:
            yield self._events(connection, input)

    def _events(self, connection: ClientConnection, input: RunAgentInput) -> Iterator[Any]:
        try:
            connection.send(json.dumps(input))
            yield from map(json.loads, connection)
        except ConnectionClosedError as error:
            raise TruncatedRunError("the connection was lost") from error


def agent_server(producer: Callable[[RunAgentInput], Iterable[list[Event]]], port: int) -> Server:
    """Returns a server for a producer that yields a writer's lists. Call its `serve_forever`."""

    def handle(connection: ServerConnection) -> None:
        lists = producer(parse_run_input(connection.recv()))
        for event in check_events(chain.from_iterable(lists)):
            connection.send(json.dumps(event))

    # Browsers let any page open a WebSocket, so the server lists the origins that it allows.
    # None admits the clients that are not browsers.
    return serve(handle, "127.0.0.1", port, origins=[None], max_size=32 * 2**20)
