"""Saved JSON that nests its events, and what large JSON costs."""

import io
import json
import tracemalloc

import pytest

from agui_codec import (
    FrameTooLargeError,
    InvalidEventError,
    TruncatedRunError,
    UnknownFormError,
    read_saved_run,
)
from agui_codec.saved import json_splitter, reading
from tests.support import MIB, collect, measures_memory
from tests.support.runs import FINISHED, STARTED, event

# Neither an event nor its open JSON is a wrapper, whatever keys they have.
RUN = [STARTED, event("CUSTOM", name='"events":[', value={"events": [STARTED]}), FINISHED]
AROUND = {'a"type': "\\", "input": {"type": "x", "events": [1]}, "note": '"type": ] }'}
NESTINGS = {
    "array of runs": [[RUN, [], RUN]],
    "events key": [{"events": RUN * 2}],
    "keys before": [{**AROUND, "events": RUN * 2}],
    "keys after": [{"events": RUN * 2, **AROUND}],
    "array of wrappers": [[{"runId": "r", "events": RUN}, {"events": []}, {"events": RUN}]],
    "wrapper of runs": [{"events": [RUN, RUN]}],
    "a wrapper to a line": [{"events": RUN}, {"events": RUN}],
    "mixed": [STARTED, {"events": RUN[1:]}, [STARTED, RUN[1:]]],
}
STYLES = {
    "compact": lambda value: json.dumps(value, separators=(",", ":")),
    "indented": lambda value: json.dumps(value, indent=2).replace("\n", "\r\n"),
    "an event to a line": lambda value: json.dumps(value).replace(
        '{"type": "RUN', '\n{"type": "RUN'
    ),
}


def read(text, **options):
    return collect(read_saved_run(io.BytesIO(text.encode()), **options))


@pytest.mark.parametrize("size", [1, 7, 65536])
@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
@pytest.mark.parametrize("name", NESTINGS)
def test_nested_events_read_like_the_flat_form(name, style, size, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK_SIZE", size)
    monkeypatch.setattr(json_splitter, "_WINDOW", size)
    assert read("\n".join(map(style, NESTINGS[name]))) == (RUN * 2, None)


@pytest.mark.parametrize("indent", [None, 1])
def test_frame_limit_is_for_an_event_and_not_for_its_wrapper(indent, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK_SIZE", 50)
    saved = json.dumps({"events": RUN * 20, "log": "x" * 999}, indent=indent)
    assert read(saved, max_frame_size=300) == (RUN * 20, None)
    events, error = read(saved, max_frame_size=100)
    assert (events, type(error), "item 2 " in str(error)) == ([STARTED], FrameTooLargeError, True)


@pytest.mark.parametrize("sort_keys", [False, True])
def test_event_with_an_events_field_is_an_event(sort_keys):
    saved = json.dumps([{**STARTED, "events": [FINISHED]}, FINISHED], sort_keys=sort_keys)
    warnings = []
    assert read(saved, on_warning=warnings.append) == ([STARTED, FINISHED], None)
    assert [each.path for each in warnings] == ["/events"]


@pytest.mark.parametrize("name", ["array of runs", "keys after", "array of wrappers"])
def test_cut_file_gives_its_whole_events_and_is_truncated(name):
    saved, last = json.dumps(NESTINGS[name][0]), json.dumps(FINISHED)
    for cut in range(saved.index(json.dumps(STARTED)) + len(json.dumps(STARTED)), len(saved)):
        events, error = read(saved[:cut])
        assert (type(error), events) == (TruncatedRunError, (RUN * 2)[: len(events)])
        assert events.count(FINISHED) == saved[:cut].count(last)


def test_fault_has_its_own_line_and_offset():
    saved = f'\n{{\n\n  "id": 1,\n  "events": [\n[{json.dumps(STARTED)}],\n[{{"a": 1}}]]\n}}\n'
    events, error = read(saved)
    assert (events, type(error)) == ([STARTED], InvalidEventError)
    assert (str(error)[:15], error.offset) == ("line 7, item 2:", saved.index('{"a"'))


@pytest.mark.parametrize(("inner", "levels"), [("1", 1), ("", 10_000), (json.dumps(STARTED), 5)])
def test_other_json_is_in_no_known_form(inner, levels):
    assert type(read('{"events":[' * levels + inner + "]}" * levels)[1]) is UnknownFormError


def peak_of_reading(saved, **options):
    file = io.BytesIO(saved.encode())
    tracemalloc.start()
    count = sum(1 for _ in read_saved_run(file, **options))
    return count, tracemalloc.get_traced_memory()[1]


@pytest.mark.parametrize("form", ["{}\n{}\n{}", "[{},{},{}]", '{{"events":[{},{},{}]}}'])
@measures_memory
def test_escapes_cost_no_more_than_other_text(form):
    events = [STARTED, event("CUSTOM", name="a.b", value='\n"' * (MIB // 4)), FINISHED]
    count, peak = peak_of_reading(form.format(*map(json.dumps, events)))
    assert (count, peak < 4 * MIB) == (3, True)


@measures_memory
def test_memory_does_not_follow_a_wrapper():
    events = [STARTED, *[event("CUSTOM", name="a.b", value="x" * 20_000)] * 200, FINISHED]
    count, peak = peak_of_reading(json.dumps({"events": events}), max_frame_size=100_000)
    assert (count, peak < MIB) == (202, True)
