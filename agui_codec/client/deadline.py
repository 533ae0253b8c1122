"""The time that a run has left."""

import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._end = inf if seconds is None else monotonic() + seconds

    def shorten_to(self, seconds: float) -> None:
        self._end = min(self._end, monotonic() + seconds)

    def remaining(self) -> float | None:
        """Never zero, which a socket would take for non-blocking mode."""
        return None if self._end == inf else max(self._end - monotonic(), 0.001)

    @property
    def has_passed(self) -> bool:
        # Timers may fire a tick of the clock early.
        return monotonic() >= self._end - 0.002


class Watchdog:
    """Ends a blocking read at the deadline, by shutting its socket down.

    On HTTP/1.1 the client fixes one read timeout for the whole body, so a server that talks and
    then falls silent would outlast the deadline.
    """

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._is_ours = True
        self._timer: threading.Timer | None = None

    def start(self) -> None:
        self._cancel_timer()
        if (seconds := self._deadline.remaining()) is not None:
            self._timer = threading.Timer(seconds, self._shut_down)
            self._timer.daemon = True
            self._timer.start()

    def trace(self, name: str, info: Mapping[str, Any]) -> None:
        """The HTTP client reports each step of the request here."""
        if name.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._is_ours = True
            self.watch(info["return_value"])
        elif name.startswith("http2.") or name == "http11.response_closed.started":
            # The connection is shared with other requests, or about to be.
            self._release()

    def watch(self, network_stream: Any) -> None:
        with self._lock:
            if self._is_ours and network_stream is not None:
                self._socket = network_stream.get_extra_info("socket")

    def stop(self) -> None:
        self._release()
        self._cancel_timer()

    def _release(self) -> None:
        with self._lock:
            self._socket, self._is_ours = None, False

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _shut_down(self) -> None:
        with self._lock, suppress(OSError):
            if self._socket is not None:
                # Not SSLSocket's own method, which drops TLS state that the reader is using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
