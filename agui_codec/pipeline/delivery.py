"""The last stage: checked events wait here to be taken."""

from typing import Any

from agui_codec.pipeline.position import Position
from agui_codec.pipeline.surrogates import SurrogateJoiner
from agui_codec.schema.view import EventView


class Delivery:
    def __init__(self, position: Position) -> None:
        self._position = position
        # Most events give just one, which then never touches the list.
        self._next: Any = None
        self._later: list[Any] = []
        self._later_taken = 0
        # Set only while it holds half a character.
        self._joiner: SurrogateJoiner | None = None

    def deliver(self, view: EventView) -> None:
        if self._joiner is None and not view.may_have_surrogate:
            self._add(view.event)
        else:
            self._join_halves(view.event)

    def take(self) -> Any:
        event = self._next
        if event is not None:
            self._next = self._take_later() if self._later else None
        return event

    def take_all(self) -> list[Any]:
        events = []
        while self._next is not None:
            events.append(self.take())
        return events

    def holds_half_a_character(self) -> bool:
        return self._joiner is not None

    def _add(self, event: Any) -> None:
        if self._next is None:
            self._next = event
        else:
            self._later.append(event)

    def _take_later(self) -> Any:
        event = self._later[self._later_taken]
        self._later_taken += 1
        if self._later_taken == len(self._later):
            self._later, self._later_taken = [], 0
        return event

    def _join_halves(self, event: Any) -> None:
        joiner = self._joiner or SurrogateJoiner(self._position.warn)
        for each in joiner.printable(event):
            self._add(each)
        self._joiner = joiner if joiner.held else None
