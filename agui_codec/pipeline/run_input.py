"""Enforcement of a run's input, for the client that sends it and the server that receives it."""

from typing import Any, cast

from agui_codec._base.display import pointer
from agui_codec._base.objects import Path
from agui_codec._base.warning import OnWarning, StreamWarning
from agui_codec.codec.plain import plain_value
from agui_codec.codec.unwritable import Unwritable
from agui_codec.errors import ProtocolError
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.enforcement import enforce
from agui_codec.pipeline.retired_parts import upgrade_messages
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.protocol import PROTOCOL_VERSION, RUN_AGENT_INPUT


def checked_input(value: object, on_warning: OnWarning) -> RunAgentInput:
    """A copy without optional nulls, retired shapes or unknown material."""

    def warn(kind: str, path: Path, note: str) -> None:
        # An upgrade that loses nothing is routine here.
        if kind != "retired-part":
            on_warning(StreamWarning(kind, pointer(path), _describe(path, note)))

    try:
        members = plain_value(value, RUN_AGENT_INPUT)
        if isinstance(members, dict):
            members = upgrade_messages(members, (), warn)
        return cast(RunAgentInput, enforce(members, RUN_AGENT_INPUT, warn))
    except (Unwritable, Violation) as error:
        raise ProtocolError(
            _describe(error.path, error.problem), path=pointer(error.path)
        ) from None


def outgoing_input(value: Any, on_warning: OnWarning) -> RunAgentInput:
    """As a client sends it. A `protocolVersion` of None declares none, for an older server."""
    run_input = checked_input(value, on_warning)
    run_input["messages"] = [each for each in run_input["messages"] if each["role"] != "activity"]
    if not (isinstance(value, dict) and "protocolVersion" in value):
        run_input.setdefault("protocolVersion", PROTOCOL_VERSION)
    return run_input


def _describe(path: Path, note: str) -> str:
    return f"the run input{f' at {pointer(path)}' if path else ''}: {note}"
