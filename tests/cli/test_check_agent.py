import json
import socket

import pytest
from starlette.responses import Response

from tests.support import PROTOBUF, SSE, sse
from tests.support.runs import FAILED, FINISHED, STARTED, event, run_input

REQUEST = json.dumps(run_input()).encode()
RUN = [STARTED, FINISHED]


def agent(seen, *inner):
    def produce(request):
        seen.append(request)
        ids = {key: request[key] for key in ("threadId", "runId")}
        return [STARTED | ids, *inner, FINISHED | ids]

    return produce


@pytest.mark.parametrize("wires", [["sse"], ["protobuf", "sse"]], ids="+".join)
def test_one_run_on_each_wire_that_is_offered(report, server, wires):
    seen = []
    url = server.agent(agent(seen), protobuf="protobuf" in wires)
    status, found = report("--strict", "--message", "Bake.", url)
    assert (status, found["verdict"]) == (0, "clean")
    assert [(each["wire"], each["status"]) for each in found["answers"]] == [
        (wire, 200) for wire in wires
    ]
    assert found["answers"][0]["types"]["RUN_STARTED"]["bytes"] > 72
    assert [each["messages"][0]["content"] for each in seen] == ["Bake."] * len(wires)
    assert len({each["threadId"] for each in seen}) == len(wires)


def test_what_was_sent_is_the_baseline(cli, server):
    url = server.agent(agent([], event("STATE_DELTA", delta=[{"op": "remove", "path": "/n"}])))
    result = cli("check", "--strict", url)
    assert (result.status, result.stdout.count(b"the patch was skipped")) == (1, 2)
    assert "verdict: clean, warnings: 1, wire: protobuf, HTTP status: 200" in result.lines
    request = json.dumps(run_input(state={"n": 1})).encode()
    assert cli("check", "--strict", "--input", request, url).status == 0


def test_headers_are_sent_and_ids_must_be_those_of_the_request(report, server):
    seen = []
    _, found = report("-H", "X-Own: a", server.script([sse(*RUN)], seen=seen))
    assert [each["kind"] for each in found["answers"][0]["warnings"]] == ["changed-id"] * 2
    assert seen[0][0].headers["x-own"] == "a"


def test_events_are_counted_as_sent_like_those_of_a_file(report, server):
    body = sse(STARTED, event("THINKING_START"), event("THINKING_END"), FINISHED)
    types = report(server.script([body]))[1]["answers"][0]["types"]
    assert list(types) == ["RUN_STARTED", "THINKING_START", "THINKING_END", "RUN_FINISHED"]
    assert types == report(body)[1]["types"]


ANSWERS = {
    "HTTP 401": ([b"no"], 401, "text/plain", 1),
    "redirects are not followed": ([], 307, "text/plain", 1),
    "'application/json' is not an event stream": ([sse(*RUN)], 200, "application/json", 1),
    "as the first event": ([sse(FINISHED)], 200, SSE.content_type, 1),
    "before RUN_FINISHED": ([sse(STARTED)], 200, SSE.content_type, 3),
    "accepted only SSE": ([PROTOBUF.body(RUN)], 200, PROTOBUF.content_type, 1),
    "only under exactly": ([PROTOBUF.body(RUN)], 200, f"{PROTOBUF.content_type}; v=1", 1),
    "the status is 201": ([sse(*RUN)], 201, SSE.content_type, 0),
    "content type is 'text/plain": ([sse(*RUN)], 200, "text/plain", 0),
    "looks like JSON": ([b"{}"], 200, "text/plain", 1),
    "SSE is always UTF-8": ([sse(*RUN)], 200, f"{SSE.content_type}; charset=latin-1", 0),
    "clients ignore this line": ([sse(STARTED), b"{}\n", sse(FINISHED)], 200, SSE.content_type, 0),
    "looks like SSE": ([sse(*RUN)], 200, PROTOBUF.content_type, 1),
    "run (no id): failed": ([sse(FAILED)], 200, SSE.content_type, 0),
}


@pytest.mark.parametrize("cause", ANSWERS)
def test_answer(cli, server, cause):
    *script, status = ANSWERS[cause]
    result = cli("check", "--input", REQUEST, server.script(*script))
    assert (result.status, cause in result.stdout.decode()) == (status, True)


def test_the_worse_wire_decides(report, server):
    async def handler(request):
        if PROTOBUF.content_type in request.headers["accept"]:
            return Response(PROTOBUF.encode(STARTED), media_type=PROTOBUF.content_type)
        return Response(sse(FAILED), media_type=SSE.content_type)

    status, found = report(server.handle(handler))
    assert (status, [each["verdict"] for each in found["answers"]]) == (3, ["truncated", "clean"])


def test_a_silent_agent_is_truncated(cli, server):
    result = cli("check", "--timeout", 2, server.script([sse(STARTED), 600]))
    assert (result.status, b"timeout of 2 s" in result.stdout) == (3, True)


def test_no_answer_is_no_verdict(cli):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = cli("check", f"http://me:secret@127.0.0.1:{unheard.getsockname()[1]}/")
    assert (result.status, result.stdout) == (2, b"")
    assert "could not be started" in result.complaint
    assert "secret" not in result.complaint
