"""`omit_nulls`, for producers that write null in the fields that they leave unset."""

import copy

import pytest

from agui_codec import ProtocolError, Relay, omit_nulls
from agui_codec.client import ReplayTransport, Session
from agui_codec.schema.kinds import ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT
from tests.support import every_corpus_event, sse
from tests.support.runs import FINISHED, STARTED, event, fed, read, snapshot, user

INTERRUPT = {"id": "i", "reason": "tool_call"}
OUTCOME = {"type": "interrupt", "interrupts": [INTERRUPT]}
RUN = [STARTED, snapshot(user("Hi")), {**FINISHED, "outcome": OUTCOME}]
NULLED = {
    "/timestamp": [{**STARTED, "timestamp": None}, *RUN[1:]],
    "/messages/0/name": [STARTED, snapshot({**user("Hi"), "name": None}), RUN[2]],
    "/outcome/interrupts/0/expiresAt": [
        *RUN[:2],
        {**FINISHED, "outcome": {**OUTCOME, "interrupts": [{**INTERRUPT, "expiresAt": None}]}},
    ],
}


def with_every_null(value, kind):
    """Writes a value as a serializer does that knows the protocol's classes and omits nothing."""
    if isinstance(kind, Union):
        kind = kind.members[value[kind.tag]]
    if isinstance(kind, Record):
        known = {
            name: with_every_null(value[name], field.kind) if name in value else None
            for name, field in kind.fields.items()
        }
        return value | known
    if isinstance(kind, (ListOf, TextOr)) and isinstance(value, list):
        item = (kind.parts if isinstance(kind, TextOr) else kind).item
        return [with_every_null(each, item) for each in value]
    return value


@every_corpus_event
def test_every_optional_field_of_every_record(case):
    sent = with_every_null(case["event"], EVENT)
    before = copy.deepcopy(sent)
    assert omit_nulls(sent) == case["event"]
    assert sent == before


@pytest.mark.parametrize("path", NULLED)
def test_error_names_the_middleware_that_mends_it(path):
    body = sse(*NULLED[path])
    error = read(body).error
    assert (type(error), error.path, "omit_nulls" in str(error)) == (ProtocolError, path, True)
    assert read(body, middleware=[omit_nulls]) == (RUN, None, [])
    assert fed(NULLED[path], middleware=[omit_nulls]) == (RUN, None, [])
    assert read(b"".join(Relay(middleware=[omit_nulls]).stream(body))) == (RUN, None, [])
    session = Session(ReplayTransport(NULLED[path]), "t", middleware=[omit_nulls])
    assert list(session.send("Hi")) == RUN


@pytest.mark.parametrize(
    "sent",
    [
        event("STATE_SNAPSHOT", snapshot={"timestamp": None, "type": "RAW", "rows": [None]}),
        event("STATE_SNAPSHOT", snapshot=None),
        event("STATE_DELTA", delta=[{"op": "add", "path": "/a", "value": None, "own": None}]),
        event("CUSTOM", name="a.b", value=None, metadata={"timestamp": None}, unknown=None),
        event("NEW_THING", timestamp=None),
        event("STEP_STARTED", stepName=None),
        snapshot(None, 1, {"role": [], "name": None}, {"role": "user", "content": {"a": None}}),
    ],
)
def test_other_nulls_and_malformed_values_stay(sent):
    assert omit_nulls(sent) == sent


def test_required_null_is_fatal_and_does_not_name_the_middleware():
    error = fed([STARTED, event("STEP_STARTED", stepName=None)], middleware=[omit_nulls]).error
    assert str(error).endswith("at /stepName: expected a string, got null")
