"""AG-UI events as `TypedDict`s. A type checker narrows an `Event` on `event["type"]`.

Generated from agui_codec/schema/protocol.py by `make generate`.
"""
# fmt: off

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if not TYPE_CHECKING and sys.version_info < (3, 12):
    # Before 3.12, pydantic takes only this TypedDict. It is installed wherever pydantic is.
    try:  # noqa: SIM105
        from typing_extensions import TypedDict
    except ImportError:
        pass


class _TextMessageStartEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    role: Literal["developer", "system", "assistant", "user"]
    name: str
    subagentRunId: str


class TextMessageStartEvent(_TextMessageStartEventOptional):
    type: Literal["TEXT_MESSAGE_START"]
    messageId: str


class _TextMessageContentEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class TextMessageContentEvent(_TextMessageContentEventOptional):
    type: Literal["TEXT_MESSAGE_CONTENT"]
    messageId: str
    delta: str


class _TextMessageEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class TextMessageEndEvent(_TextMessageEndEventOptional):
    type: Literal["TEXT_MESSAGE_END"]
    messageId: str


class _ToolCallStartEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    parentMessageId: str
    subagentRunId: str


class ToolCallStartEvent(_ToolCallStartEventOptional):
    type: Literal["TOOL_CALL_START"]
    toolCallId: str
    toolCallName: str


class _ToolCallArgsEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ToolCallArgsEvent(_ToolCallArgsEventOptional):
    type: Literal["TOOL_CALL_ARGS"]
    toolCallId: str
    delta: str


class _ToolCallEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ToolCallEndEvent(_ToolCallEndEventOptional):
    type: Literal["TOOL_CALL_END"]
    toolCallId: str


class _StateSnapshotEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StateSnapshotEvent(_StateSnapshotEventOptional):
    type: Literal["STATE_SNAPSHOT"]
    snapshot: Any


class AddOperation(TypedDict):
    op: Literal["add"]
    path: str
    value: Any


class RemoveOperation(TypedDict):
    op: Literal["remove"]
    path: str


class ReplaceOperation(TypedDict):
    op: Literal["replace"]
    path: str
    value: Any


MoveOperation = TypedDict("MoveOperation", {"op": Literal["move"], "path": str, "from": str})


CopyOperation = TypedDict("CopyOperation", {"op": Literal["copy"], "path": str, "from": str})


class TestOperation(TypedDict):
    op: Literal["test"]
    path: str
    value: Any


# One of these `TypedDict`s. The value of `op` says which.
JsonPatchOperation: TypeAlias = (
    AddOperation
    | RemoveOperation
    | ReplaceOperation
    | MoveOperation
    | CopyOperation
    | TestOperation
)


class _StateDeltaEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StateDeltaEvent(_StateDeltaEventOptional):
    type: Literal["STATE_DELTA"]
    delta: list[JsonPatchOperation]


class _DeveloperMessageOptional(TypedDict, total=False):
    name: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class DeveloperMessage(_DeveloperMessageOptional):
    id: str
    role: Literal["developer"]
    content: str


class _SystemMessageOptional(TypedDict, total=False):
    name: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class SystemMessage(_SystemMessageOptional):
    id: str
    role: Literal["system"]
    content: str


class FunctionCall(TypedDict):
    name: str
    arguments: str


class _ToolCallOptional(TypedDict, total=False):
    metadata: dict[str, Any]
    encryptedValue: str


class ToolCall(_ToolCallOptional):
    id: str
    type: Literal["function"]
    function: FunctionCall


class _AssistantMessageOptional(TypedDict, total=False):
    content: str
    name: str
    toolCalls: list[ToolCall]
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class AssistantMessage(_AssistantMessageOptional):
    id: str
    role: Literal["assistant"]


class _TextPartOptional(TypedDict, total=False):
    id: str
    metadata: Any


class TextPart(_TextPartOptional):
    type: Literal["text"]
    text: str


class DataSource(TypedDict):
    type: Literal["data"]
    value: str
    mimeType: str


class _UrlSourceOptional(TypedDict, total=False):
    mimeType: str


class UrlSource(_UrlSourceOptional):
    type: Literal["url"]
    value: str


class _FileSourceOptional(TypedDict, total=False):
    provider: str
    mimeType: str


class FileSource(_FileSourceOptional):
    type: Literal["file"]
    value: str


# One of these `TypedDict`s. The value of `type` says which.
PartSource: TypeAlias = (
    DataSource
    | UrlSource
    | FileSource
)


class _ImagePartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class ImagePart(_ImagePartOptional):
    type: Literal["image"]
    source: PartSource


class _AudioPartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class AudioPart(_AudioPartOptional):
    type: Literal["audio"]
    source: PartSource


class _VideoPartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class VideoPart(_VideoPartOptional):
    type: Literal["video"]
    source: PartSource


class _DocumentPartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class DocumentPart(_DocumentPartOptional):
    type: Literal["document"]
    source: PartSource


