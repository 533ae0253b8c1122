"""The programs in examples/ that the manual's page on conversations links to."""

import socket
import subprocess
import sys
from contextlib import closing
from itertools import chain
from threading import Thread

import pytest

from agui_codec import TransportError
from agui_codec.client import ReplayTransport, Session
from agui_codec.server import RunWriter
from examples.only_new_messages import OnlyNew
from examples.terminal_chat import chat
from examples.websocket_transport import WebSocketTransport, agent_server
from tests.support import CORPUS, ROOT, mock_agent
from tests.support.runs import run_input


def baker(request):
    """Has the application weigh the flour if it has a tool, and then asks before it orders."""
    run = RunWriter(request)
    if request.get("resume"):
        yield run.tool_result("order", "ordered") + run.text("It is on its way.") + run.finish()
    elif request.get("tools") and request["messages"][-1]["role"] == "user":
        yield run.tool_call("weigh", "weigh", '{"sack":"rye"}') + run.finish()
    else:
        yield run.tool_call("order", "order_flour", '{"kg":25}')
        yield run.finish(interrupts=[{"id": "i", "reason": "tool_call", "toolCallId": "order"}])


class InProcess:
    def run(self, input):
        return closing(event for event in chain.from_iterable(baker(input)))


def test_terminal_chat_carries_out_a_tool_and_asks_for_approval(capsys):
    typed = iter(["Order more flour.", "y", ""])
    session = Session(InProcess(), tools=[{"name": "weigh", "description": "Weighs a sack."}])
    chat(session, lambda prompt: next(typed), {"weigh": lambda sack: {"kg": 2}})
    shown = ["[weigh {'sack': 'rye'}]", "[order_flour {'kg': 25}]", "It is on its way."]
    assert capsys.readouterr().out.splitlines() == shown
    assert session.messages[2]["content"] == '{"kg":2}'


def test_terminal_chat_runs_as_a_program():
    with mock_agent(CORPUS / "recordings" / "pydantic-ai-long-text.sse") as url:
        command = [sys.executable, "-m", "examples.terminal_chat", url]
        printed = subprocess.check_output(command, input=b"Hello\n\n", cwd=ROOT)
    assert printed.startswith(b"> # Keeping a sourdough starter alive")


def test_only_new_messages_are_sent():
    writers = RunWriter(run_input()), RunWriter(run_input())
    agent = ReplayTransport.with_runs([run.text("Noted.") + run.finish() for run in writers])
    session = Session(OnlyNew.wrap(agent, set()))
    for line in ("Rye.", "Spelt."):
        session.send(line).wait()
    assert [message["content"] for message in agent.requests[1]["messages"]] == ["Spelt."]
    assert len(session.messages) == 4


def test_websocket_transport_carries_an_approval():
    with agent_server(baker, 0) as server:
        Thread(target=server.serve_forever).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/"
        session = Session(WebSocketTransport(url, proxy=None))
        assert session.send("Order more flour.").wait().status == "interrupted"
        assert session.resume({"i": {"approved": True}}).wait().text == "It is on its way."


def test_websocket_transport_without_a_server():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{not_listening.getsockname()[1]}/"
        run = Session(WebSocketTransport(url, proxy=None)).send("Hello.")
        with pytest.raises(TransportError):
            run.wait()
    assert run.status == "unsent"
