"""The agent's end of a run, for Starlette and FastAPI."""

from agui_codec._base.extras import needs_extra

with needs_extra("server", "agui_codec.starlette"):
    from agui_codec.starlette.request import read_run_input
    from agui_codec.starlette.response import EventStreamResponse

__all__ = ["EventStreamResponse", "read_run_input"]
