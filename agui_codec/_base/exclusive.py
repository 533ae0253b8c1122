"""The base of objects that serve one caller at a time, on the Python engine."""

from threading import Lock


class Exclusive:
    """Refuses a second caller, such as another thread or a callback, and never makes it wait."""

    def _start(self) -> None:
        """Sets up the lock. Each `__init__` calls this, since compiled `super()` is slow."""
        self._lock = Lock()

    def _try_to_claim(self) -> bool:
        return self._lock.acquire(False)

    def _release(self) -> None:
        self._lock.release()
