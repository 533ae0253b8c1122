"""The web application behind `serve`. Only this part of the CLI needs the `server` extra."""

import socket
from collections.abc import AsyncIterator
from typing import Any

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.routing import Route

from agui_codec.events import Event, RunAgentInput
from agui_codec.starlette import EventStreamResponse, read_run_input

# A front end on this machine may call it. A recording can be private, so no other site may.
_LOCAL_ORIGIN = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"
_MIDDLEWARE = [
    Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1"]),
    Middleware(
        CORSMiddleware,
        allow_origin_regex=_LOCAL_ORIGIN,
        allow_methods=["POST"],
        allow_headers=["*"],
        allow_credentials=True,
    ),
]


class MockServer(uvicorn.Server):
    """A quiet server that cuts off the runs that are under way when it shuts down."""

    def __init__(self, app: Starlette) -> None:
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=5
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A replay ends quietly when its client is gone. A cancelled one is logged as a bug.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def mock_agent(events: list[Event], delay: float, protobuf: bool) -> Starlette:
    """Returns an application that replays `events` to every POST, `delay` seconds apart."""

    async def replay(run_input: RunAgentInput) -> AsyncIterator[Event]:
        for event in _with_request_ids(_with_fresh_ids(events, run_input), run_input):
            yield event
            await anyio.sleep(max(0, delay))

    async def endpoint(request: Request) -> EventStreamResponse:
        run_input = await read_run_input(request)
        # A broken recording is served as it is, to show what a client makes of it.
        events = replay(run_input)
        return EventStreamResponse(events, check=False, protobuf=protobuf)

    return Starlette(
        routes=[Route("/{path:path}", endpoint, methods=["POST"])], middleware=_MIDDLEWARE
    )


def _with_request_ids(events: list[Event], run_input: RunAgentInput) -> list[Event]:
    """Moves the recording into the request's thread, and gives its last run the request's id."""
    starts = [index for index, event in enumerate(events) if event["type"] == "RUN_STARTED"]
    answer = list(events)
    for index, event in enumerate(events):
        if event["type"] == "RUN_STARTED" or event["type"] == "RUN_FINISHED":
            answer[index] = moved = event.copy()
            moved["threadId"] = run_input["threadId"]
            if starts and index >= starts[-1]:
                moved["runId"] = run_input["runId"]
    return answer


def _with_fresh_ids(events: list[Event], run_input: RunAgentInput) -> list[Event]:
    """Renames the message and call ids that the request's history already has.

    A client sends the last replay back as history, and the next replay must not add to it.
    """
    messages = run_input["messages"]
    known = {message["id"] for message in messages}
    for message in messages:
        if message["role"] == "assistant":
            known.update(call["id"] for call in message.get("toolCalls", ()))
    streamed = (event.get(key) for event in events for key in ("messageId", "toolCallId"))
    taken = {each for each in streamed if isinstance(each, str) and each in known}

    def renamed(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: renamed(member, name) for name, member in value.items()}
        if isinstance(value, list):
            return [renamed(item, key) for item in value]
        is_id = key == "id" or key.endswith(("Id", "Ids"))
        return f"{value}-{len(messages)}" if is_id and value in taken else value

    return [renamed(event, "") for event in events] if taken else events
