"""uvicorn on loopback, answering each path as a test scripts it."""

import socket
import threading
import time
from contextlib import contextmanager
from itertools import count

import anyio
import uvicorn
from starlette.requests import Request
from starlette.responses import StreamingResponse

from agui_codec.starlette import EventStreamResponse, read_run_input


def eventually(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.005)


class Server:
    def __init__(self, port):
        self.origin = f"http://127.0.0.1:{port}"
        self._apps = {}
        self._numbers = count()
        config = uvicorn.Config(
            self._route, interface="asgi3", lifespan="off", ws="none", log_config=None
        )
        config.timeout_graceful_shutdown = 1
        self.uvicorn = uvicorn.Server(config)

    @property
    def connection_count(self):
        return len(self.uvicorn.server_state.connections)

    def mount(self, app):
        path = f"/{next(self._numbers)}"
        self._apps[path] = app
        return self.origin + path

    def handle(self, handler):
        async def app(scope, receive, send):
            response = await handler(Request(scope, receive))
            await response(scope, receive, send)

        return self.mount(app)

    def agent(self, produce, **options):
        """`produce` gives the events for a run's input."""

        async def handler(request):
            return EventStreamResponse(produce(await read_run_input(request)), **options)

        return self.handle(handler)

    def script(self, steps, status=200, content_type="text/event-stream", seen=None, **headers):
        """Sends each step that is bytes, and sleeps for each that is a number."""

        async def chunks():
            for step in steps:
                await anyio.sleep(0 if isinstance(step, bytes) else step)
                if isinstance(step, bytes):
                    yield step

        async def handler(request):
            body = await request.json()
            if seen is not None:
                seen.append((request, body))
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            return StreamingResponse(chunks(), status, named, content_type)

        return self.handle(handler)

    async def _route(self, scope, receive, send):
        await self._apps[scope["path"]](scope, receive, send)


@contextmanager
def serving():
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = Server(listener.getsockname()[1])
        thread = threading.Thread(target=server.uvicorn.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.uvicorn.started)
        try:
            yield server
        finally:
            server.uvicorn.should_exit = True
            thread.join()
