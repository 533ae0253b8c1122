"""What is wrong within the history that a `MESSAGES_SNAPSHOT` gives."""

from collections.abc import Iterator
from typing import Any

from agui_codec._base.display import quote


def snapshot_findings(messages: list[Any]) -> Iterator[tuple[str, str, str]]:
    """The kind, the path and the note of each."""
    calls = {call["id"] for message in messages for call in message.get("toolCalls", ())}
    roles: dict[str, str] = {}
    for index, message in enumerate(messages):
        path, message_id, role = f"/messages/{index}", message["id"], message["role"]
        if {role, roles.get(message_id)} == {"reasoning", "assistant"}:
            yield "shared-id", f"{path}/id", f"reasoning and an answer share {quote(message_id)}"
        elif message_id in roles:
            yield "reused-id", f"{path}/id", f"an earlier message has the id {quote(message_id)}"
        if role == "tool" and message["toolCallId"] not in calls:
            note = f"no call has the id {quote(message['toolCallId'])}"
            yield "result-without-call", f"{path}/toolCallId", note
        roles[message_id] = role
