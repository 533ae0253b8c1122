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
    # Its results, the latest last.
    results: dict[Entry, None]
    # How many user messages came before it.
    user_count: int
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

    def call_for_result(self, call_id: str) -> Call | None:
        """The call that a result with this id belongs to, be it the first result or a later one."""
        return self.waiting_call(call_id) or self.newest_call(call_id)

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
        if call_id in self._early_results:
            self._pair_early_results(call_id, True)

    def add_call(self, holder: Entry, members: JsonObject) -> None:
        holder.message.setdefault("toolCalls", []).append(members)
        self._index_call(holder, members)

    def add_result(self, message: JsonObject, sent_id: str) -> None:
        """Models want a result right behind its call, however late it came."""
        call_id = message["toolCallId"]
        call = self.call_for_result(call_id)
        if call is None:
            entry = self.entries.append(message)
        else:
            entry = self.entries.insert_behind(call.holder, message)
            self._make_latest(call, entry)
        self._index_result(entry, call)
        self._results[sent_id, call_id] = entry

    def renew_result(self, entry: Entry) -> None:
        """Makes a result whose content has changed the latest of its call."""
        call = self._answers.get(entry)
        if call is not None and entry is not next(reversed(call.results)):
            if call.holder.last_result is entry:
                call.holder.last_result = None
            self.entries.unlink(entry)
            self.entries.link_behind(call.holder, entry)
            del call.results[entry]
            self._make_latest(call, entry)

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
        self._place_results()

    def _place_results(self) -> None:
        """Moves the results that another message separates from their call behind that call."""
        misplaced: dict[Call, None] = {}
        block = None
        for entry in ordering.in_order(self.entries.tracked) if self._answers else ():
            call = self._answers.get(entry)
            if entry.message["role"] != "tool":
                block = entry
            elif call is not None and (call.holder is not block or len(call.results) > 1):
                misplaced[call] = None
        self._gather_results(list(misplaced))

    def _make_latest(self, call: Call, entry: Entry) -> None:
        """Only their order tells a saved thread which result is the latest, so it must be right."""
        is_overtaken = bool(call.results) and ordering.precedes(entry, next(reversed(call.results)))
        call.results[entry] = None
        if is_overtaken:
            self._gather_results([call])

    def _gather_results(self, calls: list[Call]) -> None:
        for call in calls:
            call.holder.last_result = None
            for entry in call.results:
                self.entries.unlink(entry)
        for call in calls:
            for entry in call.results:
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
        self._early_results: dict[str, list[Entry]] = {}
        self._last_user_turn = self._user_count = 0
        for entry in entries:
            self._index_one(entry)
            for members in entry.message.get("toolCalls", ()) if self._early_results else ():
                self.take_early_result(members["id"])
        for call_id in list(self._early_results):
            self._pair_early_results(call_id, False)

    def _pair_early_results(self, call_id: str, this_turn_only: bool) -> None:
        """That a result came before its call is only certain where the id is unique so far."""
        if len(self.calls_with(call_id)) != 1 or call_id not in self._waiting:
            return
        early = self._early_results[call_id]
        first = len(early) if this_turn_only else 0
        while first and not self.is_before_last_user_message(early[first - 1]):
            first -= 1
        for entry in early[first:]:
            if entry.message["role"] == "tool":  # An activity may have taken its place.
                self._index_result(entry, self.newest_call(call_id))
        del early[first:]

    def _index_one(self, entry: Entry) -> None:
        role = entry.message["role"]
        if role == "tool":
            self._index_result(entry, self._call_before(entry.message["toolCallId"]))
        elif role == "user":
            self._last_user_turn = max(self._last_user_turn, entry.turn)
            self._user_count += 1
        for members in entry.message.get("toolCalls", ()):
            self._index_call(entry, members)

    def _index_call(self, holder: Entry, members: JsonObject) -> None:
        call = Call()
        call.members, call.holder, call.is_answered, call.scan = members, holder, False, None
        call.own_result, call.results, call.user_count = None, {}, self._user_count
        self._calls.setdefault(members["id"], []).append(call)
        self._waiting.setdefault(members["id"], []).append(call)
        self._held.setdefault((holder.message["id"], members["id"]), call)

    def _call_before(self, call_id: str) -> Call | None:
        """In a list of messages, a result never reaches past a later turn's call with its id."""
        waiting, newest = self.waiting_call(call_id), self.newest_call(call_id)
        if waiting is not None and newest is not None and waiting.user_count == newest.user_count:
            return waiting
        return newest

    def _index_result(self, entry: Entry, call: Call | None) -> None:
        call_id = entry.message["toolCallId"]
        self._results.setdefault((entry.message["id"], call_id), entry)
        if call is None:
            self._early_results.setdefault(call_id, []).append(entry)
            return
        if not call.is_answered:
            call.is_answered = True
            self._stop_waiting(call_id)
        call.results[entry] = None
        self._answers[entry] = call

    def _stop_waiting(self, call_id: str) -> None:
        self._waiting[call_id].pop()
        if not self._waiting[call_id]:
            del self._waiting[call_id]


def results_by_call(messages: Iterable[Any]) -> dict[int, list[JsonObject]]:
    """The results of each answered call, the latest last, by the `id()` of the call's dict."""
    history = History(messages)
    results = {}
    for call in history.all_calls():
        if call.results:
            results[id(call.members)] = [entry.message for entry in call.results]
    return results
