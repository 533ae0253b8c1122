"""The RUN_ERROR that stands for an exception."""

from collections.abc import Callable
from typing import TypeAlias

from agui_codec._base.objects import JsonObject
from agui_codec.errors import HttpStatusError, TransportError, TruncatedRunError
from agui_codec.server.ledger import checked

# Gives a message, or a message and a code.
DescribeError: TypeAlias = Callable[[Exception], str | tuple[str, str | None]]


def failure_event(error: Exception, describe_error: DescribeError | None = None) -> JsonObject:
    """By default it holds none of the exception's text, which may be a secret or an upstream's."""
    described = "The agent failed." if describe_error is None else describe_error(error)
    message, code = described if isinstance(described, tuple) else (described, _code_for(error))
    return checked("RUN_ERROR", message=message, code=code)


def _code_for(error: Exception) -> str | None:
    if isinstance(error, HttpStatusError):
        return f"upstream_{error.status}"
    if isinstance(error, TransportError):
        return "upstream_unreachable"
    if isinstance(error, TruncatedRunError):
        return "truncated"
    # A task group in the producer wraps what was raised within it.
    wrapped = getattr(error, "exceptions", None)
    return _code_for(wrapped[0]) if isinstance(wrapped, tuple) and len(wrapped) == 1 else None
