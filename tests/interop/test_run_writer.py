from random import Random

from agui_codec.server import RunWriter
from tests.interop.node import ask_node
from tests.server.calls import INPUT, Trial
from tests.support.runs import FINISHED, STARTED


def reference_client(runs, sent=INPUT):
    return ask_node("run_writer.js", [{"input": sent, "events": events} for events in runs])


def test_any_calls_raise_or_give_the_run_that_was_meant():
    trials = [Trial(Random(seed)) for seed in range(1000)]
    for trial, theirs in zip(trials, reference_client(each.events for each in trials), strict=True):
        assert theirs["complaints"] == [], trial.events
        trial.check(theirs["messages"], theirs["state"])


def test_state_with_keys_that_javascript_guards():
    filler = {"text": "long " * 50}
    old = {**filler, "constructor": {"prototype": 1}}
    new = {**filler, "constructor": {"prototype": 2}}
    sent = INPUT | {"state": old}
    run = RunWriter(sent)
    (theirs,) = reference_client([run.state(new) + run.finish()], sent)
    assert (theirs["complaints"], theirs["state"]) == ([], new)


def test_its_warnings_are_heard():
    (theirs,) = reference_client([[STARTED | {"mood": "keen"}, FINISHED]])
    assert "mood" in theirs["complaints"][0]
