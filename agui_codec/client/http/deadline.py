"""The time that a run has left."""

from dataclasses import dataclass
from math import inf
from time import monotonic

from agui_codec.errors import ConfigError

_LONGEST_TIMEOUT = 366 * 24 * 3600
# Timers may fire a tick of the clock early.
_TICK = 0.002


@dataclass(frozen=True)
class Timeouts:
    timeout: float | None
    connect_timeout: float | None
    idle_timeout: float | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_seconds = type(value) in (int, float) and 0 < value <= _LONGEST_TIMEOUT
            if value is not None and not is_seconds:
                raise ConfigError(
                    f"{name} must be a positive number of seconds up to a year, or None"
                )

    @property
    def longest_connect(self) -> float | None:
        return min(filter(None, (self.timeout, self.connect_timeout)), default=None)

    @property
    def longest_silence(self) -> float | None:
        return min(filter(None, (self.timeout, self.idle_timeout)), default=None)


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._end = inf if seconds is None else monotonic() + seconds

    def __lt__(self, other: "Deadline") -> bool:
        return self._end < other._end

    def remaining(self) -> float | None:
        return None if self._end == inf else max(self._end - monotonic(), 0)

    @property
    def has_passed(self) -> bool:
        return monotonic() >= self._end - _TICK
