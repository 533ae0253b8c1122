"""AG-UI 1.0: every event and all that it contains, with its protobuf field numbers.

A field is written as its JSON key, its kind and its protobuf number. In a union that protobuf
carries as a oneof, the number of a member's tag is that of its arm. `wire_name` is given only where
the protobuf schema has another name than the JSON one.

After changing this table, run `make generate`, which rewrites `events.py` and `ag_ui.proto`.
"""

from collections.abc import Iterator

from agui_codec.schema.kinds import (
    Basic,
    Choice,
    Field,
    Kind,
    ListOf,
    Record,
    TextOr,
    Union,
    UnionForm,
    constant,
    optional,
    required,
)

PROTOCOL_VERSION = "1.0"

STRING, POINTER, BOOLEAN = Basic.STRING, Basic.POINTER, Basic.BOOLEAN
JSON, OBJECT, COUNT = Basic.JSON, Basic.OBJECT, Basic.COUNT


def _subagent(number: int) -> Field:
    return optional("subagentRunId", STRING, number)


# Content parts

PART_SOURCE = Union(
    "PartSource",
    "type",
    UnionForm.ONEOF,
    Record(
        "DataSource",
        constant("type", "data", 1),
        required("value", STRING, 1),
        required("mimeType", STRING, 2),
        wire_name="InputContentDataSource",
    ),
    Record(
        "UrlSource",
        constant("type", "url", 2),
        required("value", STRING, 1),
        optional("mimeType", STRING, 2),
        wire_name="InputContentUrlSource",
    ),
    Record(
        "FileSource",
        constant("type", "file", 3),
        required("value", STRING, 1),
        optional("provider", STRING, 2),
        optional("mimeType", STRING, 3),
        wire_name="InputContentFileSource",
    ),
    wire_name="InputContentSource",
)


def _media_part(medium: str, arm: int) -> Record:
    return Record(
        f"{medium.title()}Part",
        constant("type", medium, arm),
        required("source", PART_SOURCE, 1),
        optional("metadata", JSON, 2),
        optional("id", STRING, 3),
        wire_name=f"{medium.title()}InputPart",
    )


CONTENT_PART = Union(
    "ContentPart",
    "type",
    UnionForm.ONEOF,
    Record(
        "TextPart",
        constant("type", "text", 1),
        required("text", STRING, 1),
        optional("id", STRING, 2),
        optional("metadata", JSON, 3),
        wire_name="TextInputPart",
    ),
    _media_part("image", 2),
    _media_part("audio", 3),
    _media_part("video", 4),
    _media_part("document", 5),
    wire_name="InputContent",
)

# Messages

TOOL_CALL = Record(
    "ToolCall",
    required("id", STRING, 1),
    constant("type", "function", 2),
    required(
        "function",
        Record(
            "FunctionCall",
            required("name", STRING, 1),
            required("arguments", STRING, 2),
            wire_name="ToolCall.Function",
        ),
        3,
    ),
    optional("metadata", OBJECT, 4),
    optional("encryptedValue", STRING, 5),
)


def _message(role: str, *fields: Field) -> Record:
    identity = required("id", STRING, 1), constant("role", role, 2)
    extras = optional("metadata", OBJECT, 9), _subagent(10)
    return Record(f"{role.title()}Message", *identity, *fields, *extras)


_TEXT = required("content", STRING, 3)
_TEXT_OR_PARTS = required("content", TextOr(ListOf(CONTENT_PART), 8), 3)
_AUTHOR = optional("name", STRING, 4)
_ENCRYPTED = optional("encryptedValue", STRING, 11)

