"""The interface that every decoder and reader has: push, iterate, finish, and stay failed."""

import sys
from collections.abc import Iterator
from typing import Any

from agui_codec._base.exclusive import Exclusive
from agui_codec.errors import TruncatedRunError


class Incremental(Exclusive):
    """Takes its input in pieces, and gives items as they become whole.

    A subclass implements `_accept` and `_produce`, which never run twice at once.
    """

    def _start(self) -> None:
        Exclusive._start(self)
        self._is_finished = False
        self._failure: BaseException | None = None

    def push(self, chunk: object) -> None:
        """Adds the next piece of the body.

        Args:
            chunk: Any bytes-like object, which may end anywhere. You may reuse its buffer.

        Raises:
            TypeError: The chunk is not bytes-like.
            RuntimeError: `finish` has been called, or another thread is using the decoder.
        """
        self._claim()
        try:
            if self._is_finished:
                raise RuntimeError("push() was called after finish()")
            self._accept(chunk)
        finally:
            self._release()

    def finish(self) -> Iterator[Any]:
        """Marks the end of the body, and returns an iterator over the remaining items."""
        self._claim()
        self._is_finished = True
        self._release()
        return self

    def take(self) -> Any:
        """Returns the next item, or None if it has not arrived."""
        self._claim()
        # Compiled, `except` has a cost while all goes well, and `finally` has none.
        has_failed = True
        try:
            item = self._produce()
            has_failed = False
            return item
        finally:
            if has_failed:
                self._fail(sys.exc_info()[1])
            self._release()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        item = self.take()
        if item is None:
            raise StopIteration
        return item

    def _claim(self) -> None:
        if not self._try_to_claim():
            raise already_running()
        if self._failure is not None:
            self._release()
            raise self._failure.with_traceback(None)

    def _fail(self, error: BaseException | None) -> None:
        self._failure = error

    def _lose_source(self, error: Exception) -> None:
        """An iterator calls this when its source raises. If it returns, the body ends there."""
        raise error

    def _accept(self, chunk: object) -> None:
        raise NotImplementedError

    def _produce(self) -> Any:
        raise NotImplementedError


def owned_bytes(chunk: Any) -> bytes:
    """Copies a bytes-like object. Decoding is lazy, and its owner could change it meanwhile."""
    try:
        view = memoryview(chunk)
    except TypeError:
        message = f"a chunk must be a bytes-like object, not {type(chunk).__name__}"
        raise TypeError(message) from None
    with view:
        return view.tobytes()


def cut_frame(offset: int) -> TruncatedRunError:
    return TruncatedRunError(f"the body ended inside the frame at byte {offset}", offset=offset)


def already_running() -> RuntimeError:
    return RuntimeError("the decoder is already running, in another thread or in its own callback")
