import gzip
import json
import os
import sys
import tracemalloc

import pytest

from agui_codec.cli import main
from agui_codec.saved import reading
from tests.saved.forms import AWKWARD, EVENTS, HEADERS, LINES, TEXTS, WAYS
from tests.support import PROTOBUF, SSE, measures_memory
from tests.support.runs import FINISHED, STARTED, delta, end, start

FIRST = LINES[0].encode()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", TEXTS)
def test_files_as_people_save_them(cli, report, monkeypatch, name, way):
    saved = WAYS[way](TEXTS[name])
    assert cli("encode", saved) == (0, SSE.body(EVENTS), b"")
    status, found = report("--strict", saved)
    assert (status, found["wire"], len(found["types"])) == (0, name.split()[0], 3)
    monkeypatch.setattr(reading, "_CHUNK_SIZE", 1)
    assert [json.loads(line) for line in cli("decode", saved).lines] == EVENTS


def test_protobuf_that_arrives_byte_by_byte(cli, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK_SIZE", 1)
    assert cli("encode", PROTOBUF.body(EVENTS)) == (0, SSE.body(EVENTS), b"")


FOREIGN = {
    "<html>": b"<html>\n<style>\n:root {}\n</style>\x1b[2J",
    "<script>": b"<script>\n$.ajax({\n  data: {page: 1}\n})\n</script>",
    "ConfigMap": b"kind: ConfigMap\ndata:\n  flour: rye\n",
    "not allowed": b'{"detail":"not allowed"}',
    "HTTP/1.1 200": HEADERS,
    r"\x1f\x8b": gzip.compress(SSE.body(EVENTS), mtime=0),
    "UTF-16": TEXTS["json-lines"].encode("utf-16"),
    "ftyp": b"\0\0\0\x18ftypmp42",
    "INFO": b"[INFO] started\n",
    "oops": b"\n[\n{oops",
    "NaN is not a JSON value": b"[NaN]",
    "nested deeper": b"[" * 10_000,
    "My run": b"My run\n" + FIRST,
    "words": b"words " * 20_000,
}


@pytest.mark.parametrize("cause", FOREIGN)
@pytest.mark.parametrize("command", ["decode", "encode", "check", "serve"])
def test_no_known_form_is_no_verdict(cli, command, cause):
    result = cli(command, FOREIGN[cause])
    assert (result.status, result.stdout) == (2, b"")
    assert "no known form" in result.complaint
    assert cause in result.complaint
    assert result.complaint.isprintable()


def test_sse_whose_first_payload_is_broken_gets_a_verdict(cli):
    assert cli("check", b": ping\n\nevent: x\ndata: {'type': 'RUN_STARTED'}\n\n").status == 1


@pytest.mark.parametrize("chunk_size", [1, 7, 65536])
@pytest.mark.parametrize(
    ("prefix", "name"),
    [(b"", "'{\"type\"'"), (b" data: ", "' data'"), (b"Data: ", "'Data'"), (b"x" * 99, "'xxx")],
)
def test_event_on_a_line_that_sse_ignores(cli, report, monkeypatch, chunk_size, prefix, name):
    monkeypatch.setattr(reading, "_CHUNK_SIZE", chunk_size)
    above = b"A title\n" + SSE.encode(STARTED) + b": ping\r\nid: 1\nretry: 5\nevent\n \n\n"
    lost = prefix + SSE.encode(AWKWARD).removeprefix(b"data: ")
    saved = above + lost * 2 + SSE.encode(FINISHED)
    status, found = report("--strict", saved)
    (warning,) = found["warnings"]
    assert (status, warning["kind"], warning["count"]) == (1, "ignored-line", 2)
    assert (warning["offset"], name in warning["message"]) == (len(above), True)
    result = cli("decode", saved)
    assert (result.status, len(result.lines)) == (0, 2)
    assert f"byte {len(above)}: clients ignore" in result.stderr.decode()


BROKEN = {
    "ended inside the JSON at line 2": (FIRST + b'\n{"type":"A', 3),
    "ended inside the JSON at line 2, item 2": (b"[" + FIRST + b',\n{"ty', 3),
    "ended inside the JSON at line 1, item 2": (b"[" + FIRST, 3),
    "line 3: the payload is not JSON": (FIRST + b"\n\nDone.", 1),
    "line 2: expected a comma": (b"[" + FIRST + b"\n" + FIRST + b"]", 1),
    "line 2 is larger than max_frame_size": (FIRST + b'\n{"a":"' + b"x" * 200 + b'"}', 1),
    "item 2 is larger than max_frame_size": (b"[" + FIRST + b',{"a":"' + b"x" * 200, 1),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_broken_json_is_named_after_the_good_events(cli, report, cause):
    saved, verdict = BROKEN[cause]
    result = cli("decode", "--max-frame-size", 100, saved)
    assert (result.status, json.loads(result.stdout)) == (1, STARTED)
    assert cause in result.complaint
    status, found = report("--max-frame-size", 100, saved)
    assert (status, cause in found["error"]["message"]) == (verdict, True)


@pytest.mark.parametrize("command", ["decode", "check"])
def test_sse_without_blank_lines_is_named(cli, command):
    result = cli(command, SSE.body(EVENTS).replace(b"\n\n", b"\n"))
    assert (result.status, b"no blank line between" in result.stdout + result.stderr) == (1, True)


def test_a_cut_line_costs_only_itself(cli):
    result = cli("decode", b"\n".join([FIRST, FIRST[:12], FIRST]))
    assert (result.status, len(result.lines), "line 2" in result.complaint) == (1, 2, True)


def test_check_names_the_line(cli, report):
    saved = b"\n\n" + FIRST + b"\n" + FIRST
    assert cli("check", saved).lines[0].startswith("error at line 4: event 1 (RUN_STARTED)")
    assert report(saved)[1]["error"]["offset"] == len(FIRST) + 3


@pytest.mark.parametrize("form", ["lines", "array"])
@pytest.mark.parametrize("command", ["decode", "encode", "check"])
@measures_memory
def test_memory_does_not_follow_the_file(tmp_path, monkeypatch, command, form):
    deltas = [delta("text", "m", "x" * 20_000)] * 200
    events = [STARTED, start("text", "m"), *deltas, end("text", "m"), FINISHED]
    path = tmp_path / "run"
    path.write_text(json.dumps(events) if form == "array" else "\n".join(map(json.dumps, events)))
    with open(os.devnull, "w") as nowhere:
        monkeypatch.setattr(sys, "stdout", nowhere)
        tracemalloc.start()
        try:
            assert main([command, str(path)]) == 0
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < path.stat().st_size / 3
