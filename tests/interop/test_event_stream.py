"""Whatever a producer gives an EventStream, the reference client accepts what comes out."""

from agui_codec import decode_events
from agui_codec.server import EventStream, RunWriter
from tests.interop.node import ask_node
from tests.server.test_writer import with_every_field
from tests.support import both_wires
from tests.support.runs import FINISHED, STARTED, chunk, run_input


def altered(value):
    """Yields the value with one part changed, for every part."""
    if isinstance(value, dict):
        yield {**value, "unknown": 1}
        for key, member in value.items():
            if key not in ("timestamp", "rawEvent", "metadata"):
                yield from ({**value, key: other} for other in altered(member))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from ([*value[:place], other, *value[place + 1 :]] for other in altered(item))
    else:
        yield from ("model", None)


@both_wires
def test_the_reference_client_rejects_nothing(wire):
    started = STARTED | {"input": run_input(resume=[{"interruptId": "i", "status": "resolved"}])}
    runs = [
        with_every_field(RunWriter.cancel),
        [started, chunk("text", "m", role="user", delta="x"), FINISHED],
    ]
    given = [*runs, *(events for run in runs for events in altered(run))]
    bodies = [EventStream(events, wire.content_type) for events in given]
    streams = [list(decode_events(body, wire.content_type)) for body in bodies]
    assert [each["error"] for each in ask_node("client.js", streams) if each["error"]] == []
    assert sum(stream[-1]["type"] == "RUN_FINISHED" for stream in streams) > len(streams) / 5
