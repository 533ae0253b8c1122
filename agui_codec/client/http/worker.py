"""Makes blocking calls on a thread of its own, so that their caller can stop waiting.

Nothing else interrupts a name lookup, or a wait for a pool.
"""

import threading
from collections.abc import Callable
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, Literal, TypeVar

T = TypeVar("T")
_Reply = tuple[Literal["returned", "raised", "give up", "recheck time"], Any]


class Worker:
    def __init__(self) -> None:
        self._context = copy_context()
        self._jobs: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._replies: SimpleQueue[_Reply] = SimpleQueue()
        self._has_thread = False
        self._is_busy = False

    def call(self, job: Callable[[], T], time_left: Callable[[], float | None]) -> T:
        """After a TimeoutError the job goes on, and only `finish` may follow."""
        if not self._has_thread:
            self._jobs = SimpleQueue()
            threading.Thread(
                target=self._serve, args=(self._jobs,), name="agui_codec HTTP", daemon=True
            ).start()
            self._has_thread = True
        self._is_busy = True
        self._jobs.put(job)
        kind, value = self._next_reply(time_left)
        if kind == "give up":
            raise TimeoutError
        self._is_busy = False
        if kind == "raised":
            raise value
        result: T = value
        return result

    def give_up(self) -> None:
        """End the present call's wait, or the next one's. Any thread may call it."""
        self._replies.put(("give up", None))

    def recheck_time(self) -> None:
        self._replies.put(("recheck time", None))

    def dismiss(self) -> None:
        """End the thread once its jobs are done."""
        self._has_thread = False
        self._jobs.put(None)

    def finish(self, cleanup: Callable[[], Any]) -> None:
        """Clean up now or, if a job was given up, as soon as that returns."""
        was_busy = self._is_busy
        if was_busy:
            self._jobs.put(cleanup)
        self.dismiss()
        if not was_busy:
            self._context.run(cleanup)

    def _next_reply(self, time_left: Callable[[], float | None]) -> _Reply:
        while True:
            try:
                reply = self._replies.get(timeout=time_left())
            except Empty:
                if time_left() == 0:
                    return "give up", None
            else:
                if reply[0] != "recheck time":
                    return reply

    def _serve(self, jobs: SimpleQueue[Callable[[], Any] | None]) -> None:
        for job in iter(jobs.get, None):
            try:
                self._replies.put(("returned", self._context.run(job)))
            except BaseException as error:
                self._replies.put(("raised", error))
