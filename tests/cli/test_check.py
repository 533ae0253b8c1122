import subprocess

import pytest

from tests.support import COMMAND, PROTOBUF, ROOT, both_wires, every_clean_recording, framed, sse
from tests.support.protobuf_bytes import field
from tests.support.runs import FAILED, FINISHED, STARTED, delta, end, event, snapshot, start, user


@every_clean_recording
def test_recording_is_clean_alone_with_its_request_and_behind_its_first_run(cli, recording):
    result = cli("check", "--strict", recording)
    assert result.status == 0
    run = b"(no id)" if recording.stem == "tanstack-resume-refused" else b"run-"
    assert result.stdout.startswith(b"verdict: clean, warnings: 0, wire: sse\nrun " + run)
    with_request = cli("check", recording, "--input", recording.with_suffix(".request.json"))
    if recording.stem == "copilotkit-approval-2":
        assert b"has no result, and is neither pending nor interrupted" in with_request.stdout
    else:
        assert with_request == result
    if recording.stem.endswith("-2"):
        first = recording.with_stem(f"{recording.stem[:-1]}1")
        assert cli("check", "--strict", first.read_bytes() + recording.read_bytes()).status == 0


@both_wires
def test_summary(report, wire):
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
def test_positions(cli, report, wire):
    events = [STARTED, event("TEXT_MESSAGE_START", messageId="m", role="oracle"), end("text", "n")]
    offsets = [len(wire.body(events[:count])) for count in (1, 2)]
    status, found = report(wire.body(events))
    assert (status, found["verdict"], found["runs"][0]["ended"]) == (1, "rejected", "rejected")
    assert [(each["path"], each["offset"]) for each in found["warnings"]] == [("/role", offsets[0])]
    assert (found["error"]["index"], found["error"]["offset"]) == (2, offsets[1])
    warning, error, *_ = cli("check", wire.body(events)).lines
    assert warning.startswith(f"warning at byte {offsets[0]}: event 1 (TEXT_MESSAGE_START)")
    assert error.startswith(f"error at byte {offsets[1]}: event 2 (TEXT_MESSAGE_END)")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 3, "after 0 events"),
        (sse(STARTED)[:-5], 3, "inside the frame"),
        (sse(STARTED, FINISHED, "[DONE]"), 1, "[DONE]"),
        (b": ping\n\n" * 99, 3, "after 0 events"),
        (b"\x00\x00", 3, "inside the frame"),
    ],
)
def test_other_failures(report, body, status, cause):
    found_status, found = report(body)
    assert found_status == status
    assert cause in found["error"]["message"]


def test_unreadable_file_is_no_verdict(cli, tmp_path):
    result = cli("check", tmp_path / "absent")
    assert (result.status, result.stdout) == (2, b"")


def test_bad_option_is_no_verdict(cli):
    assert cli("check", "--max-frame-size", 0, b"[]").status == 2
    result = cli("check", "--input", b"{}", sse(FAILED))
    assert (result.status, "is not a run's input" in result.complaint) == (2, True)


def test_closed_pipe_is_not_taken_for_a_clean_stream():
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "check", "-"], cwd=ROOT, **pipes) as process:
        process.stdout.close()
    assert process.returncode == 2


def test_summary_is_bounded(cli, report):
    body = sse(*(event(f"NEW_{index}") for index in range(1500)), FAILED)
    assert "500 more warnings are not listed" in cli("check", body).lines
    _, found = report(body)
    assert (len(found["types"]), len(found["warnings"])) == (102, 1000)
    assert (found["types"]["(other)"]["events"], found["warningCount"]) == (1400, 1500)


def test_peer_text_is_never_printed_raw(cli):
    hostile = "\x1b[2J\x9b\ud83d\n"
    body = sse(STARTED | {"runId": hostile, hostile: 1}, event(hostile), end("text", hostile))
    for options in ([], ["--json"]):
        result = cli("check", *options, body)
        assert (result.status, result.stderr) == (1, b"")
        assert result.stdout.decode().replace("\n", "").isprintable()


def test_frames_that_are_dropped_count_in_the_index(report):
    body = PROTOBUF.encode(STARTED) + framed(field(99)) * 2 + PROTOBUF.encode(STARTED)
    _, found = report(body)
    assert (found["error"]["index"], found["warningCount"]) == (3, 2)
    assert "after 3 events" in report(body[: -len(PROTOBUF.encode(STARTED))])[1]["error"]["message"]


def test_warnings_that_differ_only_in_position_are_one_line(cli, report):
    text = [start("text", "m"), *[delta("text", "m")] * 30, end("text", "m")]
    history = snapshot(*(user("Hi", name) | {"mood": 1} for name in "abc"))
    body = sse(*(each | {"seq": 1, "node": 1} for each in (STARTED, *text)), history, FINISHED)
    groups = [(each["path"], each["count"]) for each in report(body)[1]["warnings"]]
    assert groups == [("/seq", 33), ("/node", 33), ("/messages/0/mood", 3)]
    lines = cli("check", body).lines
    assert lines[0].endswith(
        "(33 times, also in TEXT_MESSAGE_START, TEXT_MESSAGE_CONTENT, TEXT_MESSAGE_END)"
    )
    assert lines[3] == "verdict: clean, warnings: 69, wire: sse"


def test_patches_that_differ_in_an_index_are_grouped(report):
    patches = [event("STATE_DELTA", delta=[{"op": "remove", "path": f"/a/{n}"}]) for n in range(3)]
    body = sse(STARTED, event("STATE_SNAPSHOT", snapshot={}), *patches, FINISHED)
    assert [each["count"] for each in report(body)[1]["warnings"]] == [3]


def test_dropped_frames_are_grouped(report):
    (group,) = report(framed(field(99)) * 3 + PROTOBUF.encode(FAILED))[1]["warnings"]
    assert group["count"] == 3


@pytest.mark.parametrize(
    ("events", "usual", "strict"),
    [([FAILED], 0, 0), ([FAILED | {"odd": 1}], 0, 1), ([STARTED | {"odd": 1}], 3, 3)],
)
def test_strict(cli, events, usual, strict):
    assert cli("check", sse(*events)).status == usual
    assert cli("check", "--strict", sse(*events)).status == strict


@pytest.mark.parametrize("command", ["check", "decode", "encode"])
def test_file_is_closed_after_a_fault(cli, monkeypatch, command):
    opened = []

    def noting_open(*args, **options):
        opened.append(open(*args, **options))  # noqa: SIM115 - The command is to close it.
        return opened[-1]

    monkeypatch.setattr("agui_codec.cli.files.open", noting_open, raising=False)
    assert cli(command, sse(STARTED, "not JSON", FINISHED)).status == 1
    assert [file.closed for file in opened] == [True]
