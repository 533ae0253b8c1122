"""Objects that serve one caller at a time, Python engine."""

from threading import Lock


class Exclusive:
    """A second caller, another thread or a callback of the first, is refused and never waits."""

    def _start(self) -> None:
        """Called first by each `__init__`. Compiled, that is much cheaper than `super()`."""
        self._lock = Lock()

    def _try_to_claim(self) -> bool:
        return self._lock.acquire(False)

    def _release(self) -> None:
        self._lock.release()
