import json

import pytest

from tests.support import CORPUS, PROTOBUF, both_wires, framed, recorded_events
from tests.support.protobuf_bytes import field

RECORDING = CORPUS / "recordings" / "pydantic-ai-interrupt.sse"
EVENTS = recorded_events(RECORDING)
LINES = [json.dumps(event).encode() for event in EVENTS]


@both_wires
def test_decode_and_encode_convert_between_wires(cli, wire):
    lines = cli("decode", RECORDING).stdout
    body = cli("encode", "--wire", wire.name, lines).stdout
    assert body == wire.body(EVENTS)
    decoded = cli("decode", body).stdout
    assert [json.loads(line) for line in decoded.splitlines()] == EVENTS


@pytest.mark.parametrize(
    ("text", "good", "cause"),
    [
        (LINES[0] + b"\n\n{oops\n", 1, "line 3: the payload is not JSON"),
        (LINES[0] + b"\n\xff\n", 1, "line 2 is not UTF-8"),
        (LINES[0] + b'\n{"type":"FUTURE"}\n', 1, "line 2: cannot encode /type"),
        (b"[" + LINES[0] + b", 7]", 1, "item 2: the payload is not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_after_the_good_events(cli, text, good, cause):
    result = cli("encode", "--wire", "protobuf", text)
    assert (result.status, result.stdout) == (1, PROTOBUF.body(EVENTS[:good]))
    (line,) = result.stderr.decode().splitlines()
    assert cause in line


def test_decode_reads_protobuf_below_http_headers_and_reports_what_it_drops(cli):
    headers = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\ncontent-type: x\r\n\r\n"
    result = cli("decode", headers + framed(field(99)) + PROTOBUF.body(EVENTS))
    assert (result.status, len(result.stdout.splitlines())) == (0, len(EVENTS))
    assert b"warning: dropped the frame at byte 0" in result.stderr
