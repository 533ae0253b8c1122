"""The server's side of a run: reading the request, writing the events and streaming the response.

An endpoint has three parts. `parse_run_input` turns the request's body into a checked input
(`input.py`). `RunWriter` turns what the agent does into the events of a valid run (`writer.py`).
`EventStream` checks and encodes those events, and is the response's body (`stream.py`). The three
work without each other, and none needs a web framework.

The *producer* is the agent's generator, or whatever else gives a stream its events. Each response
has one `BodyEncoder`, which turns the producer's items into bytes and does no I/O (`body.py`). It
also has one driver, which runs the producer where its framework would run a plain streaming body
(`drivers.py`). Only `frameworks.py` knows of Flask, Django and gevent.
"""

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
