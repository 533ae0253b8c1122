"""Decides which message an agent's text, reasoning and tool calls go into.

Text that comes with a provider's id stays open beside other messages, so that several speakers can
interleave. Its message ends when the caller ends it, or when one of its own calls gets a result,
since whatever the model says after a result belongs behind that result. The id is then free, and
the next message to come with it is sent with a number.

Reasoning, and text without an id, are closed as soon as the agent turns to something else.
Reasoning that has an id is opened again by that id, until a tool's result or the caller ends it. So
this module has two words: to *close* a message is to send its end event, and to *end* it is to make
sure that nothing more goes into it.

Model APIs often give a message's id and metadata before any content. The caller passes those with
an empty delta, which *announces* the message. Nothing is sent for it until its first text or call.

Every method checks its arguments before it changes anything, and returns events for the caller to
fold and send.
"""

from collections import defaultdict
from typing import Any

from agui_codec._base.hints import JsonObject
from agui_codec._base.objects import new_id, without
from agui_codec.server.building import DeltaWriter, Keywords, checked_event, require_text
from agui_codec.server.client_view import ClientView


class Draft:
    """A message that has not ended. It has no wire id while it has only been announced."""

    def __init__(self, role: str) -> None:
        self.role = role
        self.provider_id: str | None = None
        self.wire_id: str | None = None
        self.name: str | None = None
        # The optional fields that wait for the message's start event.
        self.fields: dict[str, Any] = {}
        # This is set while the message is open on the wire.
        self.deltas: DeltaWriter | None = None


