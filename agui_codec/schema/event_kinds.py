"""A small integer for each event type, for the compiled stages to dispatch on.

The kind of an event of a streamed item is the item's number plus the event's phase.
"""

from agui_codec.schema.items import ITEMS

# An item's number is its place in ITEMS, times PHASES.
START, DELTA, END, CHUNK, PHASES = range(5)
TEXT, TOOL_CALL, REASONING, SPAN, FIRST_UNSTREAMED = range(0, 20, 4)

KINDS = {
    event_type: place * PHASES + phase
    for place, item in enumerate(ITEMS)
    for phase, event_type in enumerate((item.start, item.delta, item.end, item.chunk))
    if event_type
}


def phase_of(kind: int) -> int:
    """-1 for an event that belongs to no streamed item."""
    return kind % PHASES if kind < FIRST_UNSTREAMED else -1


def _numbered(event_type: str) -> int:
    KINDS[event_type] = kind = max(FIRST_UNSTREAMED, max(KINDS.values()) + 1)
    return kind


RUN_STARTED = _numbered("RUN_STARTED")
RUN_FINISHED = _numbered("RUN_FINISHED")
RUN_ERROR = _numbered("RUN_ERROR")
STEP_STARTED = _numbered("STEP_STARTED")
STEP_FINISHED = _numbered("STEP_FINISHED")
SUBAGENT_STARTED = _numbered("SUBAGENT_STARTED")
SUBAGENT_FINISHED = _numbered("SUBAGENT_FINISHED")
SUBAGENT_ERROR = _numbered("SUBAGENT_ERROR")
STATE_SNAPSHOT = _numbered("STATE_SNAPSHOT")
STATE_DELTA = _numbered("STATE_DELTA")
MESSAGES_SNAPSHOT = _numbered("MESSAGES_SNAPSHOT")
TOOL_CALL_RESULT = _numbered("TOOL_CALL_RESULT")
ACTIVITY_SNAPSHOT = _numbered("ACTIVITY_SNAPSHOT")
ACTIVITY_DELTA = _numbered("ACTIVITY_DELTA")
REASONING_ENCRYPTED_VALUE = _numbered("REASONING_ENCRYPTED_VALUE")
RAW = _numbered("RAW")
CUSTOM = _numbered("CUSTOM")
