import json
import subprocess

import pytest

from agui_codec import ENGINE
from tests.support import COMMAND, ROOT, every_recording, exactly, recorded_events, run_cli, sse

GOOD = b'{"type":"A"}'


def start_decoding():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, "decode", "-"], cwd=ROOT, bufsize=0, **pipes)


@every_recording
def test_recording(cli, recording):
    result = cli("decode", recording)
    assert (result.status, result.stderr) == (0, b"")
    printed = [json.loads(line) for line in result.stdout.decode().splitlines()]
    assert exactly(printed) == exactly(recorded_events(recording))


@pytest.mark.parametrize(
    "start", [sse(GOOD), GOOD + b"\n", b"[" + GOOD], ids=["sse", "lines", "array"]
)
def test_event_is_printed_as_it_arrives(start):
    with start_decoding() as process:
        process.stdin.write(start)
        assert process.stdout.readline() == GOOD + b"\n"
        process.stdin.write(b"]" if start.startswith(b"[") else b"")
    assert process.returncode == 0


def test_closed_pipe_ends_it_quietly():
    with start_decoding() as process:
        process.stdout.close()
        process.stdin.write(sse(GOOD))
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    ("body", "good", "cause"),
    [
        (sse(GOOD) + b'data: {"ty', 1, "ended inside the frame at byte 20"),
        (sse(GOOD, b"\xff", GOOD), 1, "invalid UTF-8 at byte 26"),
        (sse(GOOD, "x" * 200), 1, "larger than max_frame_size (100 bytes)"),
        (sse(GOOD, "[DONE]", "7", GOOD), 2, "'[DONE]' (the first of 2"),
        (sse("7") + b"data: {", 0, "'7'; then the body ended"),
    ],
)
def test_bad_stream_gets_one_line_after_the_good_events(cli, body, good, cause):
    result = cli("decode", "--max-frame-size", 100, body)
    assert (result.status, result.stdout) == (1, (GOOD + b"\n") * good)
    (line,) = result.stderr.decode().splitlines()
    assert cause in line
    assert line.isprintable()


def test_empty_input(cli):
    result = cli("decode", b"")
    assert (result.status, result.stdout, result.stderr) == (0, b"", b"")


def test_missing_file(cli, tmp_path):
    result = cli("decode", tmp_path / "absent.sse")
    (line,) = result.stderr.decode().splitlines()
    assert result.status == 1
    assert "absent.sse" in line


def test_name_that_windows_refuses_is_not_taken_for_a_closed_pipe(cli):
    result = cli("decode", "what?.sse")
    assert result.status == 1
    assert "what?.sse" in result.complaint


def test_capture_with_headers_and_crlf(cli):
    headers = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
    result = cli("decode", headers + sse(GOOD).replace(b"\n", b"\r\n"))
    assert (result.status, result.stdout) == (0, GOOD + b"\n")


def test_output_is_json_that_a_terminal_can_show(cli):
    payload = r'{"type":"한","text":"\u001b\u009b\u2028\u202e\ud83d Infinity","n":[1e999,-1e999]}'
    assert cli("decode", sse(payload)).stdout.decode() == payload + "\n"


def test_version_names_the_engine():
    assert f"({ENGINE} engine)" in run_cli("--version").stdout.decode()
