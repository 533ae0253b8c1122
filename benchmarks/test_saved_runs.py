"""`read_saved_run` on each long recording. B reads the same events as SSE, from memory."""

import io
import json

import pytest

from agui_codec import read_saved_run
from benchmarks.recordings import long_recordings, race_reading, same_once_checked
from benchmarks.workloads import frames_of


def payloads_of(body):
    return [frame[6:-2] for frame in frames_of(body)]


FORMS = {
    "SSE": bytes,
    "JSON lines": lambda body: b"".join(each + b"\n" for each in payloads_of(body)),
    "an array": lambda body: b"[%b]" % b",".join(payloads_of(body)),
    "an indented array": lambda body: json.dumps(
        [*map(json.loads, payloads_of(body))], indent=2
    ).encode(),
}


@long_recordings
@pytest.mark.parametrize("form", FORMS)
def test_read_saved_run(race, recording, form):
    saved = FORMS[form](recording.body)

    def ours(sink):
        for event in read_saved_run(io.BytesIO(saved)):
            sink(event)

    race_reading(race, f"`read_saved_run`, {form}", recording, ours, agrees=same_once_checked)
