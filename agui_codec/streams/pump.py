# cython: nonecheck=True
"""Drives a decoder, a reader or a checker from a source."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from agui_codec._base import closing
from agui_codec._base.exclusive import Exclusive
from agui_codec.framing import faults
from agui_codec.framing.incremental import Incremental


class Pump(Exclusive):
    """An iterator that closes its source when it ends, fails, is closed or is dropped.

    It owns what it drives, and so needs no second guard against other callers.
    """

    _is_closed: bool
    _driven: Incremental | None

    def __init__(self, source: Iterable[Any], driven: Incremental) -> None:
        self._set_up(source, driven)

    def _set_up(self, source: Iterable[Any], driven: Incremental) -> None:
        self._start()
        self._driven = None
        self._is_closed = False
        # Iterating a whole body would give integers.
        is_whole_body = isinstance(source, (bytes, bytearray, memoryview))
        self._source: Any = (source,) if is_whole_body else source
        self._pieces: Any = iter(self._source)
        self._has_ended = False
        self._driven = driven

    def __iter__(self) -> Pump:
        return self

    def __next__(self) -> Any:
        if not self._try_to_claim():
            raise faults.already_running()
        item = None
        try:
            item = self._read()
        finally:
            if item is None or self._is_closed:
                self._end()
            else:
                self._release()
        if item is None:
            raise StopIteration
        return item

    def close(self) -> None:
        """Stop reading, and close the source."""
        # If it is running, in another thread or above a callback, that call does the closing.
        self._is_closed = True
        if self._try_to_claim():
            self._end()

    def __del__(self) -> None:
        if self._driven is not None:
            self.close()

    def _read(self) -> Any:
        driven = self._driven
        if driven is None:
            return None
        item = driven._produce()
        while item is None and not self._has_ended:
            piece = next(self._pieces, self)
            if piece is self:
                self._has_ended = True
                driven.finish()
            else:
                driven._accept(piece)
            item = driven._produce()
        return item

    def _end(self) -> None:
        try:
            if self._driven is not None:
                self._close_source()
        finally:
            self._release()

    def _close_source(self) -> None:
        closers = closing.closers("close", self._pieces, self._source)
        self._driven = self._pieces = self._source = None
        for close in closers:
            close()


def new_pump(source: Iterable[Any], driven: Incremental) -> Pump:
    """Compiled, this costs half as much as calling the class."""
    pump = Pump.__new__(Pump)
    pump._set_up(source, driven)
    return pump
