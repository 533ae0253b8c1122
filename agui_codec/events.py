"""The type of an event."""

from typing import Any

Event = dict[str, Any]
