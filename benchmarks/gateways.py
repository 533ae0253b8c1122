"""Gateways on FastAPI, each of which runs in a process behind uvicorn, on plain asyncio."""

import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import NamedTuple

import aiohttp
import httpx
import httpx_sse
import uvicorn
from ag_ui import core
from ag_ui.encoder import EventEncoder
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter

from agui_codec import SecretRedactor
from agui_codec.client import AsyncHttpTransport
from agui_codec.starlette import RelayResponse, read_run_input
from benchmarks.paced import allow_many_files

OFFICIAL = "FastAPI with httpx-sse, the official models and encoder"
UNCHECKED = "FastAPI with aiohttp, passing bytes through unchecked"
OURS = "`RelayResponse`"
REDACTING = "`RelayResponse` with a redactor"


def official(url, session):
    """Each run has a client of its own, since httpcore's pool is slow with 1,000 connections."""
    tls, parse = httpx.create_ssl_context(), TypeAdapter(core.Event).validate_json

    async def body(run_input):
        sent, encoder = run_input.model_dump(by_alias=True, exclude_none=True), EventEncoder()
        async with (
            httpx.AsyncClient(timeout=None, verify=tls, trust_env=False) as client,
            httpx_sse.aconnect_sse(client, "POST", url, json=sent) as source,
        ):
            async for frame in source.aiter_sse():
                yield encoder.encode(parse(frame.data))

    async def respond(request):
        run_input = core.RunAgentInput.model_validate_json(await request.body())
        return StreamingResponse(body(run_input), media_type="text/event-stream")

    return respond


def unchecked(url, session):
    async def body(sent):
        headers = {"content-type": "application/json"}
        async with session.post(url, data=sent, headers=headers) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def respond(request):
        return StreamingResponse(body(await request.body()), media_type="text/event-stream")

    return respond


def ours(url, session, new_middleware=list):
    agent = AsyncHttpTransport(url, client=session, connect_timeout=120)

    async def respond(request):
        return RelayResponse(agent, await read_run_input(request), middleware=new_middleware())

    return respond


def redacting(url, session):
    return ours(url, session, lambda: [SecretRedactor(prefixes=["sk-"])])


GATEWAYS = {OFFICIAL: official, UNCHECKED: unchecked, OURS: ours, REDACTING: redacting}


class Gateway(NamedTuple):
    """A gateway's process, as Linux sees it."""

    url: str
    pid: int

    def cpu_seconds(self):
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in threads) / 1e9

    def resident_bytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) * 1024


@contextmanager
def gateway_process(name, agent_url):
    command = [sys.executable, "-m", __name__, name, agent_url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield Gateway(f"http://127.0.0.1:{int(process.stdout.readline())}/", process.pid)
        finally:
            process.kill()


def serve(name, agent_url):
    @asynccontextmanager
    async def lifespan(app):
        connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
        options = {"connector": connector, "cookie_jar": aiohttp.DummyCookieJar()}
        async with aiohttp.ClientSession(timeout=timeout, **options) as session:
            print(listener.getsockname()[1], flush=True)
            yield {"respond": GATEWAYS[name](agent_url, session)}

    app = FastAPI(lifespan=lifespan)

    @app.post("/")
    async def gateway(request: Request):
        return await request.state.respond(request)

    allow_many_files()
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    options = {"loop": "asyncio", "log_level": "warning", "timeout_keep_alive": 3600}
    uvicorn.Server(uvicorn.Config(app, backlog=4096, **options)).run([listener])


if __name__ == "__main__":
    serve(*sys.argv[1:])
