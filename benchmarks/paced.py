"""An agent that sends its runs at a live pace, and a crowd of clients that keeps many runs open.

A run that arrives in a burst hides what each wake-up costs. So the agent, in a process of its own,
sends in turns: it writes one event to each open stream, and then pauses to keep to a set rate, low
enough that a reader finds one event in each read. Every run is a recording with fresh ids.

    with paced_agent(events_per_second=2000, waits_for=1000) as agent:
        async with Crowd(read_one_run, agent.url("long"), streams=1000) as crowd:
            cpu_seconds_per_event = await crowd.measure(seconds=2)

A run's number, in `forwardedProps`, chooses its recording, so every crowd gets the same traffic.
The runs that a crowd starts with ask for only a part of theirs to be paced. They thus end at a
steady rate from the first moment, and each is replaced by a whole one. A gateway passes both
requests on with the input.
"""

import asyncio
import json
import re
import resource
import selectors
import socket
import subprocess
import sys
from collections import deque
from contextlib import contextmanager, suppress
from itertools import count
from time import monotonic, process_time
from typing import NamedTuple
from uuid import uuid4

from benchmarks.workloads import RECORDED, frames_of

# The peers expect plain frames, and a warning's cost belongs to the log.
_USABLE = [each for each in RECORDED if not each.warns and b"\r" not in each.body]
MIXES = {
    "long": [each for each in _USABLE if each.is_long],
    "short": [each for each in _USABLE if not each.is_long],
}
_ID = re.compile(rb'"(?:messageId|toolCallId|runId|threadId)": ?"([^"\\]{8,})"')
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def run_props(number, share=1.0):
    """Returns `forwardedProps` that ask for a run, of which only the last `share` is paced."""
    return {"number": number, "share": share}


def run_input(props):
    return {
        "threadId": str(uuid4()),
        "runId": str(uuid4()),
        "messages": [{"id": str(uuid4()), "role": "user", "content": "Hello."}],
        "tools": [],
        "context": [],
        "forwardedProps": props,
    }


def allow_many_files():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))


class Agent(NamedTuple):
    origin: str

    def url(self, mix, *, has_fresh_ids=True):
        """Without fresh ids, two clients get the same bytes, and can be compared."""
        return f"{self.origin}/{mix}/{'fresh' if has_fresh_ids else 'recorded'}"


@contextmanager
def paced_agent(events_per_second, waits_for=1):
    """Starts an agent that writes this many events a second, over all of its streams.

    The turns begin once `waits_for` runs are open, so that a crowd can gather quickly.
    """
    allow_many_files()
    command = [sys.executable, "-m", __name__, str(events_per_second), str(waits_for)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield Agent(f"http://127.0.0.1:{int(process.stdout.readline())}")
        finally:
            process.kill()


class Crowd:
    """Keeps `streams` runs open. `read(url, props, sink)` reads one, giving `sink` each event."""

    def __init__(self, read, url, streams=1000):
        self.event_count = 0
        self._read, self._url, self._streams = read, url, streams
        self._numbers = count()
        self._tasks = []

    async def __aenter__(self):
        try:
            for place in range(self._streams):
                # The golden ratio spreads the shares evenly over every recording.
                share, begun = (place * 0.618034) % 1, asyncio.Event()
                self._tasks.append(asyncio.create_task(self._keep_reading(share, begun)))
                if place % 50 == 49 or place == self._streams - 1:
                    await asyncio.wait_for(begun.wait(), 60)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def measure(self, seconds, cpu_clock=process_time):
        """Returns CPU seconds for each event. `cpu_clock` may read another process's clock."""
        events, cpu = self.event_count, cpu_clock()
        await asyncio.sleep(seconds)
        while self.event_count - events < self._streams:  # A busy machine may delay a turn.
            await asyncio.sleep(seconds / 4)
            self._check_running()
        return (cpu_clock() - cpu) / (self.event_count - events)

    def _check_running(self):
        for task in self._tasks:
            if task.done():
                task.result()

    def _count(self, event):
        self.event_count += 1

    async def _keep_reading(self, share, begun):
        def note_and_count(event):
            self.event_count += 1
            if not begun.is_set():
                begun.set()

        await self._read(self._url, run_props(next(self._numbers), share), note_and_count)
        while True:
            await self._read(self._url, run_props(next(self._numbers)), self._count)


def _writes_of(path, props):
    """Returns what to write in each of a run's turns."""
    _, mix, ids = path.split("/")
    body = MIXES[mix][props["number"] % len(MIXES[mix])].body
    if ids == "fresh":
        for old in _IDS[body]:
            body = body.replace(old, old[:-8] + uuid4().hex[:8].encode())
    chunks = [b"%x\r\n%b\r\n" % (len(frame), frame) for frame in frames_of(body)]
    at_once = max(1, int(len(chunks) * (1 - props["share"])))
    return deque([_HEAD + b"".join(chunks[:at_once]), *chunks[at_once:], b"0\r\n\r\n"])


_IDS = {each.body: set(_ID.findall(each.body)) for each in _USABLE}


class _Server:
    """It is written on bare sockets, so that it leaves the processor to what is measured."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self.listener, selectors.EVENT_READ)
        self._turns = deque()

    def serve(self, events_per_second, waits_for):
        while len(self._turns) < waits_for:
            self._take_requests(None)
        while True:
            # Time that was lost is not made up for, since reads would then pile up.
            next_turn = monotonic() + len(self._turns) / events_per_second
            for _ in range(len(self._turns)):
                self._write(*self._turns.popleft())
            self._take_requests(0 if self._turns else None)
            while (seconds := next_turn - monotonic()) > 0:
                self._take_requests(seconds)

    def _take_requests(self, timeout):
        for key, _ in self._selector.select(timeout):
            self._accept() if key.fileobj is self.listener else self._receive(key)

    def _accept(self):
        connection = self.listener.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._selector.register(connection, selectors.EVENT_READ, bytearray())

    def _receive(self, key):
        connection, request, data = key.fileobj, key.data, b""
        with suppress(OSError):
            data = connection.recv(65536)
        if not data:
            self._selector.unregister(connection)
            connection.close()
            return
        request += data
        head, blank_line, body = request.partition(b"\r\n\r\n")
        if blank_line and len(body) >= int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            request.clear()
            props = json.loads(body)["forwardedProps"]
            self._write(connection, _writes_of(head.split()[1].decode(), props))

    def _write(self, connection, writes):
        with suppress(OSError):
            connection.sendall(writes.popleft())
            if writes:
                self._turns.append((connection, writes))


if __name__ == "__main__":
    server = _Server()
    print(server.listener.getsockname()[1], flush=True)
    server.serve(*map(int, sys.argv[1:]))
