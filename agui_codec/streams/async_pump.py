"""Drives a decoder, a reader or a checker from an async source."""

from __future__ import annotations

from collections.abc import AsyncIterable
from typing import Any

from agui_codec._base.closing import closers
from agui_codec.streams.async_steps import close_all, drive


class AsyncPump:
    """An async generator that, unlike a plain one, also cleans up before its first step."""

    def __init__(self, source: AsyncIterable[Any], driven: Any) -> None:
        self.driven = driven
        self._unclosed = closers("aclose", source, source)
        self._steps = drive(source, driven, self._unclosed)
        self._step = self._steps.__anext__

    def __aiter__(self) -> AsyncPump:
        return self

    def __anext__(self) -> Any:
        return self._step()

    def asend(self, value: None) -> Any:
        return self._steps.asend(value)

    def athrow(self, *error: Any) -> Any:
        return self._ended_by(self._steps.athrow, *error)

    def aclose(self) -> Any:
        """Stop reading, and close the source."""
        return self._ended_by(self._steps.aclose)

    async def _ended_by(self, end: Any, *arguments: Any) -> None:
        steps: Any = self._steps
        try:
            await end(*arguments)
        finally:
            if not steps.ag_running:
                await close_all(self._unclosed)
