"""Finds what has to be closed once a loop over a source has ended."""

from collections.abc import Callable
from typing import Any


def closers(method: str, iterator: object, iterable: object) -> list[Callable[[], Any]]:
    """A response's stream and the iterator over it may each hold something open."""
    if type(iterable) is list or type(iterable) is tuple:
        return []
    owners = [iterator] if iterator is iterable else [iterator, iterable]
    return [getattr(owner, method) for owner in owners if hasattr(owner, method)]
