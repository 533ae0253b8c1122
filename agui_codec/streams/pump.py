"""Drives a decoder from a source of chunks. The native engine compiles this file."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from agui_codec._base.closing import closers
from agui_codec.framing import faults

if TYPE_CHECKING:
    from typing_extensions import Buffer

    from agui_codec.framing.decoder import Decoder as AnyDecoder
    from agui_codec.pipeline.checked import Checker as AnyChecker


class Pump:
    """An iterator that closes its source when it ends, fails, is closed or is dropped."""

    def __init__(
        self, chunks: Iterable[Buffer] | bytes, decoder: AnyDecoder[Any], checker: AnyChecker | None
    ) -> None:
        self._turn = decoder.new_turn()
        self._is_closed = False
        self._closers: list[Callable[[], Any]] = []
        self._decoder: AnyDecoder[Any] | None = decoder
        self._checker = checker
        # Iterating a whole body would give integers.
        is_whole_body = isinstance(chunks, (bytes, bytearray, memoryview))
        self._source: Any = iter((chunks,) if is_whole_body else chunks)
        if not is_whole_body:
            self._closers = closers("close", self._source, chunks)

    def __iter__(self) -> Pump:
        return self

    def __next__(self) -> Any:
        if not self._turn.acquire(False):
            raise faults.already_running()
        item = None
        try:
            item = self._pull()
        finally:
            self._leave(item is None or self._is_closed)
        if item is None:
            raise StopIteration
        return item

    def _pull(self) -> Any:
        decoder, checker = self._decoder, self._checker
        if decoder is None:
            return None
        item = decoder.take() if checker is None else checker.take()
        while item is None and self._source is not None:
            chunk: Any = next(self._source, self)
            if chunk is self:
                self._source = None
                decoder.finish()
            else:
                decoder.push(chunk)
            item = decoder.take() if checker is None else checker.take()
        if item is None and checker is not None:
            checker.finish()
        return item

    def close(self) -> None:
        """Stop reading, and close the source."""
        # If it is running, in another thread or above a callback, that call does the closing.
        self._is_closed = True
        if self._turn.acquire(False):
            self._leave(True)

    def _leave(self, closes: bool) -> None:
        try:
            if closes:
                self._decoder = self._checker = self._source = None
                while self._closers:
                    self._closers.pop(0)()
        finally:
            self._turn.release()

    def __del__(self) -> None:
        self.close()
