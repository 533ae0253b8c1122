"""Compares our models with those that pydantic builds."""

from ag_ui import core
from pydantic import BaseModel, TypeAdapter, ValidationError

from agui_codec import CodecError, read_events
from agui_codec.sdk import read_models
from tests.support import exactly

by_pydantic = TypeAdapter(core.Event).validate_python


def anatomy(value):
    """All that a model holds, in order and with exact types. `==` ignores much of that."""
    if isinstance(value, BaseModel):
        state = value.__getstate__()
        fields_set = state.pop("__pydantic_fields_set__")
        return type(value), type(fields_set), sorted(fields_set), anatomy(state)
    if type(value) is dict:
        return [(type(key), key, anatomy(member)) for key, member in value.items()]
    return [*map(anatomy, value)] if type(value) is list else (type(value), repr(value))


def outcome_of(build, *arguments):
    try:
        return anatomy(build(*arguments))
    except ValidationError as error:
        return repr(error.errors())


def _read_with(read, *arguments, **options):
    models, warnings, failure = [], [], None
    try:
        models.extend(read(*arguments, on_warning=warnings.append, **options))
    except ValidationError as error:
        failure = repr(error.errors())
    except CodecError as error:
        failure = exactly(error)
    return models, (failure, exactly(warnings))


def _read_by_pydantic(*arguments, **options):
    return map(by_pydantic, read_events(*arguments, **options))


def read_both_ways(chunks, content_type, **options):
    """Returns our models and pydantic's, having checked that they and the verdicts are the same."""
    ours, our_verdict = _read_with(read_models, chunks, content_type, **options)
    theirs, their_verdict = _read_with(_read_by_pydantic, chunks, content_type, **options)
    assert anatomy(ours) == anatomy(theirs)
    assert our_verdict == their_verdict
    return ours, theirs
