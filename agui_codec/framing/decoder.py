"""What every decoder of the Python engine shares."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

from agui_codec._base import hints
from agui_codec.framing.buffers import owned_bytes
from agui_codec.framing.incremental import Incremental

T = TypeVar("T")


class Decoder(Incremental, Generic[T]):
    if TYPE_CHECKING:

        def push(self, chunk: hints.Buffer) -> None: ...
        def take(self) -> T | None: ...
        def finish(self) -> Iterator[T]: ...
        def __iter__(self) -> Iterator[T]: ...
        def __next__(self) -> T: ...

    def __init__(self) -> None:
        self._start()
        self._chunks: deque[bytes] = deque()
        self._items: Iterator[T] = iter(())
        self._is_flushed = False

    def _accept(self, chunk: hints.Buffer) -> None:
        self._chunks.append(chunk if type(chunk) is bytes else owned_bytes(chunk))

    def _produce(self) -> T | None:
        while True:
            for item in self._items:
                return item
            if self._chunks:
                self._items = self._read(self._chunks.popleft())
            elif self._is_finished and not self._is_flushed:
                self._is_flushed = True
                self._items = self._read_end()
            else:
                return None

    def _fail(self, error: BaseException | None) -> None:
        super()._fail(error)
        self._chunks.clear()

    def _read(self, chunk: bytes) -> Iterator[T]:
        raise NotImplementedError

    def _read_end(self) -> Iterator[T]:
        raise NotImplementedError
