"""A whole run over loopback HTTP, with the server in a process of its own."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import httpx_sse
import pytest
import uvicorn
from ag_ui import core
from ag_ui.encoder import EventEncoder
from pydantic import TypeAdapter
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from agui_codec import Pipeline
from agui_codec.client import HttpTransport
from agui_codec.sdk import from_model, to_model
from agui_codec.starlette import EventStreamResponse
from benchmarks.peers import Peer
from benchmarks.workloads import TOKENS, events_of

EVENTS = events_of(TOKENS[: len(TOKENS) // 4])
RUN_INPUT = {"threadId": "t", "runId": "r", "messages": []}


def serve():
    models = [to_model(event) for event in EVENTS]

    async def produce(convert=lambda model: model):
        for model in models:
            yield convert(model)

    async def ours(request):
        return EventStreamResponse(produce())

    async def official(request):
        return StreamingResponse(produce(EventEncoder().encode), media_type="text/event-stream")

    routes = [Route(f"/{each.__name__}", each, methods=["POST"]) for each in (ours, official)]
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="error")).run([listener])


@contextmanager
def server():
    command = [sys.executable, "-c", f"from {__name__} import serve; serve()"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


@pytest.mark.parametrize("wire", ["SSE", "protobuf"])
def test_loopback(race, wire):
    parse = TypeAdapter(core.Event).validate_json
    with server() as origin, httpx.Client() as client:
        transport = HttpTransport(f"{origin}/ours", protobuf=wire == "protobuf", client=client)

        def ours(sink):
            pipeline = Pipeline()
            with transport.run(RUN_INPUT) as events:
                for item in events:
                    for event in pipeline.feed(item):
                        sink(event)

        def official(sink):
            with httpx_sse.connect_sse(
                client, "POST", f"{origin}/official", json=RUN_INPUT
            ) as source:
                for frame in source.iter_sse():
                    sink(parse(frame.data))

        def same_events(events, models):
            return events == [*map(from_model, models)]

        peer = Peer("official encoder and models, httpx-sse", [official], agrees=same_events)
        race(f"Loopback HTTP, checked, {wire}", ours, peer)
