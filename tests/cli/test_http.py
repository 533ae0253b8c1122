import json
import os
import signal
import subprocess
import sys

import httpx2
import pytest

from agui_codec import decode_events
from agui_codec.client import HttpTransport, Session
from tests.support import (
    COMMAND,
    CORPUS,
    PROTOBUF,
    ROOT,
    SSE,
    both_wires,
    mock_agent,
    recorded_events,
    sse,
)
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, event, run_input

INTERRUPT = CORPUS / "recordings" / "pydantic-ai-interrupt.sse"
PIPES = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)


@pytest.fixture(scope="module")
def url():
    with mock_agent(INTERRUPT) as url:
        yield url


@both_wires
def test_serve_replays_in_the_requests_thread(url, wire):
    response = httpx2.post(
        f"{url}any/path", json=run_input(), headers={"accept": wire.content_type}
    )
    ids = {"threadId": "t", "runId": "r"}
    expected = [each | ids if "runId" in each else each for each in recorded_events(INTERRUPT)]
    assert list(decode_events(response.content, wire.content_type)) == expected


@pytest.mark.parametrize(
    ("origin", "status"), [("http://localhost:5173", 200), ("https://a.test", 400)]
)
def test_serve_admits_only_local_front_ends(url, origin, status):
    headers = {"origin": origin, "access-control-request-method": "POST"}
    assert httpx2.options(url, headers=headers).status_code == status


def test_serve_gives_a_later_turn_fresh_ids(url):
    session = Session(HttpTransport(url))
    session.send("Order flour.").wait()
    session.resume(cancel=[session.interrupts[0]["id"]]).wait()
    first, second = (call for message in session.messages for call in message.get("toolCalls", ()))
    assert first["function"] == second["function"]
    assert first["id"] != second["id"] == session.interrupts[0]["toolCallId"]


def test_serve_falls_back_to_sse_for_what_protobuf_cannot_carry():
    with mock_agent(CORPUS / "recordings" / "pydantic-ai-state-custom-raw.sse") as url:
        response = httpx2.post(url, json=run_input(), headers={"accept": PROTOBUF.content_type})
    assert response.headers["content-type"] == SSE.content_type
    assert str(2**53 + 1) in response.text


def test_serve_replays_json(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps([STARTED, FINISHED], indent=2))
    with mock_agent(tmp_path / "run.json") as url:
        assert httpx2.post(url, json=run_input()).content == SSE.body([STARTED, FINISHED])


def test_serve_refuses_a_file_without_events(cli):
    result = cli("serve", b": ping\n\n", "--port", 0)
    assert (result.status, "no event" in result.complaint) == (1, True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_during_a_run_stops_serve_quietly():
    command = [*COMMAND, "serve", INTERRUPT, "--port", "0", "--delay", "600"]
    with subprocess.Popen(command, cwd=ROOT, text=True, **PIPES) as process:
        try:
            run = Session(HttpTransport(process.stdout.readline().split()[-1])).send("Hi")
            for _ in run:
                process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], run.status) == ("", "truncated")
        finally:
            process.kill()


def test_closed_pipe_is_not_taken_for_a_successful_run(url):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "run", url, "Hi"], cwd=ROOT, **PIPES | {"stdout": writing})
    os.close(writing)
    assert (result.returncode, result.stderr) == (3, b"")


@pytest.mark.parametrize("options", [[], ["--protobuf"]])
def test_run_as_json_lines(cli, url, options):
    result = cli("run", url, "Order flour.", "--json", "--thread-id", "mine", *options)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert (result.status, events[0]["threadId"]) == (0, "mine")
    assert events[1:-1] == recorded_events(INTERRUPT)[1:-1]


def test_run_is_readable_and_safe_for_a_terminal(cli, server):
    interrupt = {"id": "i", "reason": "approval", "message": "Go\x1b on?"}
    events = [
        STARTED,
        event("STEP_STARTED", stepName="mix"),
        event("STEP_FINISHED", stepName="mix"),
        chunk("thought", "t", delta="Hm."),
        *(chunk("text", "m", delta="Two\n"), chunk("text", delta="lines\x1b[2J\r")),
        *(chunk("text", "n", "helper", delta="Hi"), chunk("text", "m", delta="!")),
        chunk("call", "c", toolCallName="bake", delta="{}"),
        event("TOOL_CALL_RESULT", messageId="r", toolCallId="c", content="ok"),
        FINISHED | {"outcome": {"type": "interrupt", "interrupts": [interrupt]}},
    ]
    seen = []
    result = cli("run", server.script([sse(*events)], seen=seen), "Hi", "-H", "X-Own: a: b")
    assert result.stdout.decode().splitlines() == [
        "[step mix]",
        "reasoning: Hm.",
        "assistant: Two",
        r"lines\u001b[2J\u000d",
        "assistant (helper): Hi",
        "assistant: !",
        "call bake: {}",
        "[result 'ok']",
        r"[interrupt i: 'Go\x1b on?']",
        "[interrupted]",
    ]
    ((request, body),) = seen
    assert (request.headers["x-own"], body["messages"][0]["content"]) == ("a: b", "Hi")


@pytest.mark.parametrize(
    ("body", "http_status", "status", "cause"),
    [
        (sse(FAILED), 200, 1, "the agent failed: 'burnt'"),
        (sse(STARTED), 200, 3, "before RUN_FINISHED"),
        (sse(FINISHED), 200, 1, "as the first event"),
        (b"no", 401, 1, "HTTP 401"),
    ],
)
def test_run_failures(cli, server, body, http_status, status, cause):
    result = cli("run", server.script([body], http_status), "Hi")
    (line,) = result.stderr.decode().splitlines()
    assert (result.status, cause in line) == (status, True)
