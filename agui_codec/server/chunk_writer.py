"""Writes a response's chunks on an event loop, with keep-alives in the silences between them."""

from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeAlias

from agui_codec._base.hints import LoopEvent
from agui_codec.client.cancellation import call_later, running_asyncio_loop
from agui_codec.server.event_loop import RunningLoop

Write: TypeAlias = Callable[[bytes], Awaitable[object]]


class ChunkWriter:
    """Passes chunks on to a server, and writes a keep-alive after each stretch of silence.

    A write only notes its time. The stream's one timer fires when a keep-alive could be due, and
    looks at that time. Only a keep-alive that is due gets a task, so a busy stream has none.

    Args:
        write: Sends one chunk. It is never called again before it has returned.
        keep_alive: The bytes of a keep-alive.
        interval: The seconds of silence before a keep-alive, or None for no keep-alives.
        on_error: Gets the exception if the write of a keep-alive fails.
    """

    def __init__(
        self,
        write: Write,
        keep_alive: bytes,
        interval: float | None,
        on_error: Callable[[Exception], object],
    ) -> None:
        self._write, self._on_error = write, on_error
        self._keep_alive, self._interval = keep_alive, interval or 0.0
        self._last_write = monotonic()
        # These two keep a chunk and a keep-alive from being written at the same time. A lock would
        # cost more than encoding an event.
        self._is_writing = False
        self._keep_alive_written: LoopEvent | None = None
        # This cancels the timer, or the task that writes a keep-alive.
        self._cancel: Callable[[], object] | None = None

    def start(self) -> None:
        """Starts the keep-alives."""
        if self._interval:
            self._set_timer(self._interval)

    async def write(self, chunk: bytes) -> None:
        """Writes a chunk, after any keep-alive that is under way. Raises what `write` raises."""
        self._is_writing = True
        try:
            if self._keep_alive_written is not None:
                await self._keep_alive_written.wait()
            await self._write(chunk)
        finally:
            self._is_writing, self._last_write = False, monotonic()

    def close(self) -> None:
        """Stops the keep-alives."""
        cancel, self._cancel = self._cancel, None
        if cancel is not None:
            cancel()

    def _set_timer(self, seconds: float) -> None:
        self._cancel = call_later(running_asyncio_loop(), seconds, self._on_timer)

    def _on_timer(self) -> None:
        """Starts the write of a keep-alive if one is due, or else sets the timer again."""
        if self._cancel is None:
            return  # On trio, a timer that is due may still fire after it was cancelled.
        silence = 0.0 if self._is_writing else monotonic() - self._last_write
        if silence < self._interval:
            self._set_timer(self._interval - silence)
        else:
            loop = RunningLoop()
            task, self._keep_alive_written = loop.new_task(), loop.Event()
            self._cancel = task.cancel
            task.start(self._write_keep_alive, self._after_keep_alive)

    async def _write_keep_alive(self) -> None:
        try:
            await self._write(self._keep_alive)
        except Exception as error:
            self._cancel = None
            self._on_error(error)

    def _after_keep_alive(self) -> None:
        written, self._keep_alive_written = self._keep_alive_written, None
        if written is not None:
            written.set()
        if self._cancel is not None:
            self._set_timer(self._interval)
