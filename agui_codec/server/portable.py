"""Fits values to protobuf, whose numbers are doubles and whose text is UTF-8."""

import sys
from typing import Any

from agui_codec._base.limits import MAX_EXACT_INTEGER


def portable(value: Any) -> Any:
    """A copy of plain JSON, with each number and string as a browser would show it."""
    if type(value) is dict:
        return {portable(key): portable(member) for key, member in value.items()}
    if type(value) is list:
        return [portable(item) for item in value]
    if type(value) is str:
        return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    if type(value) is int and abs(value) > MAX_EXACT_INTEGER:
        return float(value) if abs(value) <= sys.float_info.max else None
    return value
