"""Checks a run's input, for the client that sends it and the server that receives it."""

from typing import cast

from agui_codec._base.hints import Path
from agui_codec._base.limits import MAX_DEPTH
from agui_codec._base.objects import copied, is_plain
from agui_codec._base.reporting import MAX_WARNINGS_PER_EVENT, OnWarning, StreamWarning, pointer
from agui_codec.errors import ProtocolError
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.compat import upgrade_messages, version_doubt
from agui_codec.pipeline.enforcement import Violation, enforce
from agui_codec.schema.clean import is_clean
from agui_codec.schema.protocol import PROTOCOL_VERSION, RUN_AGENT_INPUT
from agui_codec.wire.values import Unwritable, plain_value


def checked_input(value: object, on_warning: OnWarning) -> RunAgentInput:
    """Returns a checked copy of the input that a client is to send, or raises `ProtocolError`.

    The copy is plain JSON, without optional nulls, pre-1.0 shapes or unknown fields.
    """
    if is_clean(value, RUN_AGENT_INPUT) and is_plain(value, MAX_DEPTH):
        return cast(RunAgentInput, copied(value))
    try:
        return _enforced(plain_value(value, RUN_AGENT_INPUT), on_warning)
    except Unwritable as error:
        raise _refusal(error) from None


def received_input(value: object, on_warning: OnWarning) -> RunAgentInput:
    """Checks what a server received, which is plain JSON without optional nulls already."""
    run_input = _enforced(value, on_warning)
    if doubt := version_doubt(run_input.get("protocolVersion", PROTOCOL_VERSION)):
        on_warning(_warning("protocol-version", ("protocolVersion",), f"the client speaks {doubt}"))
    return run_input


def _enforced(members: object, on_warning: OnWarning) -> RunAgentInput:
    """Upgrades pre-1.0 shapes and strips unknown fields, with a bounded number of warnings."""
    count = 0

    def warn(kind: str, path: Path, note: str) -> None:
        nonlocal count
        # Translating a pre-1.0 part loses nothing and is routine in an input, so it is silent.
        if kind != "retired-part" and (count := count + 1) <= MAX_WARNINGS_PER_EVENT + 1:
            if count > MAX_WARNINGS_PER_EVENT:
                path, note = (), "further warnings about it are left out"
            on_warning(_warning(kind, path, note))

    try:
        if not is_clean(members, RUN_AGENT_INPUT):
            if isinstance(members, dict):
                members = upgrade_messages(members, (), warn)
            members = enforce(members, RUN_AGENT_INPUT, warn)
    except Violation as error:
        raise _refusal(error) from None
    return cast(RunAgentInput, members)


def _warning(kind: str, path: Path, note: str) -> StreamWarning:
    return StreamWarning(kind, pointer(path), _describe(path, note))


def _refusal(error: Unwritable | Violation) -> ProtocolError:
    return ProtocolError(_describe(error.path, error.problem), path=pointer(error.path))


def _describe(path: Path, note: str) -> str:
    return f"the run input{f' at {pointer(path)}' if path else ''}: {note}"
