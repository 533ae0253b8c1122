"""What every decoder of the Python engine shares: push, iterate, finish, and stay failed."""

from collections import deque
from collections.abc import Iterator
from threading import Lock
from typing import TYPE_CHECKING, Generic, TypeVar

from agui_codec.framing import faults
from agui_codec.framing.buffers import owned_bytes

if TYPE_CHECKING:
    from typing_extensions import Buffer

T = TypeVar("T")


class Decoder(Generic[T]):
    # The native engine numbers the shapes of deltas; see pipeline/checked.py.
    shape = 0
    # Events that were passed over, which still count in the index of a later one.
    dropped = 0

    def __init__(self) -> None:
        # None stands for the end of the body.
        self._chunks: deque[bytes | None] = deque()
        self._items: Iterator[T] = iter(())
        self._finished = False
        self._failure: BaseException | None = None
        self._running = Lock()

    def push(self, chunk: "Buffer") -> None:
        """Add the next piece of the body. It may end anywhere."""
        self._check_usable()
        if self._finished:
            raise faults.pushed_after_finish()
        self._chunks.append(chunk if type(chunk) is bytes else owned_bytes(chunk))

    def finish(self) -> Iterator[T]:
        """Mark the end of the body, and return an iterator over the rest."""
        self._check_usable()
        if not self._finished:
            self._finished = True
            self._chunks.append(None)
        return self

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self) -> T:
        item = self.take()
        if item is None:
            raise StopIteration
        return item

    def take(self) -> T | None:
        """The next item, or None if it has not arrived."""
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        if not self._running.acquire(False):
            raise faults.already_running()
        try:
            while True:
                for item in self._items:
                    return item
                if not self._chunks:
                    return None
                chunk = self._chunks.popleft()
                self._items = self._read_end() if chunk is None else self._read(chunk)
        except BaseException as error:
            self._failure = error
            self._chunks.clear()
            raise
        finally:
            self._running.release()

    def new_turn(self) -> "Lock":
        """The engine's cheapest lock, for whatever drives this decoder."""
        return Lock()

    def _check_usable(self) -> None:
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        if self._running.locked():
            raise faults.already_running()

    def _read(self, chunk: bytes) -> Iterator[T]:
        raise NotImplementedError

    def _read_end(self) -> Iterator[T]:
        raise NotImplementedError
