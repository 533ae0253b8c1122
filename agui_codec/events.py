"""AG-UI events, and the objects within them, as `TypedDict`s.

A type checker narrows an `Event` on `event["type"]`. At run time, each of these is a plain dict
with the protocol's camelCase keys, in which an optional key is absent rather than None. Besides
the keys that it lists, every event may have `timestamp`, `rawEvent` and `metadata`.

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
    """Opens a text message, whose role is assistant unless it has one. It has
    `type="TEXT_MESSAGE_START"` and `messageId`. It may have `role`, `name` and `subagentRunId`.
    """

    type: Literal["TEXT_MESSAGE_START"]
    messageId: str


class _TextMessageContentEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class TextMessageContentEvent(_TextMessageContentEventOptional):
    """Appends `delta` to an open text message. It has `type="TEXT_MESSAGE_CONTENT"`, `messageId`
    and `delta`. It may have `subagentRunId`.
    """

    type: Literal["TEXT_MESSAGE_CONTENT"]
    messageId: str
    delta: str


class _TextMessageEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class TextMessageEndEvent(_TextMessageEndEventOptional):
    """Closes a text message. It has `type="TEXT_MESSAGE_END"` and `messageId`. It may have
    `subagentRunId`.
    """

    type: Literal["TEXT_MESSAGE_END"]
    messageId: str


class _ToolCallStartEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    parentMessageId: str
    subagentRunId: str


class ToolCallStartEvent(_ToolCallStartEventOptional):
    """Opens a tool call, in the message `parentMessageId` if it names one. It has
    `type="TOOL_CALL_START"`, `toolCallId` and `toolCallName`. It may have `parentMessageId` and
    `subagentRunId`.
    """

    type: Literal["TOOL_CALL_START"]
    toolCallId: str
    toolCallName: str


class _ToolCallArgsEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ToolCallArgsEvent(_ToolCallArgsEventOptional):
    """Appends `delta` to the JSON text of an open tool call's arguments. It has
    `type="TOOL_CALL_ARGS"`, `toolCallId` and `delta`. It may have `subagentRunId`.
    """

    type: Literal["TOOL_CALL_ARGS"]
    toolCallId: str
    delta: str


class _ToolCallEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ToolCallEndEvent(_ToolCallEndEventOptional):
    """Marks a tool call's arguments as complete. It has `type="TOOL_CALL_END"` and `toolCallId`. It
    may have `subagentRunId`.
    """

    type: Literal["TOOL_CALL_END"]
    toolCallId: str


class _StateSnapshotEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StateSnapshotEvent(_StateSnapshotEventOptional):
    """Replaces the state that the agent and the application share. It has `type="STATE_SNAPSHOT"`
    and `snapshot`. It may have `subagentRunId`.
    """

    type: Literal["STATE_SNAPSHOT"]
    snapshot: Any


class AddOperation(TypedDict):
    """It has `op="add"`, `path` and `value`."""

    op: Literal["add"]
    path: str
    value: Any


class RemoveOperation(TypedDict):
    """It has `op="remove"` and `path`."""

    op: Literal["remove"]
    path: str


class ReplaceOperation(TypedDict):
    """It has `op="replace"`, `path` and `value`."""

    op: Literal["replace"]
    path: str
    value: Any


MoveOperation = TypedDict("MoveOperation", {"op": Literal["move"], "path": str, "from": str})
"""It has `op="move"`, `path` and `from`."""


CopyOperation = TypedDict("CopyOperation", {"op": Literal["copy"], "path": str, "from": str})
"""It has `op="copy"`, `path` and `from`."""


class TestOperation(TypedDict):
    """It has `op="test"`, `path` and `value`."""

    op: Literal["test"]
    path: str
    value: Any


JsonPatchOperation: TypeAlias = (
    AddOperation
    | RemoveOperation
    | ReplaceOperation
    | MoveOperation
    | CopyOperation
    | TestOperation
)
"""One of several `TypedDict`s. The value of `op` says which."""


class _StateDeltaEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StateDeltaEvent(_StateDeltaEventOptional):
    """Changes the shared state by a JSON Patch. It has `type="STATE_DELTA"` and `delta`. It may
    have `subagentRunId`.
    """

    type: Literal["STATE_DELTA"]
    delta: list[JsonPatchOperation]


class _DeveloperMessageOptional(TypedDict, total=False):
    name: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class DeveloperMessage(_DeveloperMessageOptional):
    """It has `id`, `role="developer"` and `content`. It may have `name`, `encryptedValue`,
    `metadata` and `subagentRunId`.
    """

    id: str
    role: Literal["developer"]
    content: str


class _SystemMessageOptional(TypedDict, total=False):
    name: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class SystemMessage(_SystemMessageOptional):
    """It has `id`, `role="system"` and `content`. It may have `name`, `encryptedValue`, `metadata`
    and `subagentRunId`.
    """

    id: str
    role: Literal["system"]
    content: str


class FunctionCall(TypedDict):
    """The name of a called tool, and its arguments as JSON text. It has `name` and `arguments`."""

    name: str
    arguments: str


class _ToolCallOptional(TypedDict, total=False):
    metadata: dict[str, Any]
    encryptedValue: str


class ToolCall(_ToolCallOptional):
    """A call of a tool, in an assistant message. It has `id`, `type="function"` and `function`. It
    may have `metadata` and `encryptedValue`.
    """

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
    """It has `id` and `role="assistant"`. It may have `content`, `name`, `toolCalls`,
    `encryptedValue`, `metadata` and `subagentRunId`.
    """

    id: str
    role: Literal["assistant"]


class _TextPartOptional(TypedDict, total=False):
    id: str
    metadata: Any


class TextPart(_TextPartOptional):
    """It has `type="text"` and `text`. It may have `id` and `metadata`."""

    type: Literal["text"]
    text: str


class DataSource(TypedDict):
    """It has `type="data"`, `value` and `mimeType`."""

    type: Literal["data"]
    value: str
    mimeType: str


class _UrlSourceOptional(TypedDict, total=False):
    mimeType: str


class UrlSource(_UrlSourceOptional):
    """It has `type="url"` and `value`. It may have `mimeType`."""

    type: Literal["url"]
    value: str


class _FileSourceOptional(TypedDict, total=False):
    provider: str
    mimeType: str


class FileSource(_FileSourceOptional):
    """It has `type="file"` and `value`. It may have `provider` and `mimeType`."""

    type: Literal["file"]
    value: str


PartSource: TypeAlias = (
    DataSource
    | UrlSource
    | FileSource
)
"""One of several `TypedDict`s. The value of `type` says which."""


class _ImagePartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class ImagePart(_ImagePartOptional):
    """It has `type="image"` and `source`. It may have `metadata` and `id`."""

    type: Literal["image"]
    source: PartSource


class _AudioPartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class AudioPart(_AudioPartOptional):
    """It has `type="audio"` and `source`. It may have `metadata` and `id`."""

    type: Literal["audio"]
    source: PartSource


class _VideoPartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class VideoPart(_VideoPartOptional):
    """It has `type="video"` and `source`. It may have `metadata` and `id`."""

    type: Literal["video"]
    source: PartSource


class _DocumentPartOptional(TypedDict, total=False):
    metadata: Any
    id: str


class DocumentPart(_DocumentPartOptional):
    """It has `type="document"` and `source`. It may have `metadata` and `id`."""

    type: Literal["document"]
    source: PartSource


ContentPart: TypeAlias = (
    TextPart
    | ImagePart
    | AudioPart
    | VideoPart
    | DocumentPart
)
"""One of several `TypedDict`s. The value of `type` says which."""


class _UserMessageOptional(TypedDict, total=False):
    name: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class UserMessage(_UserMessageOptional):
    """It has `id`, `role="user"` and `content`. It may have `name`, `encryptedValue`, `metadata`
    and `subagentRunId`.
    """

    id: str
    role: Literal["user"]
    content: str | list[ContentPart]


class _ToolMessageOptional(TypedDict, total=False):
    error: str
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class ToolMessage(_ToolMessageOptional):
    """It has `id`, `role="tool"`, `content` and `toolCallId`. It may have `error`,
    `encryptedValue`, `metadata` and `subagentRunId`.
    """

    id: str
    role: Literal["tool"]
    content: str | list[ContentPart]
    toolCallId: str


class _ActivityMessageOptional(TypedDict, total=False):
    metadata: dict[str, Any]
    subagentRunId: str


class ActivityMessage(_ActivityMessageOptional):
    """It has `id`, `role="activity"`, `activityType` and `content`. It may have `metadata` and
    `subagentRunId`.
    """

    id: str
    role: Literal["activity"]
    activityType: str
    content: dict[str, Any]


class _ReasoningMessageOptional(TypedDict, total=False):
    encryptedValue: str
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessage(_ReasoningMessageOptional):
    """It has `id`, `role="reasoning"` and `content`. It may have `encryptedValue`, `metadata` and
    `subagentRunId`.
    """

    id: str
    role: Literal["reasoning"]
    content: str


Message: TypeAlias = (
    DeveloperMessage
    | SystemMessage
    | AssistantMessage
    | UserMessage
    | ToolMessage
    | ActivityMessage
    | ReasoningMessage
)
"""One of several `TypedDict`s. The value of `role` says which."""


class _MessagesSnapshotEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]


class MessagesSnapshotEvent(_MessagesSnapshotEventOptional):
    """Gives the thread's messages as the agent has them. It has `type="MESSAGES_SNAPSHOT"` and
    `messages`.
    """

    type: Literal["MESSAGES_SNAPSHOT"]
    messages: list[Message]


class _RawEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    source: str
    subagentRunId: str


class RawEvent(_RawEventOptional):
    """Passes on an event of another system untranslated. It has `type="RAW"` and `event`. It may
    have `source` and `subagentRunId`.
    """

    type: Literal["RAW"]
    event: Any


class _CustomEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class CustomEvent(_CustomEventOptional):
    """Carries an application's own data under a name. It has `type="CUSTOM"`, `name` and `value`.
    It may have `subagentRunId`.
    """

    type: Literal["CUSTOM"]
    name: str
    value: Any


class _ToolOptional(TypedDict, total=False):
    parameters: Any
    metadata: dict[str, Any]


class Tool(_ToolOptional):
    """A tool that the application offers. `parameters` is a JSON Schema. It has `name` and
    `description`. It may have `parameters` and `metadata`.
    """

    name: str
    description: str


class Context(TypedDict):
    """A piece of information that the application gives the agent for a run. It has `description`
    and `value`.
    """

    description: str
    value: str


class _ResumeEntryOptional(TypedDict, total=False):
    payload: Any
    metadata: dict[str, Any]


class ResumeEntry(_ResumeEntryOptional):
    """The answer to one interrupt, or its cancellation. It has `interruptId` and `status`. It may
    have `payload` and `metadata`.
    """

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
    """The body of the request that starts a run. It has `threadId`, `runId` and `messages`. It may
    have `parentRunId`, `state`, `tools`, `context`, `forwardedProps`, `resume` and
    `protocolVersion`.
    """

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
    """Starts a run. It has `type="RUN_STARTED"`, `threadId` and `runId`. It may have `parentRunId`,
    `input` and `protocolVersion`.
    """

    type: Literal["RUN_STARTED"]
    threadId: str
    runId: str


class _RunFinishedSuccessOutcomeOptional(TypedDict, total=False):
    pendingToolCallIds: list[str]


class RunFinishedSuccessOutcome(_RunFinishedSuccessOutcomeOptional):
    """It has `type="success"`. It may have `pendingToolCallIds`."""

    type: Literal["success"]


class _InterruptOptional(TypedDict, total=False):
    message: str
    toolCallId: str
    responseSchema: dict[str, Any]
    expiresAt: str
    metadata: dict[str, Any]
    subagentRunId: str


class Interrupt(_InterruptOptional):
    """A question with which a run ended, and which the next run's `resume` settles. It has `id` and
    `reason`. It may have `message`, `toolCallId`, `responseSchema`, `expiresAt`, `metadata` and
    `subagentRunId`.
    """

    id: str
    reason: str


class RunFinishedInterruptOutcome(TypedDict):
    """It has `type="interrupt"` and `interrupts`."""

    type: Literal["interrupt"]
    interrupts: list[Interrupt]


class RunFinishedCancelledOutcome(TypedDict):
    """It has `type="cancelled"`."""

    type: Literal["cancelled"]


RunFinishedOutcome: TypeAlias = (
    RunFinishedSuccessOutcome
    | RunFinishedInterruptOutcome
    | RunFinishedCancelledOutcome
)
"""One of several `TypedDict`s. The value of `type` says which."""


class TokenUsage(TypedDict, total=False):
    """The tokens that a run spent on one model. It may have `provider`, `model`, `inputTokens`,
    `outputTokens`, `totalTokens`, `reasoningTokens`, `cachedInputTokens` and
    `cacheWriteInputTokens`.
    """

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
    """Ends a run that did not fail. Without an `outcome`, it succeeded. It has
    `type="RUN_FINISHED"`, `threadId` and `runId`. It may have `result`, `outcome` and `usage`.
    """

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
    """Ends a run that failed. It has `type="RUN_ERROR"` and `message`. It may have `code` and
    `usage`.
    """

    type: Literal["RUN_ERROR"]
    message: str


class _StepStartedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StepStartedEvent(_StepStartedEventOptional):
    """Starts a named phase of an agent's work. It has `type="STEP_STARTED"` and `stepName`. It may
    have `subagentRunId`.
    """

    type: Literal["STEP_STARTED"]
    stepName: str


class _StepFinishedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class StepFinishedEvent(_StepFinishedEventOptional):
    """Finishes the step of that name. It has `type="STEP_FINISHED"` and `stepName`. It may have
    `subagentRunId`.
    """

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
    """Announces a subagent, whose events carry its `subagentRunId`. It has
    `type="SUBAGENT_STARTED"`, `subagentRunId` and `name`. It may have `description`,
    `parentSubagentRunId`, `parentToolCallId` and `parentMessageId`.
    """

    type: Literal["SUBAGENT_STARTED"]
    subagentRunId: str
    name: str


class SubagentFinishedSuccessOutcome(TypedDict):
    """It has `type="success"`."""

    type: Literal["success"]


class _SubagentFinishedSuspendedOutcomeOptional(TypedDict, total=False):
    interruptIds: list[str]


class SubagentFinishedSuspendedOutcome(_SubagentFinishedSuspendedOutcomeOptional):
    """It has `type="suspended"`. It may have `interruptIds`."""

    type: Literal["suspended"]


SubagentFinishedOutcome: TypeAlias = (
    SubagentFinishedSuccessOutcome
    | SubagentFinishedSuspendedOutcome
)
"""One of several `TypedDict`s. The value of `type` says which."""


class _SubagentFinishedEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    result: Any
    outcome: SubagentFinishedOutcome


class SubagentFinishedEvent(_SubagentFinishedEventOptional):
    """Ends a subagent that succeeded or was suspended. It has `type="SUBAGENT_FINISHED"` and
    `subagentRunId`. It may have `result` and `outcome`.
    """

    type: Literal["SUBAGENT_FINISHED"]
    subagentRunId: str


class _SubagentErrorEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    code: str


class SubagentErrorEvent(_SubagentErrorEventOptional):
    """Ends a subagent that failed. The run goes on. It has `type="SUBAGENT_ERROR"`, `subagentRunId`
    and `message`. It may have `code`.
    """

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
    """Opens or continues a text message, which then ends implicitly. It has
    `type="TEXT_MESSAGE_CHUNK"`. It may have `messageId`, `role`, `delta`, `name` and
    `subagentRunId`.
    """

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
    """Opens or continues a tool call, which then ends implicitly. It has `type="TOOL_CALL_CHUNK"`.
    It may have `toolCallId`, `toolCallName`, `parentMessageId`, `delta` and `subagentRunId`.
    """

    type: Literal["TOOL_CALL_CHUNK"]


class _ToolCallResultEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str
    role: Literal["tool"]


class ToolCallResultEvent(_ToolCallResultEventOptional):
    """Gives the result of a tool call, as the tool message `messageId`. It has
    `type="TOOL_CALL_RESULT"`, `messageId`, `toolCallId` and `content`. It may have `subagentRunId`
    and `role="tool"`.
    """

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
    """Creates an activity, or replaces it unless `replace` is false. It has
    `type="ACTIVITY_SNAPSHOT"`, `messageId`, `activityType` and `content`. It may have
    `subagentRunId` and `replace`.
    """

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
    """Changes an activity's content by a JSON Patch. It has `type="ACTIVITY_DELTA"`, `messageId`,
    `activityType` and `patch`. It may have `subagentRunId`.
    """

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
    """Opens a span of reasoning, which may hold several messages. It has `type="REASONING_START"`
    and `messageId`. It may have `subagentRunId`.
    """

    type: Literal["REASONING_START"]
    messageId: str


class _ReasoningMessageStartEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessageStartEvent(_ReasoningMessageStartEventOptional):
    """Opens a reasoning message. It has `type="REASONING_MESSAGE_START"`, `messageId` and
    `role="reasoning"`. It may have `subagentRunId`.
    """

    type: Literal["REASONING_MESSAGE_START"]
    messageId: str
    role: Literal["reasoning"]


class _ReasoningMessageContentEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessageContentEvent(_ReasoningMessageContentEventOptional):
    """Appends `delta` to an open reasoning message. It has `type="REASONING_MESSAGE_CONTENT"`,
    `messageId` and `delta`. It may have `subagentRunId`.
    """

    type: Literal["REASONING_MESSAGE_CONTENT"]
    messageId: str
    delta: str


class _ReasoningMessageEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningMessageEndEvent(_ReasoningMessageEndEventOptional):
    """Closes a reasoning message. It has `type="REASONING_MESSAGE_END"` and `messageId`. It may
    have `subagentRunId`.
    """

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
    """Opens or continues a reasoning message, which ends implicitly. It has
    `type="REASONING_MESSAGE_CHUNK"`. It may have `subagentRunId`, `messageId` and `delta`.
    """

    type: Literal["REASONING_MESSAGE_CHUNK"]


class _ReasoningEndEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningEndEvent(_ReasoningEndEventOptional):
    """Closes a span of reasoning. It has `type="REASONING_END"` and `messageId`. It may have
    `subagentRunId`.
    """

    type: Literal["REASONING_END"]
    messageId: str


class _ReasoningEncryptedValueEventOptional(TypedDict, total=False):
    timestamp: int
    rawEvent: Any
    metadata: dict[str, Any]
    subagentRunId: str


class ReasoningEncryptedValueEvent(_ReasoningEncryptedValueEventOptional):
    """Attaches a provider's opaque value to a message or a call. It has
    `type="REASONING_ENCRYPTED_VALUE"`, `subtype`, `entityId` and `encryptedValue`. It may have
    `subagentRunId`.
    """

    type: Literal["REASONING_ENCRYPTED_VALUE"]
    subtype: Literal["tool-call", "message"]
    entityId: str
    encryptedValue: str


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
"""One of several `TypedDict`s. The value of `type` says which."""