# One of these `TypedDict`s. The value of `type` says which.
ContentPart: TypeAlias = (
    TextPart
    | ImagePart
    | AudioPart
    | VideoPart
    | DocumentPart
)


class _UserMessageOptional(TypedDict, total=False):
    name: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class UserMessage(_UserMessageOptional):
    id: str
    role: Literal["user"]
    content: str | list[ContentPart]


class _ToolMessageOptional(TypedDict, total=False):
    error: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class ToolMessage(_ToolMessageOptional):
    id: str
    role: Literal["tool"]
    content: str | list[ContentPart]
    toolCallId: str


class _ActivityMessageOptional(TypedDict, total=False):
    metadata: dict[str, Any]
    subagentRunId: str


class ActivityMessage(_ActivityMessageOptional):
    id: str
    role: Literal["activity"]
    activityType: str
    content: dict[str, Any]


class _ReasoningMessageOptional(TypedDict, total=False):
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessage(_ReasoningMessageOptional):
    id: str
    role: Literal["reasoning"]
    content: str


# One of these `TypedDict`s. The value of `role` says which.
Message: TypeAlias = (
    DeveloperMessage
    | SystemMessage
    | AssistantMessage
    | UserMessage
    | ToolMessage
    | ActivityMessage
    | ReasoningMessage
)


class _MessagesSnapshotEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]


class MessagesSnapshotEvent(_MessagesSnapshotEventOptional):
    type: Literal["MESSAGES_SNAPSHOT"]
    messages: list[Message]


class _RawEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    source: str
    subagentRunId: str


class RawEvent(_RawEventOptional):
    type: Literal["RAW"]
    event: Any


class _CustomEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class CustomEvent(_CustomEventOptional):
    type: Literal["CUSTOM"]
    name: str
    value: Any


class _ToolOptional(TypedDict, total=False):
    parameters: Any
    metadata: dict[str, Any]


class Tool(_ToolOptional):
    name: str
    description: str


class Context(TypedDict):
    description: str
    value: str


class _ResumeEntryOptional(TypedDict, total=False):
    payload: Any
    metadata: dict[str, Any]


class ResumeEntry(_ResumeEntryOptional):
    interruptId: str
    status: Literal["resolved", "cancelled"]


class _RunAgentInputOptional(TypedDict, total=False):
    parentRunId: str
    state: Any
    tools: list[Tool]
    context: list[Context]
    forwardedProps: Any
    resume: list[ResumeEntry]
    protocolVersion: str


class RunAgentInput(_RunAgentInputOptional):
    threadId: str
    runId: str
    messages: list[Message]


class _RunStartedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    parentRunId: str
    input: RunAgentInput
    protocolVersion: str


class RunStartedEvent(_RunStartedEventOptional):
    type: Literal["RUN_STARTED"]
    threadId: str
    runId: str


class _RunFinishedSuccessOutcomeOptional(TypedDict, total=False):
    pendingToolCallIds: list[str]


class RunFinishedSuccessOutcome(_RunFinishedSuccessOutcomeOptional):
    type: Literal["success"]


class _InterruptOptional(TypedDict, total=False):
    message: str
    toolCallId: str
    responseSchema: dict[str, Any]
    expiresAt: str
    metadata: dict[str, Any]
    subagentRunId: str


class Interrupt(_InterruptOptional):
    id: str
    reason: str


class RunFinishedInterruptOutcome(TypedDict):
    type: Literal["interrupt"]
    interrupts: list[Interrupt]


class RunFinishedCancelledOutcome(TypedDict):
    type: Literal["cancelled"]


# One of these `TypedDict`s. The value of `type` says which.
RunFinishedOutcome: TypeAlias = (
    RunFinishedSuccessOutcome
    | RunFinishedInterruptOutcome
    | RunFinishedCancelledOutcome
)


class TokenUsage(TypedDict, total=False):
    provider: str
    model: str
    inputTokens: int
    outputTokens: int
    totalTokens: int
    reasoningTokens: int
    cachedInputTokens: int
    cacheWriteInputTokens: int


class _RunFinishedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    result: Any
    outcome: RunFinishedOutcome
    usage: list[TokenUsage]


class RunFinishedEvent(_RunFinishedEventOptional):
    type: Literal["RUN_FINISHED"]
    threadId: str
    runId: str


class _RunErrorEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    code: str
    usage: list[TokenUsage]


class RunErrorEvent(_RunErrorEventOptional):
    type: Literal["RUN_ERROR"]
    message: str


class _StepStartedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StepStartedEvent(_StepStartedEventOptional):
    type: Literal["STEP_STARTED"]
    stepName: str


class _StepFinishedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StepFinishedEvent(_StepFinishedEventOptional):
    type: Literal["STEP_FINISHED"]
    stepName: str


class _SubagentStartedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    description: str
    parentSubagentRunId: str
    parentToolCallId: str
    parentMessageId: str


