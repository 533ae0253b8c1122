"""A busy server in miniature, for finding native code that trusts what it read before a collection.

While `collector_pressure` is active, the cycle collector runs at every allocation. The finalizers
that it calls advance other streams, abandon some of those in reference cycles, encode events, and
send so many new keys that the native reader empties its table of layouts.
"""

import gc
from contextlib import contextmanager
from itertools import count, cycle

from agui_codec import EventReader, decode_events
from tests.support import PROTOBUF, SSE
from tests.support.runs import STARTED, delta, event, start

# Each freed container takes one off the collector's count, so the count is kept well above zero.
_BALLAST = 8
_RELAXED = 10_000
_OPENING = [STARTED, start("text", "other"), start("call", "call")]
_REPEATED = [
    delta("text", "other", "é", timestamp=1),
    delta("call", "call", "{}"),
    event("CUSTOM", name="busy", value={"rows": [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]}),
]

_FLOOD = SSE.encode(
    event("RAW", event=[{f"{row}.{key}": 0 for key in range(32)} for row in range(60)])
)


class _OtherStream:
    def __init__(self, wire):
        self._wire = wire
        self._reader = EventReader(wire.content_type)
        self._events = cycle(_REPEATED)
        self._reader.push(wire.body(_OPENING))
        assert list(self._reader) == _OPENING

    def advance(self):
        sent = next(self._events)
        self._reader.push(self._wire.encode(sent))
        assert list(self._reader) == [sent]


class _Garbage:
    def __init__(self, on_collected):
        self._cycle, self._on_collected = self, on_collected

    def __del__(self):
        self._on_collected()


class _Pressure:
    def __init__(self, period, limit):
        self.failures = []
        self._period, self._limit = period, limit
        self._streams = [_OtherStream(wire) for wire in (SSE, PROTOBUF, SSE)]
        self._collections = count(1)
        self._ballast = None

    def after_collection(self, phase="stop", info=None):
        if phase == "stop":
            self._ballast = None
            self._ballast = [set() for _ in range(_BALLAST)]
            _Garbage(self._interfere)

    def _interfere(self):
        number = next(self._collections)
        if number == self._limit:
            gc.set_threshold(_RELAXED)
        try:
            self._streams[number % 3].advance()
            if number % self._period == 0:
                self._replace(number // self._period % 3)
            if number % (8 * self._period) == self._period:
                assert len(list(decode_events(_FLOOD * 2))) == 2
        except Exception as error:
            self.failures.append(error)

    def _replace(self, place):
        """One stream ends at once, and another is left for the next collection to end."""
        wire = PROTOBUF if place == 1 else SSE
        self._streams[place], abandoned = _OtherStream(wire), _OtherStream(wire)
        abandoned.cycle = abandoned


@contextmanager
def collector_pressure(period=1, limit=2000):
    """Another stream ends at one collection in `period`, which lets caches warm up in between.

    After `limit` collections the pressure eases, so that a long test still ends.
    """
    pressure, thresholds = _Pressure(period, limit), gc.get_threshold()
    gc.callbacks.append(pressure.after_collection)
    pressure.after_collection()
    # The older generations hold the whole test session, and would be slow to walk.
    gc.set_threshold(1, 2**30, 2**30)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(pressure.after_collection)
    assert pressure.failures == []
