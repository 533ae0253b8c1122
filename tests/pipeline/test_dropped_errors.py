"""A server's own error event is dropped as unknown, but a truncation then says what it reported."""

import pytest

from agui_codec import Pipeline, Relay, TruncatedRunError
from agui_codec.client import ReplayTransport, Session
from tests.support import both_wires, sse
from tests.support.runs import FINISHED, STARTED, check, event, read

QUOTA = event("error", errorText="quota used up")
SAID = "event 1 had the unknown type 'error', and said 'quota used up'"


@pytest.mark.parametrize(
    "sent",
    [
        QUOTA,
        event("error", message="quota used up"),
        event("error", error="quota used up"),
        event("error", error={"type": "rate_limit", "message": "quota used up"}),
    ],
)
def test_truncation_quotes_the_text(sent):
    for error in (check(STARTED, sent).error, read(sse(STARTED, sent), types={"RAW"}).error):
        assert type(error) is TruncatedRunError
        assert str(error).endswith(f"before RUN_FINISHED or RUN_ERROR; {SAID}")


def test_error_that_is_the_whole_stream():
    assert "'quota used up'" in str(check(QUOTA).error)


@pytest.mark.parametrize("ending", [[], [TruncatedRunError("the connection was lost")]])
def test_session_keeps_it_in_the_error_of_the_run(ending):
    run = Session(ReplayTransport([STARTED, QUOTA, *ending]), on_warning=bool).send("Hi")
    list(run)
    assert (run.status, str(run.error).count(SAID)) == ("truncated", 1)


@both_wires
def test_relay_keeps_it_out_of_its_run_error(wire):
    relay = Relay(to=wire.content_type, on_warning=bool)
    last = read(b"".join(relay.stream(sse(STARTED, QUOTA))), wire.content_type).events[-1]
    assert (last["code"], "quota" in repr(last)) == ("truncated", False)
    assert SAID in str(relay.error)


def test_text_is_shortened_and_escaped():
    message = str(check(STARTED, event("error", errorText="\x1b[2J\n" * 10_000)).error)
    assert (len(message) < 500, message.isprintable()) == (True, True)


@pytest.mark.parametrize(
    "events",
    [
        [STARTED, QUOTA, FINISHED, STARTED],
        [STARTED, QUOTA, FINISHED, {**STARTED, "unknown": 1}],
        [STARTED, event("progress", message="quota used up")],
        [STARTED, event("error", errorText=7, error=[], message="")],
    ],
)
def test_nothing_else_is_blamed(events):
    assert str(check(*events).error).endswith("before RUN_FINISHED or RUN_ERROR")


def test_run_that_finishes_has_no_error():
    assert check(STARTED, QUOTA, FINISHED).inner == []


def test_finishing_twice_says_the_same():
    pipeline = Pipeline(on_warning=bool)
    pipeline.feed(STARTED)
    pipeline.feed(QUOTA)
    for _ in range(2):
        with pytest.raises(TruncatedRunError, match=f"RUN_ERROR; {SAID}$"):
            pipeline.finish()
