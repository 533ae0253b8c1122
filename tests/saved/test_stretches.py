"""The native decoder reads saved JSON for as long as it is sure of it. Nobody can tell."""

import io
import json
import os
import random

import pytest

import agui_codec
from agui_codec import SecretRedactor, UnknownFormError, read_saved_run
from agui_codec.saved import reading, recording
from tests.support import SSE, collect, exactly, needs_both_engines
from tests.support.continuations import FOLLOWERS, OPENINGS, SSE_FOLLOWERS
from tests.support.python_engine import python_engine
from tests.support.runs import FINISHED, STARTED, delta, end, start

RUN = [STARTED, start("text", "m"), *[delta("text", "m", "é\n")] * 5, end("text", "m"), FINISHED]
FORMS = {
    "lines": lambda events: "".join(json.dumps(each) + "\n" for each in events),
    "CRLF lines": lambda events: "\r\n\r\n".join(map(json.dumps, events)),
    "indented objects": lambda events: "\n".join(json.dumps(each, indent=1) for each in events),
    "array": lambda events: json.dumps(events, separators=(",", ":")),
    "indented array": lambda events: json.dumps(events, indent=1),
    "wrappers": lambda events: json.dumps([{"events": events[:2]}, {"events": events[2:]}]),
}
OPTIONS = [{}, {"keep_raw": False}, {"types": {"TEXT_MESSAGE_END"}}, {"max_frame_size": 72}]
DAMAGE = [b"", b",", b" ", b"\n", b"]", b"}", b"{", b"1", b"\xff", b"\xef\xbb\xbf"]


class Trickle:
    """A file that gives at most `size` bytes at a time."""

    def __init__(self, saved, size):
        self._file, self._size = io.BytesIO(saved), size

    def read(self, size):
        return self._file.read(min(size, self._size))


def outcome(engine, saved, size, options):
    warnings = []

    def events():
        file = Trickle(saved, size)
        yield from engine.read_saved_run(file, on_warning=warnings.append, **options)

    return exactly([*collect(events()), warnings])


def damaged(saved, draw):
    """Changes a byte, mostly one just after an object."""
    ends = [at + 1 for at, byte in enumerate(saved) if byte == ord("}")]
    at = draw.choice([*ends, draw.randrange(len(saved))])
    return saved[:at] + draw.choice(DAMAGE) + saved[at + draw.randrange(2) :]


@needs_both_engines
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_engines_agree_on_any_file(form):
    draw = random.Random(1)
    for _ in range(200):
        *_, repeated = opening = draw.choice([*OPENINGS.values()])
        tail = draw.choices([*FOLLOWERS, *SSE_FOLLOWERS, *[repeated] * 150], k=5)
        saved = form([STARTED, *opening, *tail]).encode()
        saved = damaged(saved, draw) if draw.random() < 0.6 else saved
        given = saved, draw.choice([7, 100, 9999]), draw.choice(OPTIONS)
        assert outcome(agui_codec, *given) == outcome(python_engine, *given)


@needs_both_engines
@pytest.mark.parametrize("form", ["lines", "array", "indented array", "wrappers"])
@pytest.mark.parametrize("size", [150, 65536])
def test_plain_events_never_reach_the_json_module(form, size, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK_SIZE", size)
    monkeypatch.setattr(recording, "parse_event", pytest.fail)
    assert list(read_saved_run(io.BytesIO(FORMS[form](RUN).encode()))) == RUN


@pytest.mark.parametrize("saved", ["{}\n", "[{}"])
def test_pipe_of_json_gives_each_event_as_it_arrives(saved):
    reading_end, writing_end = os.pipe()
    with open(reading_end, "rb") as file, open(writing_end, "wb", buffering=0) as other_end:
        other_end.write(saved.format(json.dumps(STARTED)).encode())
        assert next(read_saved_run(file)) == STARTED


def test_redactor_hides_a_secret_that_an_error_quotes():
    events = read_saved_run(
        io.BytesIO(b'{"key":"hunter22"}'), middleware=[SecretRedactor(["hunter22"])]
    )
    error = collect(events)[1]
    assert (type(error), "hunter22" in str(error)) == (UnknownFormError, False)


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
@pytest.mark.parametrize("line", [b"dat: 1", b"identity: 1", b"events", b"x", b" data: 1"])
def test_ignored_line_is_found_below_any_usual_ones(line, line_end):
    above = SSE.encode(STARTED) + b": hm\nid: 1\nevent: e\nretry: 1\ndata\n\n"
    above, warnings = above.replace(b"\n", line_end), []
    saved = above + line + line_end + SSE.encode(FINISHED)
    assert len(list(read_saved_run(io.BytesIO(saved), on_warning=warnings.append))) == 2
    assert [str(each).split(":")[0] for each in warnings] == [f"byte {len(above)}"]
