import json
import subprocess

import pytest

from tests.support import (
    COMMAND,
    PROTOBUF,
    ROOT,
    both_wires,
    every_clean_recording,
    framed,
    run_cli,
    sse,
)
from tests.support.protobuf_bytes import field
from tests.support.runs import FAILED, FINISHED, STARTED, end, event


def report(body):
    result = run_cli("check", "--json", "-", stdin=body)
    return result.returncode, json.loads(result.stdout)


@every_clean_recording
def test_recording_is_clean(recording):
    result = run_cli("check", recording)
    assert result.returncode == 0
    assert result.stdout.startswith(b"verdict: clean, warnings: 0, wire: sse\nrun run-")


@both_wires
def test_summary(wire):
    endings = [
        {"type": "cancelled"},
        {"type": "interrupt", "interrupts": [{"id": "", "reason": ""}]},
    ]
    runs = [each for ending in endings for each in (STARTED, FINISHED | {"outcome": ending})]
    status, found = report(wire.body([FAILED, *runs, STARTED, FINISHED, STARTED]))
    assert (status, found["verdict"], found["wire"]) == (3, "truncated", wire.name)
    ended = [run["ended"] for run in found["runs"]]
    assert ended == ["failed", "cancelled", "interrupted", "success", "truncated"]
    payload_size = len(wire.encode(STARTED)) - {"sse": 8, "protobuf": 4}[wire.name]
    assert found["types"]["RUN_STARTED"] == {"events": 4, "bytes": 4 * payload_size}


@both_wires
def test_positions(wire):
    events = [STARTED, event("TEXT_MESSAGE_START", messageId="m", role="oracle"), end("text", "n")]
    offsets = [len(wire.body(events[:count])) for count in (1, 2)]
    status, found = report(wire.body(events))
    assert (status, found["verdict"], found["runs"][0]["ended"]) == (1, "rejected", "rejected")
    assert [(each["path"], each["offset"]) for each in found["warnings"]] == [("/role", offsets[0])]
    assert (found["error"]["index"], found["error"]["offset"]) == (2, offsets[1])
    warning, error, *_ = run_cli("check", "-", stdin=wire.body(events)).stdout.decode().split("\n")
    assert warning.startswith(f"warning at byte {offsets[0]}: event 1 (TEXT_MESSAGE_START)")
    assert error.startswith(f"error at byte {offsets[1]}: event 2 (TEXT_MESSAGE_END)")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 3, "after 0 events"),
        (sse(STARTED)[:-5], 3, "inside the frame"),
        (sse(STARTED, FINISHED, "[DONE]"), 1, "[DONE]"),
        (b": ping\n\n" * 99, 3, "after 0 events"),
        (b"\x1f\x8b\x08", 1, r"starts with '\x1f\x8b"),
        (b"<html>", 1, "<html>"),
    ],
)
def test_other_failures(body, status, cause):
    found_status, found = report(body)
    assert found_status == status
    assert cause in found["error"]["message"]


def test_unreadable_file_is_no_verdict(tmp_path):
    result = run_cli("check", tmp_path / "absent")
    assert (result.returncode, result.stdout) == (2, b"")


def test_bad_option_is_no_verdict():
    assert run_cli("check", "--max-frame-size", 0, "-").returncode == 2


def test_closed_pipe_is_not_taken_for_a_clean_stream():
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "check", "-"], cwd=ROOT, **pipes) as process:
        process.stdout.close()
    assert process.returncode == 2


def test_summary_is_bounded():
    _, found = report(sse(*(event(f"NEW_{index}") for index in range(1500)), FAILED))
    assert (len(found["types"]), len(found["warnings"])) == (102, 1000)
    assert (found["types"]["(other)"]["events"], found["warningCount"]) == (1400, 1500)


def test_peer_text_is_never_printed_raw():
    hostile = "\x1b[2J\x9b\ud83d\n"
    body = sse(STARTED | {"runId": hostile, hostile: 1}, event(hostile), end("text", hostile))
    for options in ([], ["--json"]):
        result = run_cli("check", *options, "-", stdin=body)
        assert (result.returncode, result.stderr) == (1, b"")
        assert result.stdout.decode().replace("\n", "").isprintable()


def test_frames_that_are_dropped_count_in_the_index():
    body = PROTOBUF.encode(STARTED) + framed(field(99)) * 2 + PROTOBUF.encode(STARTED)
    _, found = report(body)
    assert (found["error"]["index"], found["warningCount"]) == (3, 2)
    assert "after 3 events" in report(body[: -len(PROTOBUF.encode(STARTED))])[1]["error"]["message"]
