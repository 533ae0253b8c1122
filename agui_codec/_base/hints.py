"""The types that annotations name.

The event types are loaded only when something asks for them, such as `typing.get_type_hints`,
because making the `TypedDict`s would add half to the time that importing the package takes.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

# A JSON value. Checked events and messages have the `TypedDict`s of `agui_codec.events` instead.
if TYPE_CHECKING:
    Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"
else:
    # `typing.get_type_hints` would look for a quoted name in whichever module uses the alias.
    Json = bool | int | float | str | list | dict | None
JsonObject: TypeAlias = dict[str, Json]
# The keys and indexes that lead to a value.
Path: TypeAlias = tuple[str | int, ...]


class Model(Protocol):
    """A pydantic model, such as those of `ag_ui.core`."""

    def model_dump(self) -> dict[str, Any]: ...


class LoopEvent(Protocol):
    """An `asyncio.Event` or a `trio.Event`."""

    def set(self) -> None: ...

    async def wait(self) -> object: ...


# An event, a message or any other object of the protocol, as a dict with camelCase keys or as a
# pydantic model, such as those of `ag_ui.core`.
ObjectLike: TypeAlias = Mapping[str, Any] | Model

if TYPE_CHECKING:
    from typing_extensions import Buffer as Buffer

    from agui_codec.events import CustomEvent as CustomEvent
    from agui_codec.events import Event as Event
    from agui_codec.events import RawEvent as RawEvent
    from agui_codec.events import TokenUsage as TokenUsage
else:
    Buffer = bytes | bytearray | memoryview

    def __getattr__(name: str) -> object:
        if not name.endswith(("Event", "TokenUsage")):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("agui_codec.events"), name)
