"""One run of a `Session`."""

from collections import deque
from collections.abc import Generator, Iterator
from itertools import chain

from agui_codec.client.following import Steps
from agui_codec.client.run import BaseRun
from agui_codec.client.transport import Transport
from agui_codec.events import Event
from agui_codec.streams.adapters import ClosingIterator
from agui_codec.streams.pump import Pump


class Run(BaseRun[Transport]):
    """Iterate it for its events. Nothing is sent until then, and leaving early abandons it."""

    # What the transport's `run` gave, while it is in use.
    _connection: object = None

    def __iter__(self) -> ClosingIterator[Event]:
        events: ClosingIterator[Event] = self._events_from(lambda: Steps(self._read(), self._stop))
        return events

    def wait(self) -> "Run":
        """Read the run to its end."""
        deque(self, maxlen=0)
        return self

    def close(self) -> None:
        """Abandon the run, unless it has ended. Any thread may call this."""
        if events := self._under_way():
            events.close()
        self._abandon()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stop(self) -> None:
        self._abandon()
        # A thread that waits for a silent agent has to be woken.
        if abort := getattr(self._connection, "abort", None):
            abort()

    def _read(self) -> Generator[Iterator[Event], None, None]:
        try:
            if not self._gate.is_closed:
                self._connection = connection = self._transport.run(self.input)
            if not self._gate.is_closed:
                with connection as sent:
                    # The chain hides `close`, since closing is the transport's business.
                    yield Pump(chain(sent), self._follower_of(sent))
                self._complete()
        except Exception as error:
            if not self._takes_quietly(error):
                raise
        finally:
            self._connection = None
            self._abandon()