class MessageWriter:
    """Writes the text and reasoning messages of one agent.

    Args:
        client: The thread as the client holds it.
        tag: The agent's `subagentRunId` as a field for its events, or nothing for the main agent.
    """

    def __init__(self, client: ClientView, tag: JsonObject) -> None:
        self._client, self._tag = client, tag
        # The open message that a delta without an id continues.
        self.current: Draft | None = None
        # The assistant message that a call without a message id joins.
        self._parent: Draft | None = None
        # For each role, the announced message, which the next delta or call goes into.
        self._announced: dict[str, Draft] = {}
        # The messages that have a provider's id and have not ended, by role and then by that id.
        self._drafts: defaultdict[str, dict[str, Draft]] = defaultdict(dict)
        # For each provider's id, the wire id of the newest message that had it.
        self._wire_ids: dict[str, str] = {}

    def write(
        self, role: str, delta: str, provider_id: str | None, name: str | None, given: Keywords
    ) -> list[JsonObject]:
        """Adds a delta to a message other than the current one. An empty delta announces it."""
        draft = self._find(role, provider_id, name)
        if draft.deltas is not None:
            written = draft.deltas.write(delta, given)
            return [*(self._open(draft) if delta else self._announce(draft)), *written]
        events = self._identify(draft, provider_id, _start_fields(role, name, given))
        if not delta:
            return events + self._announce(draft)
        events += self._open(draft)
        return events + (draft.deltas.write(delta, {}) if draft.deltas else [])

    def parent_for_call(self, provider_id: str | None) -> tuple[Draft, list[JsonObject]]:
        """Returns the message that a new call joins, and the events to send before the call."""
        draft = self._find("assistant", provider_id, None)
        if provider_id is None and "assistant" not in self._announced:
            draft = self._parent or draft
        # The reference client reads an empty parent id as no parent, so the call gets a new one.
        if "" in (provider_id, draft.provider_id):
            draft, provider_id = Draft("assistant"), None
        elif self._is_of_earlier_turn(draft):
            draft = Draft("assistant")
        events = self._identify(draft, provider_id, {})
        # A call's start cannot carry its message's name or metadata, so the message is started too.
        if draft.fields.keys() & {"name", "metadata"}:
            events += self._open(draft)
        events += self.leave_current()
        self._give_id(draft)
        self._announced.pop("assistant", None)
        self._parent = draft
        return draft, events

    def target_of_value(self, provider_id: str | None) -> tuple[str, list[JsonObject]]:
        """Returns the wire id that an encrypted value is for, and the events to send before it.

        Reasoning ends with its value. A message that has not been sent is sent without text.
        """
        draft = self.current
        if not (draft and draft.role == "reasoning" and provider_id in (None, draft.provider_id)):
            draft = self.unsent(provider_id)
        if draft is None:
            if provider_id is not None and self._client.reducer.message(self.wire_id(provider_id)):
                return self.wire_id(provider_id), []
            draft = self._find("reasoning", provider_id, None)
        events = self._identify(draft, provider_id, {}) + self._open(draft)
        if draft.role == "reasoning":
            events += self.end(draft, {})
        return self._give_id(draft), events

    def unsent(self, provider_id: str | None) -> Draft | None:
        """Returns the message with this id that has been announced but not sent, if any."""
        for drafts in self._drafts.values():
            draft = None if provider_id is None else drafts.get(provider_id)
            if draft is not None and draft.wire_id is None:
                return draft
        return None

    def wire_id(self, provider_id: str) -> str:
        """Returns the id under which the newest message with a provider's id was sent."""
        return self._wire_ids.get(provider_id, provider_id)

    def claim_id(self, provider_id: str | None) -> str:
        """Returns the wire id for a new message."""
        if provider_id is None:
            return new_id()
        self._wire_ids[provider_id] = wire_id = self._client.claim_id(provider_id)
        return wire_id

    def leave_current(self) -> list[JsonObject]:
        """Leaves the current message, and closes it unless it is text with an id.

        The next delta or call that has no message id then begins a message of its own.
        """
        draft, self.current, self._parent = self.current, None, None
        if draft is None or (draft.provider_id is not None and draft.role != "reasoning"):
            return []
        return self._close(draft, {})

    def end_response(self) -> list[JsonObject]:
        """Ends the model's response at a tool's result: its reasoning, and text without an id."""
        self._announced.clear()
        self._drafts.pop("reasoning", None)
        return self.leave_current()

    def end(self, draft: Draft, given: Keywords) -> list[JsonObject]:
        """Closes a message if it is open, and forgets it, so that its id means a new message."""
        events = self._close(draft, given)
        drafts = self._drafts[draft.role]
        if draft.provider_id is not None and drafts.get(draft.provider_id) is draft:
            del drafts[draft.provider_id]
        if self._announced.get(draft.role) is draft:
            del self._announced[draft.role]
        if self.current is draft:
            self.current = None
        if self._parent is draft:
            self._parent = None
        return events

    def end_by_id(self, provider_id: str, given: Keywords) -> list[JsonObject]:
        """Ends the text and the reasoning that came with this id."""
        require_text(provider_id, "the message's id")
        found = [each[provider_id] for each in self._drafts.values() if provider_id in each]
        return [event for draft in found for event in self.end(draft, given)]

    def end_all(self, given: Keywords) -> list[JsonObject]:
        """Ends every message.

        If a message is current, those that are only announced are kept. The caller has then named
        the next message before ending this one.
        """
        waiting = self._announced.values() if self.current else ()
        spared = [draft for draft in waiting if draft.wire_id is None]
        ending = [draft for draft in self._all() if draft not in spared]
        events = [event for draft in ending for event in self.end(draft, given)]
        self._announced, self._parent = {draft.role: draft for draft in spared}, None
        return events

    def catch_up(self) -> None:
        """Folds all the deltas that have been written."""
        for draft in self._all():
            if draft.deltas is not None:
                draft.deltas.catch_up()

    def _all(self) -> list[Draft]:
        drafts = [draft for each in self._drafts.values() for draft in each.values()]
        return [*drafts, self.current] if self.current else drafts

    def _find(self, role: str, provider_id: str | None, name: str | None) -> Draft:
        """Returns the message that a delta or a call means, or a new one. Nothing changes yet."""
        draft = self._announced.get(role)
        if provider_id is not None:
            require_text(provider_id, "the message's id")
            lacks_id = draft is not None and draft.provider_id is None
            draft = self._drafts[role].get(provider_id, draft if lacks_id else None)
        if draft is None or (draft.wire_id is not None and name not in (None, draft.name)):
            return Draft(role)
        return Draft(role) if draft.deltas is None and self._is_of_earlier_turn(draft) else draft

    def _is_of_earlier_turn(self, draft: Draft) -> bool:
        """Tells whether the run has streamed a user message since this message began.

        A client adds nothing to an earlier turn, so such a message cannot be started again.
        """
        history = self._client.reducer.history
        entry = None if draft.wire_id is None else history.find(draft.wire_id)
        return entry is not None and not history.is_in_turn(entry)

    def _identify(
        self, draft: Draft, provider_id: str | None, fields: dict[str, Any]
    ) -> list[JsonObject]:
        """Gives a message its provider's id and its fields.

        If another speaker's message has that id, this returns the events that end it.
        """
        if "metadata" in fields:
            fields["metadata"] = draft.fields.get("metadata", {}) | fields["metadata"]
        draft.fields |= fields
        draft.name = fields.get("name", draft.name)
        if provider_id is None or draft.provider_id is not None:
            return []
        other = self._drafts[draft.role].get(provider_id)
        events = self.end(other, {}) if other else []
        draft.provider_id, self._drafts[draft.role][provider_id] = provider_id, draft
        return events

    def _announce(self, draft: Draft) -> list[JsonObject]:
        """Makes a message the target of the next delta of its role that has no id."""
        self._announced[draft.role] = draft
        return self.leave_current() if self.current and self.current.role == draft.role else []

    def _give_id(self, draft: Draft) -> str:
        if draft.wire_id is None:
            draft.wire_id = self.claim_id(draft.provider_id)
        return draft.wire_id

    def _open(self, draft: Draft) -> list[JsonObject]:
        """Makes a message the current one, and starts it on the wire unless it is open."""
        if draft is self.current:
            return []
        events = self.leave_current()
        self._announced.pop(draft.role, None)
        self.current, self._parent = draft, draft if draft.role == "assistant" else None
        if draft.deltas is None:
            ids: JsonObject = {"messageId": self._give_id(draft), **self._tag}
            if draft.role == "reasoning":
                events.append({"type": "REASONING_START", **ids})
            started = {"type": _start_type(draft.role), **ids, "role": draft.role, **draft.fields}
            draft.deltas, draft.fields = DeltaWriter(started, self._client.fold), {}
            events.append(started)
        return events

    def _close(self, draft: Draft, given: Keywords) -> list[JsonObject]:
        if draft.deltas is None:
            return []
        events, draft.deltas = draft.deltas.close(given), None
        if draft.role == "reasoning":
            events.append({"type": "REASONING_END", "messageId": draft.wire_id, **self._tag})
        return events


def _start_type(role: str) -> str:
    return "REASONING_MESSAGE_START" if role == "reasoning" else "TEXT_MESSAGE_START"


def _start_fields(role: str, name: str | None, given: Keywords) -> dict[str, Any]:
    """Checks the optional fields of a message's start, and returns them as the event has them."""
    if name is not None:
        given = {"name": name, **given}
    if not given:
        return {}
    started = checked_event(_start_type(role), given, messageId="", role=role)
    return without(started, "type", "messageId", "role")
