"""The connection of a blocking run, as far as another thread may cut it."""

import socket
import sys
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

from agui_codec.client.http.exchange import Exchange
from agui_codec.client.http.worker import Worker

# How far below its connection a library calls back.
_CALLBACK_DEPTH = 6


class CutError(Exception):
    """Not an OSError, which a library would take for a reason to try again."""


class Line:
    """An adapter reports here which socket is the run's alone, and when it is about to send."""

    def __init__(self, exchange: Exchange, worker: Worker) -> None:
        self.is_cut = False
        self._exchange = exchange
        self._worker = worker
        # Reentrant, since a signal handler may cut.
        self._lock = threading.RLock()
        self._socket: socket.socket | None = None

    @property
    def has_socket(self) -> bool:
        return self._socket is not None

    def hold(self, candidate: object) -> None:
        with self._lock:
            self._socket = candidate if isinstance(candidate, socket.socket) else None
            if self.is_cut:
                self._shut_down()

    def hold_copy(self) -> socket.socket | None:
        """For a TLS handshake, which takes the socket over. The caller closes the copy."""
        copy = self._socket.dup() if type(self._socket) is socket.socket else None
        self.hold(copy or self._socket)
        return copy

    def release(self) -> None:
        """Call it before the socket is closed, shared or returned to a pool."""
        self.hold(None)

    def about_to_send(self) -> None:
        """Raises once the line is cut, so that a run reported as unsent is never sent later."""
        with self._lock:
            if self.is_cut:
                raise CutError
            self._exchange.mark_sent()
        self._worker.recheck_time()

    def cut(self) -> None:
        """End every wait of the run, now and later."""
        with self._lock:
            self.is_cut = True
            self._shut_down()
        self._worker.give_up()

    def _shut_down(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                # Not SSLSocket's own method, which drops TLS state that the reader is using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


def attribute_of_caller(name: str) -> Any:
    """That attribute of the nearest object that is calling back, or None.

    Neither httpx nor requests says which pooled connection a request took until its answer begins.
    Without this a cut still ends the run, but the connection stays open until then.
    """
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_CALLBACK_DEPTH):
        if frame is None:
            break
        if (found := getattr(frame.f_locals.get("self"), name, None)) is not None:
            return found
        frame = frame.f_back
    return None
