"""The messages of a conversation, and which result answers which tool call."""

from collections.abc import Iterable
from typing import Any

from agui_codec._base.objects import JsonObject
from agui_codec.conversation import entries as ordering
from agui_codec.conversation.entries import Entries, Entry

# The next snapshot may bring back what the last one dropped.
_REMEMBERED_DROPPED_CALLS = 256


class Call:
    """One tool call. A provider may give several the same id."""

    members: JsonObject
    holder: Entry
    is_answered: bool
    # The result that the application gave it, rather than the agent.
    own_result: JsonObject | None
    # How far its arguments have been read, for whoever needs to know.
    scan: Any


class History:
    def __init__(self, messages: Iterable[JsonObject] = ()) -> None:
        self.entries = Entries()
        self._index([self.entries.append(message) for message in messages])

    def memory(self) -> tuple[Any, ...]:
        """What the messages do not show: the application's own results, and renamed ones."""
        calls = self.all_calls()
        own = [(call.members, call.own_result) for call in calls if call.own_result is not None]
        result_ids = {}
        for ids, entry in self._results.items():
            result_ids[ids] = entry.message["id"]
        return own, result_ids

    def recall(self, memory: tuple[Any, ...]) -> None:
        own, result_ids = memory
        own_results = {id(members): result for members, result in own}
        for call in self.all_calls():
            call.own_result = own_results.get(id(call.members))
        for (sent_id, call_id), own_id in result_ids.items():
            if (own_id, call_id) in self._results:
                self._results[sent_id, call_id] = self._results[own_id, call_id]

    def forget_dropped(self, by_call_id: dict[str, Any]) -> None:
        """So that a thread that is trimmed for ever does not grow."""
        dropped = [call_id for call_id in by_call_id if call_id not in self._calls]
        for call_id in dropped[:-_REMEMBERED_DROPPED_CALLS]:
            del by_call_id[call_id]

    def message(self, message_id: str) -> JsonObject | None:
        entry = self.entries.find(message_id)
        return None if entry is None else entry.message

    def calls_with(self, call_id: str) -> list[Call]:
        """The oldest comes first."""
        return self._calls.get(call_id, [])

    def newest_call(self, call_id: str) -> Call | None:
        calls = self._calls.get(call_id)
        return calls[-1] if calls else None

    def waiting_call(self, call_id: str) -> Call | None:
        """The call that a result with this id would answer."""
        calls = self._waiting.get(call_id)
        return calls[-1] if calls else None

    def all_calls(self) -> list[Call]:
        return [call for calls in self._calls.values() for call in calls]

    def call_within(self, message_id: str, call_id: str) -> Call | None:
        return self._held.get((message_id, call_id))

    def result(self, message_id: str, call_id: str) -> Entry | None:
        return self._results.get((message_id, call_id))

    def call_answered_by(self, result: Entry) -> Call | None:
        return self._answers.get(result)

    def is_before_last_user_message(self, entry: Entry) -> bool:
        return entry.turn < self._last_user_turn

    def append(self, message: JsonObject) -> Entry:
        entry = self.entries.append(message)
        self._index_one(entry)
        return entry

    def take_early_result(self, call_id: str) -> None:
        """For a call that is whole now. A result of an earlier turn was for some other call."""
        entry = self._early_results.get(call_id)
        if entry is not None and not self.is_before_last_user_message(entry):
            self._pair_early_result(call_id)

    def add_call(self, holder: Entry, members: JsonObject) -> None:
        holder.message.setdefault("toolCalls", []).append(members)
        self._index_call(holder, members)

    def add_result(self, message: JsonObject, sent_id: str) -> None:
        """Models want a result right behind its call, however late it came."""
        call_id = message["toolCallId"]
        call = self.waiting_call(call_id) or self.newest_call(call_id)
        if call is None:
            entry = self.entries.append(message)
        else:
            entry = self.entries.insert_behind(call.holder, message)
        self._index_result(entry)
        self._results[sent_id, call_id] = entry

    def remove_waiting_call(self, call: Call) -> None:
        """The newest with its id. A message that held nothing else goes with it."""
        call_id, message = call.members["id"], call.holder.message
        self._calls[call_id].pop()
        self._stop_waiting(call_id)
        self._held.pop((message["id"], call_id), None)
        message["toolCalls"] = [each for each in message["toolCalls"] if each is not call.members]
        if not message["toolCalls"]:
            del message["toolCalls"]
            if "content" not in message:
                self.entries.remove([call.holder])

    def overwrite(self, entry: Entry, message: JsonObject) -> None:
        """In place, with a message that is neither a call's holder nor a result."""
        old = entry.message
        for members in old.get("toolCalls", ()):
            self._calls.pop(members["id"], None)
            self._waiting.pop(members["id"], None)
        self._results.pop((old["id"], old.get("toolCallId", "")), None)
        if self._early_results.get(old.get("toolCallId", "")) is entry:
            del self._early_results[old["toolCallId"]]
        old.clear()
        old.update(message)
        self.entries.replace(entry, old)

    def take_snapshot(self, snapshot: list[JsonObject]) -> None:
        """Known ids keep their places, new ones follow, and the rest are dropped."""
        replaceable = self._replaceable_by(snapshot)
        placed = []
        for message in snapshot:
            known = replaceable.get(message["id"])
            if known:
                placed.append(known.pop())
                self.entries.replace(placed[-1], message)
            else:
                placed.append(self.entries.append(message))
        self.entries.remove([entry for left in replaceable.values() for entry in left])
        # The snapshot's own order tells best which call each result answers.
        self._index(placed)
        self.place_results()

    def place_results(self) -> None:
        """Moves each result that another message separates from its call behind that call."""
        misplaced, block = [], None
        for entry in ordering.in_order(self.entries.tracked) if self._answers else ():
            call = self._answers.get(entry)
            if entry.message["role"] != "tool":
                block = entry
            elif call is not None and call.holder is not block:
                misplaced.append(entry)
        for entry in misplaced:
            self.entries.unlink(entry)
        for entry in misplaced:
            call = self._answers[entry]
            self.entries.link_behind(call.holder, entry)

    def _replaceable_by(self, snapshot: list[JsonObject]) -> dict[str, list[Entry]]:
        """By id, the last first. What the producer does not track is never even looked at."""
        found = dict(self.entries.tracked)
        roles = {message["role"] for message in snapshot}
        if "activity" in roles:
            found.update(self.entries.activities)
        if "reasoning" in roles:
            found.update(self.entries.reasoning)
        for message_id in {message["id"] for message in snapshot}:
            for entry in self.entries.with_id(message_id):
                found[entry] = None
        by_id: dict[str, list[Entry]] = {}
        for entry in reversed(ordering.in_order(found)):
            by_id.setdefault(entry.message["id"], []).append(entry)
        return by_id

    def _index(self, entries: list[Entry]) -> None:
        self._calls: dict[str, list[Call]] = {}
        self._waiting: dict[str, list[Call]] = {}
        self._held: dict[tuple[str, str], Call] = {}
        self._results: dict[tuple[str, str], Entry] = {}
        self._answers: dict[Entry, Call] = {}
        # By the id of a call that had not been seen when they came.
        self._early_results: dict[str, Entry] = {}
        self._last_user_turn = 0
        for entry in entries:
            self._index_one(entry)
        for call_id in list(self._early_results):
            self._pair_early_result(call_id)

    def _pair_early_result(self, call_id: str) -> None:
        """That a result came before its call is only certain where the id is unique."""
        if len(self.calls_with(call_id)) == 1:
            self._index_result(self._early_results.pop(call_id))

    def _index_one(self, entry: Entry) -> None:
        role = entry.message["role"]
        if role == "tool":
            self._index_result(entry)
        elif role == "user":
            self._last_user_turn = max(self._last_user_turn, entry.turn)
        for members in entry.message.get("toolCalls", ()):
            self._index_call(entry, members)

    def _index_call(self, holder: Entry, members: JsonObject) -> None:
        call = Call()
        call.members, call.holder, call.is_answered, call.scan = members, holder, False, None
        call.own_result = None
        self._calls.setdefault(members["id"], []).append(call)
        self._waiting.setdefault(members["id"], []).append(call)
        self._held.setdefault((holder.message["id"], members["id"]), call)

    def _index_result(self, entry: Entry) -> None:
        call_id = entry.message["toolCallId"]
        self._results.setdefault((entry.message["id"], call_id), entry)
        call = self.waiting_call(call_id)
        if call is not None:
            call.is_answered = True
            self._answers[entry] = call
            self._stop_waiting(call_id)
        elif not self.calls_with(call_id):
            self._early_results.setdefault(call_id, entry)

    def _stop_waiting(self, call_id: str) -> None:
        self._waiting[call_id].pop()
        if not self._waiting[call_id]:
            del self._waiting[call_id]


def with_results_behind_calls(messages: Iterable[Any]) -> list[Any]:
    history = History(messages)
    history.place_results()
    return history.entries.messages()
