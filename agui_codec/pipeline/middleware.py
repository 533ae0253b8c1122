"""Stage 2: the caller's own translations, which see unknown material."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from agui_codec._base.objects import JsonObject

Middleware: TypeAlias = Callable[[JsonObject], Iterable[Any] | JsonObject]


def apply_middleware(chain: Sequence[Middleware], event: Any) -> Iterator[Any]:
    if not chain:
        yield event
        return
    produced = chain[0](event)
    # Taking None for "no events" would let a forgotten `return` empty the stream.
    if not isinstance(produced, Iterable):
        raise TypeError(
            f"a middleware must return an event or an iterable of events ([] to drop one), "
            f"not {type(produced).__name__}"
        )
    for each in [produced] if isinstance(produced, dict) else produced:
        yield from apply_middleware(chain[1:], each)
