"""A thread that runs one producer from start to close, and hands over what it writes."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from contextvars import Context
from typing import Any

from agui_codec.server.body import KEEP_ALIVE, Body
from agui_codec.server.sources import Source, chunks_of, close_source

# Waiting for each write would cost many times more than the event. A socket buffers more than this.
_BYTES_AHEAD = 64 * 1024


class Worker:
    """The thread is the run's own: a pool's would be withheld from others while the agent waits.

    One thread puts and one takes. Each says that it will sleep and then looks again, so that no
    wake-up is lost, and no lock is taken while both are busy.
    """

    def __init__(self, body: Body, context: Context) -> None:
        self.chunks: deque[bytes] = deque()
        self.is_done = False
        self.is_stopped = False
        # Set by a taker that is about to sleep.
        self.wake_taker: Callable[[], object] | None = None
        # Called by `stop`, for a producer that can be interrupted.
        self.interrupt: Callable[[], object] | None = None
        self._body = body
        self._context = context
        self._bytes_ahead = 0
        self._drained = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, run: Callable[[Any], None], source: Source) -> None:
        thread = threading.Thread(
            target=self._context.run, args=(self._run, run, source), name="agui-run", daemon=True
        )
        try:
            thread.start()
            self._thread = thread
        except RuntimeError as error:
            self.chunks.append(self._body.fail(error))
            self.is_done = True
            close_source(source)

    def run_sync_source(self, source: Iterable[Any]) -> None:
        with closing(chunks_of(source, self._body, keeps_empty=True)) as chunks:
            for chunk in chunks:
                if chunk and self.put(chunk):
                    self.wait_for_room()
                if self.is_stopped:
                    return

    def put(self, chunk: bytes) -> bool:
        """Whether to `wait_for_room` now."""
        self.chunks.append(chunk)
        if self.wake_taker is not None:
            self._wake()
        self._bytes_ahead += len(chunk)
        return self._bytes_ahead > _BYTES_AHEAD

    def wait_for_room(self) -> None:
        self._drained.clear()
        while self.chunks and not self.is_stopped:
            self._drained.wait()
            self._drained.clear()
        self._bytes_ahead = 0

    def may_sleep(self, wake: Callable[[], object]) -> bool:
        """For a taker that has run out. If True, `wake` is called once there is news."""
        self.wake_taker = wake
        self._drained.set()
        return not (self.chunks or self.is_done)

    def stop(self) -> None:
        self.is_stopped = True
        self._drained.set()
        if self.interrupt is not None:
            self.interrupt()

    def taken(self, keep_alive: float | None) -> Generator[bytes, None, None]:
        """For a taker that blocks. Closing it waits until the producer is closed."""
        news, chunks = threading.Event(), self.chunks
        try:
            while not self.is_done or chunks:
                while chunks:
                    yield chunks.popleft()
                news.clear()
                if self.may_sleep(news.set) and not news.wait(keep_alive):
                    yield KEEP_ALIVE
        except GeneratorExit:
            self.stop()
            # The collector may close this on any thread, and at exit the producer's is frozen.
            thread = self._thread
            if thread and thread is not threading.current_thread() and not sys.is_finalizing():
                thread.join()
        finally:
            self.stop()

    def _run(self, run: Callable[[Any], None], source: Source) -> None:
        try:
            run(source)
        except BaseException as error:
            # SystemExit, say, which would end this thread and nothing else.
            failure = RuntimeError(f"the producer raised {type(error).__name__}")
            failure.__cause__ = error
            if chunk := self._body.fail(failure):
                self.chunks.append(chunk)
        finally:
            self.is_done = True
            self._wake()

    def _wake(self) -> None:
        wake = self.wake_taker
        if wake is not None:
            self.wake_taker = None
            wake()
