"""The agent's end of a run, for any server. It imports no framework."""

from agui_codec.errors import RunInputError
from agui_codec.server.diff import state_patch
from agui_codec.server.request import parse_run_input
from agui_codec.server.stream import EventStream
from agui_codec.server.writer import RunWriter, SubagentWriter

__all__ = [
    "EventStream",
    "RunInputError",
    "RunWriter",
    "SubagentWriter",
    "parse_run_input",
    "state_patch",
]
