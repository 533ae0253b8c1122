"""The last stage: checked events wait here to be taken."""

from typing import Any

from agui_codec.pipeline.position import Position
from agui_codec.pipeline.surrogates import SurrogateJoiner
from agui_codec.schema.view import EventView


class Delivery:
    def __init__(self, position: Position) -> None:
        self._position = position
        # Most events give just one, which then never touches the list.
        self.first: Any = None
        self._later: list[Any] | None = None
        self.later_count = 0
        # Set only while it holds half a character.
        self._joiner: SurrogateJoiner | None = None

    def deliver(self, view: EventView) -> None:
        if self._joiner is None and not view.may_have_surrogate:
            self._add(view.event)
        else:
            self._join_halves(view.event)

    def advance(self) -> None:
        """Once `first` has been taken."""
        if self._later is not None:
            self.first = self._later[-self.later_count]
            self.later_count -= 1
            if not self.later_count:
                self._later = None

    def take_all(self) -> list[Any]:
        events = [] if self.first is None else [self.first]
        if self._later is not None:
            events += self._later
        self.first, self._later, self.later_count = None, None, 0
        return events

    def holds_half_a_character(self) -> bool:
        return self._joiner is not None

    def _add(self, event: Any) -> None:
        if self.first is None:
            self.first = event
        else:
            self._later = self._later or []
            self._later.append(event)
            self.later_count += 1

    def _join_halves(self, event: Any) -> None:
        joiner = self._joiner or SurrogateJoiner(self._position.warn)
        for each in joiner.printable(event):
            self._add(each)
        self._joiner = joiner if joiner.held else None
