import json

import pytest

from tests.support import CORPUS, PROTOBUF, both_wires, framed, recorded_events, run_cli
from tests.support.protobuf_bytes import field

RECORDING = CORPUS / "recordings" / "pydantic-ai-interrupt.sse"
EVENTS = recorded_events(RECORDING)
LINES = [json.dumps(event).encode() for event in EVENTS]


@both_wires
def test_decode_and_encode_convert_between_wires(wire):
    lines = run_cli("decode", RECORDING).stdout
    body = run_cli("encode", "--wire", wire.name, stdin=lines).stdout
    assert body == wire.body(EVENTS)
    decoded = run_cli("decode", "-", stdin=body).stdout
    assert [json.loads(line) for line in decoded.splitlines()] == EVENTS


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + b"\r\n\r\n".join(LINES),
        b"\xef\xbb\xbf\n" + json.dumps(EVENTS, indent=2).encode().replace(b"\n", b"\r\n"),
        json.dumps(EVENTS).encode(),
    ],
    ids=["lines", "indented", "array"],
)
def test_files_as_people_save_them(saved, tmp_path):
    (tmp_path / "events").write_bytes(saved)
    assert run_cli("encode", tmp_path / "events").stdout == RECORDING.read_bytes()


@pytest.mark.parametrize(
    ("text", "good", "cause"),
    [
        (LINES[0] + b"\n\n{oops\n", 1, "line 3: the payload is not JSON"),
        (LINES[0] + b"\n\xff\n", 1, "line 2 is not UTF-8"),
        (LINES[0] + b'\n{"type":"FUTURE"}\n', 1, "line 2: cannot encode /type"),
        (b"[" + LINES[0] + b", 7]", 1, "item 2: cannot encode the event"),
        (b"\n[\n{oops", 0, "line 3"),
        (b"[NaN]", 0, "NaN is not a JSON value"),
        (b"[" * 100_000, 0, "not a JSON array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_after_the_good_events(text, good, cause):
    result = run_cli("encode", "--wire", "protobuf", stdin=text)
    assert (result.returncode, result.stdout) == (1, PROTOBUF.body(EVENTS[:good]))
    (line,) = result.stderr.decode().splitlines()
    assert cause in line


def test_decode_reads_protobuf_below_http_headers_and_reports_what_it_drops():
    headers = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\ncontent-type: x\r\n\r\n"
    result = run_cli("decode", "-", stdin=headers + framed(field(99)) + PROTOBUF.body(EVENTS))
    assert (result.returncode, len(result.stdout.splitlines())) == (0, len(EVENTS))
    assert b"warning: dropped the frame at byte 0" in result.stderr
