"""A server on loopback that sends exactly the bytes that a test gives it."""

import re
import socket
import threading
import time
from contextlib import suppress

import h2.config
import h2.connection
import h2.events

from tests.support import sse
from tests.support.runs import FINISHED, STARTED
from tests.support.server import eventually

RUN = [STARTED, FINISHED]
SECRET = "s3cr3t-t0ken"
CLOSE = object()


def head(status=200, **headers):
    """Chunked, unless `transfer_encoding` is None."""
    headers = {"content_type": "text/event-stream", "transfer_encoding": "chunked", **headers}
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items() if value]
    return "\r\n".join([f"HTTP/1.1 {status} X", *lines, "", ""]).encode()


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


END = chunk(b"")
WHOLE_RUN = [head(), chunk(sse(*RUN)), END]
FALLS_SILENT = [head(), chunk(sse(STARTED))]


# Those of other tests, which conftest.py notes before each test.
earlier_threads = []


def helper_threads():
    threads = set(threading.enumerate()).difference(earlier_threads)
    return [each for each in threads if each.name == "agui_codec HTTP"]


def no_thread_is_left():
    eventually(lambda: not helper_threads())


class Peer:
    """A script's steps are bytes to send, seconds to sleep, events to wait for, and CLOSE.

    After its last step, the connection is silent until the next request.
    """

    def __init__(self, scripts, tls=None):
        self.requests = []
        self.connections = []
        self._scripts = iter(scripts)
        self._tls = tls
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        listener, self._listener = self._listener, None
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._acceptor.join()
        listener.close()
        for connection in self.connections:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def sees_every_connection_closed(self):
        eventually(lambda: all(each.fileno() == -1 for each in self.connections))

    def _accept(self):
        while listener := self._listener:
            connection = listener.accept()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
            self.connections.append(connection)
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection):
        with suppress(OSError), connection, connection.makefile("rb") as incoming:
            while request := _read_request(incoming):
                self.requests.append(request)
                for step in next(self._scripts, []):
                    if step is CLOSE:
                        return
                    _take(step, connection)


class Http2Peer(Peer):
    """Speaks HTTP/2. A script's steps are bytes of the body, events to wait for, and END.

    `running` holds the numbers of the requests that were neither finished, reset nor disconnected.
    """

    def __init__(self, scripts, tls=None):
        super().__init__(scripts, tls)
        self.running = set()

    def _serve(self, connection):
        protocol = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        protocol.initiate_connection()
        numbers, scripts = {}, {}
        with suppress(OSError), connection:
            while data := connection.recv(65536):
                for event in protocol.receive_data(data):
                    if isinstance(event, h2.events.RequestReceived):
                        scripts[event.stream_id] = next(self._scripts, [])
                        numbers[event.stream_id] = number = len(self.requests)
                        self.requests.append(dict(event.headers))
                        self.running.add(number)
                    elif isinstance(event, h2.events.StreamReset):
                        self.running.discard(numbers[event.stream_id])
                    elif isinstance(event, h2.events.StreamEnded):
                        stream = event.stream_id
                        self._answer(connection, protocol, stream, scripts[stream], numbers[stream])
                connection.sendall(protocol.data_to_send())
        self.running.difference_update(numbers.values())

    def _answer(self, connection, protocol, stream, script, number):
        if script:
            headers = [(":status", "200"), ("content-type", "text/event-stream")]
            protocol.send_headers(stream, headers)
        for step in script:
            if step is END:
                self.running.discard(number)
                protocol.end_stream(stream)
            elif isinstance(step, bytes):
                protocol.send_data(stream, step)
            else:
                _take(step, connection)
            connection.sendall(protocol.data_to_send())


def _read_request(incoming):
    """None unless all of it arrives."""
    request = b""
    while not request.endswith(b"\r\n\r\n"):
        if not (line := incoming.readline()):
            return None
        request += line
    declared = re.search(rb"(?i)content-length: (\d+)", request)
    length = int(declared[1]) if declared else 0
    body = incoming.read(length)
    return request + body if len(body) == length else None


def _take(step, connection):
    if isinstance(step, bytes):
        connection.sendall(step)
    elif isinstance(step, threading.Event):
        step.wait(30)
    else:
        time.sleep(step)