MESSAGE = Union(
    "Message",
    "role",
    UnionForm.MERGED,
    _message("developer", _TEXT, _AUTHOR, _ENCRYPTED),
    _message("system", _TEXT, _AUTHOR, _ENCRYPTED),
    _message(
        "assistant",
        optional("content", STRING, 3),
        _AUTHOR,
        optional("toolCalls", ListOf(TOOL_CALL), 5),
        _ENCRYPTED,
    ),
    _message("user", _TEXT_OR_PARTS, _AUTHOR, _ENCRYPTED),
    _message(
        "tool",
        _TEXT_OR_PARTS,
        required("toolCallId", STRING, 6),
        optional("error", STRING, 7),
        _ENCRYPTED,
    ),
    _message(
        "activity",
        required("activityType", STRING, 12),
        required("content", OBJECT, 13, wire_name="activity_content"),
    ),
    _message("reasoning", _TEXT, _ENCRYPTED),
)

# JSON Patch


def _operation(op: str, *fields: Field) -> Record:
    head = constant("op", op, 1), required("path", POINTER, 2)
    return Record(f"{op.title()}Operation", *head, *fields, is_open=True)


_FROM = required("from", POINTER, 3)
_VALUE = required("value", JSON, 4)

PATCH_OPERATION = Union(
    "JsonPatchOperation",
    "op",
    UnionForm.MERGED,
    _operation("add", _VALUE),
    _operation("remove"),
    _operation("replace", _VALUE),
    _operation("move", _FROM),
    _operation("copy", _FROM),
    _operation("test", _VALUE),
    wire_enum="JsonPatchOperationType",
)

# Run input and outcomes

TOOL = Record(
    "Tool",
    required("name", STRING, 1),
    required("description", STRING, 2),
    optional("parameters", JSON, 3),
    optional("metadata", OBJECT, 4),
)
CONTEXT = Record("Context", required("description", STRING, 1), required("value", STRING, 2))
RESUME_ENTRY = Record(
    "ResumeEntry",
    required("interruptId", STRING, 1),
    required("status", Choice("resolved", "cancelled"), 2),
    optional("payload", JSON, 3),
    optional("metadata", OBJECT, 4),
)
RUN_AGENT_INPUT = Record(
    "RunAgentInput",
    required("threadId", STRING, 1),
    required("runId", STRING, 2),
    optional("parentRunId", STRING, 3),
    optional("state", JSON, 4),
    required("messages", ListOf(MESSAGE), 5),
    optional("tools", ListOf(TOOL), 6, decodes_empty=True),
    optional("context", ListOf(CONTEXT), 7, decodes_empty=True),
    optional("forwardedProps", JSON, 8),
    optional("resume", ListOf(RESUME_ENTRY), 9, decodes_empty=True),
    optional("protocolVersion", STRING, 10),
)
INTERRUPT = Record(
    "Interrupt",
    required("id", STRING, 1),
    required("reason", STRING, 2),
    optional("message", STRING, 3),
    optional("toolCallId", STRING, 4),
    optional("responseSchema", Basic.OBJECT_IN_VALUE, 5),
    optional("expiresAt", STRING, 6),
    optional("metadata", Basic.OBJECT_IN_VALUE, 7),
    _subagent(8),
)
RUN_OUTCOME = Union(
    "RunFinishedOutcome",
    "type",
    UnionForm.INLINE,
    Record(
        "RunFinishedSuccessOutcome",
        constant("type", "success", 5),
        optional("pendingToolCallIds", ListOf(STRING), 8),
    ),
    Record(
        "RunFinishedInterruptOutcome",
        constant("type", "interrupt", 5),
        required("interrupts", ListOf(INTERRUPT, non_empty=True), 6),
    ),
    Record("RunFinishedCancelledOutcome", constant("type", "cancelled", 5)),
)
SUBAGENT_OUTCOME = Union(
    "SubagentFinishedOutcome",
    "type",
    UnionForm.INLINE,
    Record("SubagentFinishedSuccessOutcome", constant("type", "success", 4)),
    Record(
        "SubagentFinishedSuspendedOutcome",
        constant("type", "suspended", 4),
        optional("interruptIds", ListOf(STRING), 5),
    ),
)
TOKEN_USAGE = Record(
    "TokenUsage",
    optional("provider", STRING, 1),
    optional("model", STRING, 2),
    optional("inputTokens", COUNT, 3),
    optional("outputTokens", COUNT, 4),
    optional("totalTokens", COUNT, 5),
    optional("reasoningTokens", COUNT, 6),
    optional("cachedInputTokens", COUNT, 7),
    optional("cacheWriteInputTokens", COUNT, 8),
    wire_name="Usage",
)

