"""Coverage tools and test suites drop the package from `sys.modules`, and import it again."""

import pytest

from agui_codec import ENGINE
from tests.support import needs_both_engines, run_python

USE = """
import dataclasses, uuid
import agui_codec
from agui_codec.client import ReplayTransport, Session
from agui_codec.server import EventStream, RunWriter, parse_run_input

def fails_with(error_class, work):
    try:
        work()
    except error_class as error:
        return isinstance(error, agui_codec.CodecError)

run = RunWriter(parse_run_input(b'{"threadId": "t", "runId": "r", "messages": []}'))
events = [*run.text("Hi"), *run.finish()]
for accept in (agui_codec.SSE_MEDIA_TYPE, agui_codec.PROTOBUF_MEDIA_TYPE):
    body = b"".join(EventStream(events, accept=accept))
    assert list(agui_codec.read_events(body, accept)) == events
    assert fails_with(
        agui_codec.TruncatedRunError, lambda: list(agui_codec.read_events(body[:-9], accept))
    )

session = Session(ReplayTransport(events))
assert session.send("Hello").wait().text == "Hi"
assert [message["content"] for message in session.messages] == ["Hello", "Hi"]

warnings = []
newer = [events[0], {"type": "NEWER"}, {**events[-1], "result": None}]
assert len(list(agui_codec.check_events(newer, on_warning=warnings.append))) == 2
assert [type(each) for each in warnings] == [agui_codec.StreamWarning] * 2

assert fails_with(agui_codec.ProtocolError, lambda: list(agui_codec.check_events(events[1:])))
assert fails_with(agui_codec.DecodeError, lambda: list(agui_codec.read_events(b"<html>")))
assert fails_with(agui_codec.ConfigError, lambda: agui_codec.EventReader(max_frame_size=0))
assert fails_with(agui_codec.EncodeError, lambda: agui_codec.encode_sse({"type": object()}))
assert fails_with(agui_codec.RunInputError, lambda: parse_run_input(b"{}"))
(invalid,) = agui_codec.decode_events(b"data: {]")
assert "is not JSON" in str(invalid)

row = dataclasses.make_dataclass("Row", ["id"])(uuid.UUID(int=0))
assert b'{"id":"00000000-' in agui_codec.encode_sse({"type": "RAW", "event": row})
print(agui_codec.ENGINE)
"""
FIRST_IMPORTS = {"bare": "import agui_codec", "used": USE}


def imported_twice(first, between=""):
    result = run_python(f"""
import os, sys
modules, finders = dict(sys.modules), list(sys.meta_path)
exec({first!r}, {{}})
for name in set(sys.modules) - set(modules):
    del sys.modules[name]
{between}
exec({USE!r}, {{}})
""")
    assert result.stderr == ""
    return result.stdout.split()[-1]


@pytest.mark.parametrize("first", FIRST_IMPORTS)
@pytest.mark.parametrize("between", ["", "sys.meta_path[:] = finders"], ids=["modules", "finders"])
def test_all_works_as_after_the_first_import(first, between):
    assert imported_twice(FIRST_IMPORTS[first], between) == ENGINE


def test_only_a_later_part_is_dropped():
    result = run_python(f"""
import sys, agui_codec
from unittest.mock import patch
for _ in range(2):
    with patch.dict(sys.modules):
        exec({USE!r}, {{}})
""")
    assert (result.stdout.split(), result.stderr) == ([ENGINE] * 2, "")


def test_the_second_import_may_choose_the_python_engine():
    assert imported_twice(USE, 'os.environ["AGUI_CODEC_PURE"] = "1"') == "python"


def test_response_is_of_the_starlette_that_was_imported_last():
    pytest.importorskip("starlette")
    result = run_python("""
import sys
from unittest.mock import patch
for _ in range(2):
    with patch.dict(sys.modules):
        from agui_codec.starlette import EventStreamResponse
        import agui_codec.client
        from starlette.responses import Response
        print(issubclass(EventStreamResponse, Response))
""")
    assert (result.stdout, result.stderr) == ("True\nTrue\n", "")


@needs_both_engines
def test_subinterpreter_is_refused_clearly():
    pytest.importorskip("_testcapi")
    result = run_python("""
import agui_codec, _testcapi
_testcapi.run_in_subinterp("import sys; sys.path.insert(0, ''); import agui_codec")
print(list(agui_codec.decode_events(b'data: {"type": "A"}')))""")
    assert result.stdout == "[{'type': 'A'}]\n"
    assert result.stderr.splitlines()[-1].startswith("ImportError")
    assert "serves one interpreter of a process" in result.stderr
