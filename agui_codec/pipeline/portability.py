"""Makes an event that has passed our checks fit for other clients, on either wire.

`EventStream` and `Relay` both write for a client that they do not know, and share these rules.
"""

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.objects import without
from agui_codec.errors import EncodeError
from agui_codec.pipeline.enforcement import Warn
from agui_codec.schema.kinds import Choice, Record
from agui_codec.schema.protocol import EVENT, RESUME_ENTRY
from agui_codec.wire.encoder import encode_protobuf
from agui_codec.wire.values import fit_to_protobuf

# Only an event of these types can have a value that `without_unknown_choices` takes out.
TYPES_WITH_A_CHOICE = frozenset(
    ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CHUNK", "REASONING_ENCRYPTED_VALUE", "RUN_STARTED"]
)


def without_unknown_choices(event: JsonObject) -> JsonObject | None:
    """Takes out an unknown text `role`, encrypted-value `subtype` or resume `status`.

    The specification has a consumer strip those, but the reference client fails the run. The result
    is the event itself if it has none, and None if the whole event has to go.
    """
    event_type = str(event["type"])
    if event_type not in TYPES_WITH_A_CHOICE:
        return event
    record = EVENT.members[event_type]
    if event_type == "REASONING_ENCRYPTED_VALUE":
        return None if _is_unknown(event, record, "subtype") else event
    if event_type != "RUN_STARTED":
        return without(event, "role") if _is_unknown(event, record, "role") else event
    run_input = event.get("input")
    if not isinstance(run_input, dict) or not isinstance(resume := run_input.get("resume"), list):
        return event
    known = [entry for entry in resume if not _is_unknown(entry, RESUME_ENTRY, "status")]
    return event if known == resume else {**event, "input": {**run_input, "resume": known}}


def _is_unknown(members: Json, record: Record, key: str) -> bool:
    value = members.get(key) if isinstance(members, dict) else None
    choice = record.fields[key].kind
    return isinstance(value, str) and isinstance(choice, Choice) and value not in choice.values


def nearest_protobuf_frame(event: Json, warn: Warn) -> bytes:
    """Encodes an event. A value that protobuf lacks becomes the nearest, with a warning."""
    try:
        return encode_protobuf(event)
    except EncodeError as error:
        frame = encode_protobuf(fit_to_protobuf(event))
        warn("unportable", (), f"sent the nearest value that protobuf has: {error}")
        return frame
