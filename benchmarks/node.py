"""JavaScript peers, in a Node.js process that stays warm between rounds."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from benchmarks.peers import Peer
from benchmarks.workloads import DISCARD


@contextmanager
def node_peer(name, decoder, body, folder):
    (folder / "body").write_bytes(body)
    command = ["node", Path(__file__).with_name("node_peers.js"), decoder, folder / "body"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:

        def ask(request):
            node.stdin.write(request)
            node.stdin.flush()
            return json.loads(node.stdout.readline())

        def contender(sink):
            """Gives the time that Node measured, which leaves out the pipe."""
            if sink is DISCARD:
                return ask(b"time\n")
            for event in ask(b"show\n"):
                sink(event)
            return None

        yield Peer(name, [contender])
