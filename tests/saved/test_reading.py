import builtins
import gzip
import io
import json
import os

import pytest

from agui_codec import (
    ConfigError,
    FrameTooLargeError,
    ProtocolError,
    SecretRedactor,
    TruncatedRunError,
    UnknownFormError,
    read_saved_run,
)
from tests.saved.forms import EVENTS, TEXTS, WAYS
from tests.support import PROTOBUF, SSE, collect, run_python
from tests.support.runs import FINISHED, STARTED, chunk, delta, end, event, start

FORMS = {
    "sse": SSE.body,
    "protobuf": PROTOBUF.body,
    "json-lines": lambda events: "\n".join(map(json.dumps, events)).encode(),
    "json-array": lambda events: json.dumps(events).encode(),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
RUN = [STARTED, event("RAW", event=1), chunk("text", "m", delta="Hi", rawEvent=2), FINISHED]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def opened(monkeypatch):
    """Holds every file that is opened, so that none is closed just by being freed."""
    files, real = [], open
    monkeypatch.setattr(builtins, "open", lambda *given: files.append(real(*given)) or files[-1])
    return files


@every_form
def test_path_or_file_gives_checked_events(form, path):
    path.write_bytes(form(RUN))
    text = [start("text", "m", role="assistant"), delta("text", "m", "Hi", rawEvent=2)]
    with path.open("rb") as file, gzip.open(io.BytesIO(gzip.compress(form(RUN)))) as zipped:
        for source in (path, str(path), file, zipped):
            assert list(read_saved_run(source)) == [*RUN[:2], *text, end("text", "m"), FINISHED]
        assert not file.closed


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_files_as_people_save_them(way):
    for text in TEXTS.values():
        assert list(read_saved_run(io.BytesIO(way(text)), on_warning=pytest.fail)) == EVENTS


@every_form
def test_options(form):
    seen, types = [], iter(["RAW", "TEXT_MESSAGE_CONTENT"])
    middleware = [lambda sent: seen.append(sent["type"]) or sent]
    file = io.BytesIO(form(RUN))
    events = read_saved_run(file, types=types, middleware=middleware, keep_raw=False)
    assert (list(events), len(seen)) == ([delta("text", "m", "Hi")], 3)
    with pytest.raises(FrameTooLargeError):
        list(read_saved_run(io.BytesIO(form(RUN)), max_frame_size=9))


@every_form
@pytest.mark.parametrize(("rest", "error"), [([], TruncatedRunError), ([STARTED], ProtocolError)])
def test_fault_comes_after_the_events_and_closes_the_file(form, rest, error, path, opened):
    path.write_bytes(form([STARTED, *rest]))
    events, raised = collect(read_saved_run(path))
    assert (events, type(raised), opened[-1].closed) == ([STARTED], error, True)


@every_form
@pytest.mark.parametrize("types", [None, {"RUN_STARTED"}])
@pytest.mark.parametrize("steps", [0, 1, 99])
def test_closing_or_ending_closes_the_file(form, types, steps, path, opened):
    path.write_bytes(form(RUN))
    events = read_saved_run(path, types=types)
    if len(list(zip(range(steps), events, strict=False))) == steps:
        assert not opened[-1].closed
        events.close()
    assert (opened[-1].closed, list(events)) == (True, [])


@pytest.mark.parametrize("content", [b"<html>", b'{"detail":"no"}'])
def test_file_in_no_known_form_is_closed(content, path, opened):
    path.write_bytes(content)
    with pytest.raises(UnknownFormError, match="no known form"):
        list(read_saved_run(path))
    assert opened[-1].closed


def test_line_that_clients_ignore_is_a_warning():
    warnings, body = [], SSE.encode(STARTED) + b"Data: {}\n\n" + SSE.encode(FINISHED)
    assert len(list(read_saved_run(io.BytesIO(body), on_warning=warnings.append))) == 2
    assert [each.kind for each in warnings] == ["ignored-line"]


def test_pipe_gives_each_event_as_it_arrives():
    reading, writing = os.pipe()
    with open(reading, "rb") as file, open(writing, "wb", buffering=0) as other_end:
        other_end.write(SSE.encode(STARTED))
        assert next(read_saved_run(file)) == STARTED


def test_misuse(path):
    with pytest.raises(FileNotFoundError):
        read_saved_run(path)
    with pytest.raises(ConfigError, match="not an AG-UI event type"):
        read_saved_run(path, types={"TEXT"})
    for source in (io.StringIO("[]"), b"[]"):
        with pytest.raises(TypeError, match="a path or a file in binary mode"):
            read_saved_run(source)


def test_importing_the_package_does_not_load_it():
    code = "import sys, agui_codec; print([m for m in sys.modules if 'saved' in m])"
    assert run_python(code).stdout == "[]\n"


@pytest.mark.parametrize("before", [b"", b"x" * 30], ids=["whole", "clipped"])
def test_redactor_cleans_what_is_said_of_lines_that_are_no_events(before):
    line, warnings = before + b" hunter22hunter22\n\n", []
    options = {"middleware": [SecretRedactor(["hunter22hunter22"])], "on_warning": warnings.append}
    body = SSE.encode(STARTED) + line + SSE.encode(FINISHED)
    assert list(read_saved_run(io.BytesIO(body), **options)) == [STARTED, FINISHED]
    with pytest.raises(UnknownFormError) as raised:
        read_saved_run(io.BytesIO(line), **options)
    assert [each.kind for each in warnings] == ["ignored-line"]
    assert "hunter" not in f"{warnings} {raised.value}"
