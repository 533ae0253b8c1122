"""Bounds what the patches of a run may cost beyond their own size.

A `copy` of the root doubles the document, so a short patch could otherwise fill memory.
"""

from typing import Any

from agui_codec._base.limits import MAX_DEPTH

# In values. Text counts by its length, since the state is sent back with every run.
BUDGET_OF_A_RUN = 1_000_000
CHARACTERS_IN_A_VALUE = 32
# So that a long run of small copies never runs out.
EARNED_BY_AN_OPERATION = 64
# Moving list items is much cheaper than copying them.
SHIFTS_IN_A_VALUE = 4096


class OperationError(Exception):
    """The argument says why the operation cannot be applied."""


class Budget:
    def __init__(self) -> None:
        self.refill()

    def refill(self) -> None:
        self._left = BUDGET_OF_A_RUN

    def earn(self) -> None:
        self._left += EARNED_BY_AN_OPERATION

    def pay_to_shift(self, item_count: int) -> None:
        self._pay(item_count // SHIFTS_IN_A_VALUE)

    def pay_to_visit(self, value: Any, levels: int, counts_text: bool) -> None:
        """And checks that the value fits in `levels`."""
        if isinstance(value, (dict, list)):
            check_room(levels)
            self._pay(len(value))
            for key in value if counts_text and isinstance(value, dict) else ():
                self._pay(len(key) // CHARACTERS_IN_A_VALUE)
            for member in value.values() if isinstance(value, dict) else value:
                self.pay_to_visit(member, levels - 1, counts_text)
        elif counts_text and isinstance(value, str):
            self._pay(len(value) // CHARACTERS_IN_A_VALUE)
        elif counts_text and isinstance(value, int):
            self._pay(value.bit_length() // (3 * CHARACTERS_IN_A_VALUE))

    def _pay(self, cost: int) -> None:
        if cost > self._left:
            raise OperationError(f"the run's patches copy more than {BUDGET_OF_A_RUN} values")
        self._left -= cost


def check_room(levels: int) -> None:
    if levels <= 0:
        raise OperationError(f"the result is nested too deeply for the limit of {MAX_DEPTH} levels")
