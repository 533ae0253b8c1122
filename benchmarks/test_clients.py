"""The CPU that a client spends on each event of a run that it reads from a socket.

The server, in a process of its own, sends a recording with one event per HTTP chunk. It has framed
the body beforehand, so that its own speed does not decide how many events one read returns.
"""

import asyncio
import re
import subprocess
import sys
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from time import process_time

import aiohttp
import httpx
import httpx_sse
import pytest
import requests
from ag_ui import core
from pydantic import TypeAdapter

from agui_codec import check_events
from agui_codec.client import AsyncHttpTransport, AsyncSession, HttpTransport, Session
from agui_codec.sdk import from_model, to_model
from benchmarks.workloads import DISCARD, RECORDINGS, frames_of

ROUNDS = 11
# In a run of this length the events outweigh the request, which costs the same for any length.
LONG_RUN = 5000
TOKEN = re.compile(rb'"TEXT_MESSAGE_(CONTENT|CHUNK)"')


def lengthened(frames):
    """The same run with a longer text: the stretch that holds its tokens comes several times."""
    tokens = [place for place, frame in enumerate(frames) if TOKEN.search(frame)]
    first, end = tokens[0], tokens[-1] + 1
    return frames[:first] + frames[first:end] * (LONG_RUN // (end - first)) + frames[end:]


TEXT_RUNS = {
    path.stem: frames_of(path.read_bytes())
    for path in sorted(RECORDINGS.glob("*.sse"))
    if "-long-text" in path.stem or "-text-raw" in path.stem
}
BODIES = {
    **{f"recorded/{name}": frames for name, frames in TEXT_RUNS.items()},
    **{f"long/{name}": lengthened(frames) for name, frames in TEXT_RUNS.items()},
}
RUN_INPUT = {"threadId": "t", "runId": "r", "messages": []}
PARSE = TypeAdapter(core.Event).validate_json


def serve():
    chunked = {
        f"/{name}": b"".join(b"%x\r\n%b\r\n" % (len(frame), frame) for frame in [*frames, b""])
        for name, frames in BODIES.items()
    }

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response_only(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
            self.wfile.write(chunked[self.path])

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


@pytest.fixture(scope="module")
def origin():
    command = [sys.executable, "-c", f"from {__name__} import serve; serve()"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


def official(stack):
    client = stack.enter_context(httpx.Client())

    def read(url, sink):
        with httpx_sse.connect_sse(client, "POST", url, json=RUN_INPUT) as source:
            for frame in source.iter_sse():
                sink(PARSE(frame.data))

    return read


def blocking(client):
    def read(url, sink):
        session = Session(HttpTransport(url, client=client))
        for event in session.send("Hello."):
            sink(event)
        return session.messages

    return read


def with_aiohttp(stack):
    loop = stack.enter_context(closing(asyncio.new_event_loop()))

    async def new_client():
        return aiohttp.ClientSession()

    client = loop.run_until_complete(new_client())
    stack.callback(lambda: loop.run_until_complete(client.close()))

    async def read(url, sink):
        session = AsyncSession(AsyncHttpTransport(url, client=client))
        async for event in session.send("Hello."):
            sink(event)
        return session.messages

    return lambda url, sink: loop.run_until_complete(read(url, sink))


CLIENTS = {
    "the default client": lambda stack: blocking(None),
    "requests": lambda stack: blocking(stack.enter_context(requests.Session())),
    "aiohttp": with_aiohttp,
}


def cpu_seconds(read, url):
    """Of every thread in the process."""
    start = process_time()
    read(url, DISCARD)
    return process_time() - start


def ratio(ours, theirs, url):
    events, models = [], []
    ours(url, events.append)
    theirs(url, models.append)
    # A session also turns chunk events into starts, deltas and ends.
    checked = check_events(map(from_model, models))
    assert [*map(to_model, events)] == [*map(to_model, checked)]
    return median(cpu_seconds(theirs, url) / cpu_seconds(ours, url) for _ in range(ROUNDS))


@pytest.mark.parametrize("client", CLIENTS)
def test_cpu_per_event(report, origin, client):
    with ExitStack() as stack:
        ours, theirs = CLIENTS[client](stack), official(stack)
        long = [ratio(ours, theirs, f"{origin}/long/{name}") for name in TEXT_RUNS]
        recorded = [ratio(ours, theirs, f"{origin}/recorded/{name}") for name in TEXT_RUNS]
    work, against = f"Client CPU, `Session` on {client}", "httpx-sse with the official models"
    report(f"{work}, long runs, median", against, median(long))
    report(f"{work}, long runs, worst", against, min(long))
    report(f"{work}, runs as recorded, median", against, median(recorded))
