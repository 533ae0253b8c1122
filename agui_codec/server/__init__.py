"""Reads a run's input, writes its events and streams them, without importing any framework."""

from agui_codec.conversation.diff import state_patch
from agui_codec.conversation.request import repair_messages
from agui_codec.errors import RunInputError
from agui_codec.server.input import parse_run_input
from agui_codec.server.stream import EventStream
from agui_codec.server.writer import RunWriter, SubagentWriter

__all__ = [
    "EventStream",
    "RunInputError",
    "RunWriter",
    "SubagentWriter",
    "parse_run_input",
    "repair_messages",
    "state_patch",
]