class SubagentStartedEvent(_SubagentStartedEventOptional):
    type: Literal["SUBAGENT_STARTED"]
    subagentRunId: str
    name: str


class SubagentFinishedSuccessOutcome(TypedDict):
    type: Literal["success"]


class _SubagentFinishedSuspendedOutcomeOptional(TypedDict, total=False):
    interruptIds: list[str]


class SubagentFinishedSuspendedOutcome(_SubagentFinishedSuspendedOutcomeOptional):
    type: Literal["suspended"]


# One of these `TypedDict`s. The value of `type` says which.
SubagentFinishedOutcome: TypeAlias = (
    SubagentFinishedSuccessOutcome
    | SubagentFinishedSuspendedOutcome
)


class _SubagentFinishedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    result: Any
    outcome: SubagentFinishedOutcome


class SubagentFinishedEvent(_SubagentFinishedEventOptional):
    type: Literal["SUBAGENT_FINISHED"]
    subagentRunId: str


class _SubagentErrorEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    code: str


class SubagentErrorEvent(_SubagentErrorEventOptional):
    type: Literal["SUBAGENT_ERROR"]
    subagentRunId: str
    message: str


class _TextMessageChunkEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    messageId: str
    role: Literal["developer", "system", "assistant", "user"]
    delta: str
    name: str
    subagentRunId: str


class TextMessageChunkEvent(_TextMessageChunkEventOptional):
    type: Literal["TEXT_MESSAGE_CHUNK"]


class _ToolCallChunkEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    toolCallId: str
    toolCallName: str
    parentMessageId: str
    delta: str
    subagentRunId: str


class ToolCallChunkEvent(_ToolCallChunkEventOptional):
    type: Literal["TOOL_CALL_CHUNK"]


class _ToolCallResultEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str
    role: Literal["tool"]


class ToolCallResultEvent(_ToolCallResultEventOptional):
    type: Literal["TOOL_CALL_RESULT"]
    messageId: str
    toolCallId: str
    content: str | list[ContentPart]


class _ActivitySnapshotEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str
    replace: bool


class ActivitySnapshotEvent(_ActivitySnapshotEventOptional):
    type: Literal["ACTIVITY_SNAPSHOT"]
    messageId: str
    activityType: str
    content: dict[str, Any]


class _ActivityDeltaEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ActivityDeltaEvent(_ActivityDeltaEventOptional):
    type: Literal["ACTIVITY_DELTA"]
    messageId: str
    activityType: str
    patch: list[JsonPatchOperation]


class _ReasoningStartEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningStartEvent(_ReasoningStartEventOptional):
    type: Literal["REASONING_START"]
    messageId: str


class _ReasoningMessageStartEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessageStartEvent(_ReasoningMessageStartEventOptional):
    type: Literal["REASONING_MESSAGE_START"]
    messageId: str
    role: Literal["reasoning"]


class _ReasoningMessageContentEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessageContentEvent(_ReasoningMessageContentEventOptional):
    type: Literal["REASONING_MESSAGE_CONTENT"]
    messageId: str
    delta: str


class _ReasoningMessageEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessageEndEvent(_ReasoningMessageEndEventOptional):
    type: Literal["REASONING_MESSAGE_END"]
    messageId: str


class _ReasoningMessageChunkEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str
    messageId: str
    delta: str


class ReasoningMessageChunkEvent(_ReasoningMessageChunkEventOptional):
    type: Literal["REASONING_MESSAGE_CHUNK"]


class _ReasoningEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningEndEvent(_ReasoningEndEventOptional):
    type: Literal["REASONING_END"]
    messageId: str


class _ReasoningEncryptedValueEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningEncryptedValueEvent(_ReasoningEncryptedValueEventOptional):
    type: Literal["REASONING_ENCRYPTED_VALUE"]
    subtype: Literal["tool-call", "message"]
    entityId: str
    encryptedValue: str


# One of these `TypedDict`s. The value of `type` says which.
Event: TypeAlias = (
    TextMessageStartEvent
    | TextMessageContentEvent
    | TextMessageEndEvent
    | ToolCallStartEvent
    | ToolCallArgsEvent
    | ToolCallEndEvent
    | StateSnapshotEvent
    | StateDeltaEvent
    | MessagesSnapshotEvent
    | RawEvent
    | CustomEvent
    | RunStartedEvent
    | RunFinishedEvent
    | RunErrorEvent
    | StepStartedEvent
    | StepFinishedEvent
    | SubagentStartedEvent
    | SubagentFinishedEvent
    | SubagentErrorEvent
    | TextMessageChunkEvent
    | ToolCallChunkEvent
    | ToolCallResultEvent
    | ActivitySnapshotEvent
    | ActivityDeltaEvent
    | ReasoningStartEvent
    | ReasoningMessageStartEvent
    | ReasoningMessageContentEvent
    | ReasoningMessageEndEvent
    | ReasoningMessageChunkEvent
    | ReasoningEndEvent
    | ReasoningEncryptedValueEvent
)
