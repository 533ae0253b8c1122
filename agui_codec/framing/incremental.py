"""What decoders and readers share: push, iterate, finish, and stay failed."""

import sys
from collections.abc import Iterator
from typing import Any

from agui_codec._base.exclusive import Exclusive
from agui_codec.framing import faults


class Incremental(Exclusive):
    """A subclass implements `_accept` and `_produce`, which are never called twice at once."""

    def _start(self) -> None:
        Exclusive._start(self)
        self._is_finished = False
        self._failure: BaseException | None = None

    def push(self, chunk: Any) -> None:
        """Add the next piece of the body, any bytes-like object. It may end anywhere."""
        self._claim()
        try:
            if self._is_finished:
                raise faults.pushed_after_finish()
            self._accept(chunk)
        finally:
            self._release()

    def finish(self) -> Iterator[Any]:
        """Mark the end of the body, and return an iterator over the rest."""
        self._claim()
        self._is_finished = True
        self._release()
        return self

    def take(self) -> Any:
        """The next item, or None if it has not arrived."""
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
            raise faults.already_running()
        if self._failure is not None:
            self._release()
            raise self._failure.with_traceback(None)

    def _fail(self, error: BaseException | None) -> None:
        self._failure = error

    def _accept(self, chunk: Any) -> None:
        raise NotImplementedError

    def _produce(self) -> Any:
        raise NotImplementedError


class Failed(Incremental):
    """Stands in for one that could not be made, and raises the cause when it is first used."""

    def __init__(self, error: Exception) -> None:
        self._start()
        self._fail(error)
