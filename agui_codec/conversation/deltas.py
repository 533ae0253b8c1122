"""Deltas wait here until their text is read, or their item ends. That keeps folding linear."""

from typing import Any

from agui_codec._base.objects import JsonObject


class Deltas:
    """Those of one message or tool call."""

    def __init__(self, item: JsonObject, holder: JsonObject, key: str, echo: Any) -> None:
        self.item = item
        self.pieces: list[str] = []
        self._holder = holder
        self._key = key
        # A list that is given the text as well, or None.
        self._echo = echo

    def join(self) -> None:
        if self.pieces:
            added = "".join(self.pieces)
            self.pieces = []
            if self._echo is not None:
                self._echo.append(added)
            # With no other reference to it, the text grows in place.
            text = _take_text(self._holder, self._key)
            text += added
            self._holder[self._key] = text


def _take_text(holder: JsonObject, key: str) -> str:
    text, holder[key] = holder.get(key), ""
    return text if type(text) is str else ""


def join_all(by_id: dict[str, Deltas]) -> None:
    for deltas in by_id.values():
        deltas.join()


def close(by_id: dict[str, Deltas], item_id: str) -> None:
    deltas = by_id.pop(item_id, None)
    if deltas is not None:
        deltas.join()