# Events

# Every event has these. Protobuf carries them, after the type, in a message in field 1.
BASE_EVENT = Record(
    "BaseEvent",
    optional("timestamp", Basic.INTEGER, 2),
    optional("rawEvent", JSON, 3),
    optional("metadata", OBJECT, 4),
)


def _event(event_type: str, arm: int, *fields: Field) -> Record:
    name = f"{event_type.title().replace('_', '')}Event"
    return Record(name, constant("type", event_type, arm), *BASE_EVENT.fields.values(), *fields)


def _string(name: str, number: int) -> Field:
    return required(name, STRING, number)


_TEXT_ROLE = optional("role", Choice("developer", "system", "assistant", "user"), 3)

EVENT = Union(
    "Event",
    "type",
    UnionForm.ONEOF,
    _event(
        "TEXT_MESSAGE_START",
        1,
        _string("messageId", 2),
        _TEXT_ROLE,
        optional("name", STRING, 4),
        _subagent(5),
    ),
    _event("TEXT_MESSAGE_CONTENT", 2, _string("messageId", 2), _string("delta", 3), _subagent(4)),
    _event("TEXT_MESSAGE_END", 3, _string("messageId", 2), _subagent(3)),
    _event(
        "TOOL_CALL_START",
        4,
        _string("toolCallId", 2),
        _string("toolCallName", 3),
        optional("parentMessageId", STRING, 4),
        _subagent(5),
    ),
    _event("TOOL_CALL_ARGS", 5, _string("toolCallId", 2), _string("delta", 3), _subagent(4)),
    _event("TOOL_CALL_END", 6, _string("toolCallId", 2), _subagent(3)),
    _event("STATE_SNAPSHOT", 7, required("snapshot", JSON, 2), _subagent(3)),
    _event("STATE_DELTA", 8, required("delta", ListOf(PATCH_OPERATION), 2), _subagent(3)),
    _event("MESSAGES_SNAPSHOT", 9, required("messages", ListOf(MESSAGE), 2)),
    _event("RAW", 10, required("event", JSON, 2), optional("source", STRING, 3), _subagent(4)),
    _event("CUSTOM", 11, _string("name", 2), required("value", JSON, 3), _subagent(4)),
    _event(
        "RUN_STARTED",
        12,
        _string("threadId", 2),
        _string("runId", 3),
        optional("parentRunId", STRING, 4),
        optional("input", RUN_AGENT_INPUT, 5),
        optional("protocolVersion", STRING, 6),
    ),
    _event(
        "RUN_FINISHED",
        13,
        _string("threadId", 2),
        _string("runId", 3),
        optional("result", JSON, 4),
        optional("outcome", RUN_OUTCOME, 5),
        optional("usage", ListOf(TOKEN_USAGE), 7),
    ),
    _event(
        "RUN_ERROR",
        14,
        optional("code", STRING, 2),
        _string("message", 3),
        optional("usage", ListOf(TOKEN_USAGE), 4),
    ),
    _event("STEP_STARTED", 15, _string("stepName", 2), _subagent(3)),
    _event("STEP_FINISHED", 16, _string("stepName", 2), _subagent(3)),
    _event(
        "SUBAGENT_STARTED",
        19,
        _string("subagentRunId", 2),
        _string("name", 3),
        optional("description", STRING, 4),
        optional("parentSubagentRunId", STRING, 5),
        optional("parentToolCallId", STRING, 6),
        optional("parentMessageId", STRING, 7),
    ),
    _event(
        "SUBAGENT_FINISHED",
        20,
        _string("subagentRunId", 2),
        optional("result", JSON, 3),
        optional("outcome", SUBAGENT_OUTCOME, 4),
    ),
    _event(
        "SUBAGENT_ERROR",
        21,
        _string("subagentRunId", 2),
        _string("message", 3),
        optional("code", STRING, 4),
    ),
    _event(
        "TEXT_MESSAGE_CHUNK",
        17,
        optional("messageId", STRING, 2),
        _TEXT_ROLE,
        optional("delta", STRING, 4),
        optional("name", STRING, 5),
        _subagent(6),
    ),
    _event(
        "TOOL_CALL_CHUNK",
        18,
        optional("toolCallId", STRING, 2),
        optional("toolCallName", STRING, 3),
        optional("parentMessageId", STRING, 4),
        optional("delta", STRING, 5),
        _subagent(6),
    ),
    _event(
        "TOOL_CALL_RESULT",
        22,
        _subagent(2),
        _string("messageId", 3),
        _string("toolCallId", 4),
        required("content", TextOr(ListOf(CONTENT_PART), 7), 5),
        optional("role", Choice("tool"), 6),
    ),
    _event(
        "ACTIVITY_SNAPSHOT",
        23,
        _subagent(2),
        _string("messageId", 3),
        _string("activityType", 4),
        required("content", OBJECT, 5),
        optional("replace", BOOLEAN, 6),
    ),
    _event(
        "ACTIVITY_DELTA",
        24,
        _subagent(2),
        _string("messageId", 3),
        _string("activityType", 4),
        required("patch", ListOf(PATCH_OPERATION), 5),
    ),
    _event("REASONING_START", 25, _subagent(2), _string("messageId", 3)),
    _event(
        "REASONING_MESSAGE_START",
        26,
        _subagent(2),
        _string("messageId", 3),
        constant("role", "reasoning", 4),
    ),
    _event(
        "REASONING_MESSAGE_CONTENT", 27, _subagent(2), _string("messageId", 3), _string("delta", 4)
    ),
    _event("REASONING_MESSAGE_END", 28, _subagent(2), _string("messageId", 3)),
    _event(
        "REASONING_MESSAGE_CHUNK",
        29,
        _subagent(2),
        optional("messageId", STRING, 3),
        optional("delta", STRING, 4),
    ),
    _event("REASONING_END", 30, _subagent(2), _string("messageId", 3)),
    _event(
        "REASONING_ENCRYPTED_VALUE",
        31,
        _subagent(2),
        required("subtype", Choice("tool-call", "message"), 3),
        _string("entityId", 4),
        _string("encryptedValue", 5),
    ),
    wire_enum="EventType",
)

# These fields hold what a producer copies from its own framework. `keep_raw=False` drops them.
RAW_FIELDS = (BASE_EVENT.fields["rawEvent"], EVENT.members["RAW"].fields["event"])


def _named_kinds(kind: Kind) -> Iterator[Record | Union]:
    if isinstance(kind, TextOr):
        yield from _named_kinds(kind.parts)
    elif isinstance(kind, ListOf):
        yield from _named_kinds(kind.item)
    elif isinstance(kind, Record):
        for field in kind.fields.values():
            yield from _named_kinds(field.kind)
        yield kind
    elif isinstance(kind, Union):
        for member in kind.members.values():
            yield from _named_kinds(member)
        yield kind


# Every record and union of the table. Each comes after all that it contains.
NAMED_KINDS = tuple(dict.fromkeys(_named_kinds(EVENT)))
RECORDS = tuple(kind for kind in NAMED_KINDS if isinstance(kind, Record))
FIELDS = tuple(field for record in RECORDS for field in record.fields.values())
