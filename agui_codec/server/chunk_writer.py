"""Writes a response's chunks on an event loop, with keep-alives in the silences between them."""

from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import TypeAlias

from agui_codec.server.event_loop import Notifier, RunningLoop

Write: TypeAlias = Callable[[bytes], Awaitable[object]]


class ChunkWriter:
    """Passes chunks to `write`, and also `keep_alive` after each `interval` seconds of silence.

    A write only notes its time. One task sleeps until a keep-alive could be due, and then looks at
    that time. `on_error` gets what the write of a keep-alive raises.
    """

    def __init__(
        self,
        write: Write,
        keep_alive: bytes,
        interval: float | None,
        on_error: Callable[[Exception], object],
    ) -> None:
        self._loop = RunningLoop()
        self._write, self._on_error = write, on_error
        self._last_write = monotonic()
        # Flags keep the two writers apart, since a lock costs more than encoding an event.
        self._is_writing = self._is_writing_keep_alive = False
        self._keep_alive_written = Notifier(self._loop)
        self._timer = self._loop.new_task()
        if interval:
            self._timer.start(partial(self._write_keep_alives, keep_alive, interval))

    async def write(self, chunk: bytes) -> None:
        """Writes a chunk, after any keep-alive that is under way. Raises what `write` raises."""
        self._is_writing = True
        try:
            while self._is_writing_keep_alive:
                await self._keep_alive_written.wait()
            await self._write(chunk)
        finally:
            self._is_writing, self._last_write = False, monotonic()

    def close(self) -> None:
        """Stops the keep-alives."""
        self._timer.cancel()

    async def _write_keep_alives(self, keep_alive: bytes, interval: float) -> None:
        while True:
            silence = 0.0 if self._is_writing else monotonic() - self._last_write
            await self._loop.sleep(max(0, interval - silence))
            if self._is_writing or monotonic() - self._last_write < interval:
                continue
            self._is_writing_keep_alive = True
            try:
                await self._write(keep_alive)
            except Exception as error:
                self._on_error(error)
                return
            finally:
                self._is_writing_keep_alive, self._last_write = False, monotonic()
                self._keep_alive_written.notify()
