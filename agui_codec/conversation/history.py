"""The messages of a thread in order, and which result answers which tool call."""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any, TypeAlias, TypeVar

from agui_codec.events import Message, ToolCall, ToolMessage

# The next snapshot may bring back what the last one dropped.
_REMEMBERED_DROPPED_CALLS = 256

_Value = TypeVar("_Value")
# What a history knows beyond its messages: the calls that the application answered, with those
# results, and each result's id by the message id and call id that the agent sent it with.
HistoryState: TypeAlias = tuple[list[tuple[ToolCall, ToolMessage]], dict[tuple[str, str], str]]


class Entry:
    """One message, and its place in a `MessageList`."""

    message: Message
    previous: Entry
    next: Entry
    # These two sort entries into their order without a walk. An appended entry begins a block,
    # and the results that are inserted behind it share that block.
    block: int
    serial: int
    # Where the search for the place of this message's next tool result resumes.
    last_result: Entry | None


class MessageList:
    """A circular linked list of messages, indexed by id. Each change takes constant time."""

    def __init__(self) -> None:
        self._head = Entry()
        self._head.previous = self._head.next = self._head
        self._head.block = self._count = 0
        self._by_id: dict[str, list[Entry]] = {}
        # Ordered sets. Activity and reasoning stand apart, since a snapshot may leave them alone.
        self.ordinary: dict[Entry, None] = {}
        self.activities: dict[Entry, None] = {}
        self.reasoning: dict[Entry, None] = {}

    def messages(self) -> list[Message]:
        """Returns the messages in order."""
        messages = []
        entry = self._head.next
        while entry is not self._head:
            messages.append(entry.message)
            entry = entry.next
        return messages

    def find(self, message_id: str) -> Entry | None:
        """Returns the first entry with this id."""
        entries = self._by_id.get(message_id)
        return entries[0] if entries else None

    def with_id(self, message_id: str) -> list[Entry]:
        """Returns every entry with this id."""
        return self._by_id.get(message_id, [])

    def unused_id(self, wanted_id: str) -> str:
        """Returns `wanted_id`, with a number added if a message has that id."""
        unused = wanted_id
        while unused in self._by_id:
            self._count += 1
            unused = f"{wanted_id}-{self._count}"
        return unused

    def append(self, message: Message) -> Entry:
        """Adds a message at the end."""
        entry = self.new_entry(message)
        self._link(entry, self._head.previous)
        entry.block = entry.serial
        return entry

    def new_entry(self, message: Message) -> Entry:
        """Makes an entry that is indexed, but has yet to be linked."""
        entry = Entry()
        entry.message, entry.last_result = message, None
        self._by_id.setdefault(message["id"], []).append(entry)
        self._group_of(message)[entry] = None
        return entry

    def link_behind(self, parent: Entry, result: Entry) -> None:
        """Links a result behind `parent`, past the tool and activity messages that follow it."""
        place = parent if parent.last_result is None else parent.last_result
        following = place.next
        while following is not self._head and following.message["role"] in ("tool", "activity"):
            place, following = following, following.next
        self._link(result, place)
        parent.last_result = result

    def unlink(self, entry: Entry) -> None:
        """Takes an entry out of the order, but not out of the indexes."""
        previous, following = entry.previous, entry.next
        previous.next, following.previous = following, previous
        # Removed entries that held each other would be freed by a deep recursion.
        entry.previous = entry.next = self._head
        entry.last_result = None

    def remove(self, entries: list[Entry]) -> None:
        """Removes entries for good."""
        removed = set(entries)
        for entry in entries:
            self.unlink(entry)
            self._leave_group(entry)
        for message_id in {entry.message["id"] for entry in entries}:
            for entry in self._by_id.pop(message_id, ()):
                if entry not in removed:
                    self._by_id.setdefault(message_id, []).append(entry)

    def replace(self, entry: Entry, message: Message) -> None:
        """Gives an entry another message with the same id."""
        self._leave_group(entry)
        entry.message, entry.last_result = message, None
        self._group_of(message)[entry] = None

    def rename(self, entry: Entry, message_id: str) -> None:
        """Gives an unused id to an entry that is the first with its present id."""
        others = self._by_id.pop(entry.message["id"])[1:]
        if others:
            self._by_id[entry.message["id"]] = others
        entry.message["id"] = message_id
        self._by_id[message_id] = [entry]

    def _link(self, entry: Entry, previous: Entry) -> None:
        following = previous.next
        entry.previous, entry.next = previous, following
        previous.next = following.previous = entry
        self._count += 1
        entry.block, entry.serial = previous.block, self._count

    def _group_of(self, message: Message) -> dict[Entry, None]:
        role = message["role"]
        if role == "activity":
            return self.activities
        return self.reasoning if role == "reasoning" else self.ordinary

    def _leave_group(self, entry: Entry) -> None:
        # The role does not tell the group, since the application may have changed it.
        for group in (self.ordinary, self.activities, self.reasoning):
            group.pop(entry, None)


class Call:
    """One tool call of a thread. A provider may give several calls the same id."""

    tool_call: ToolCall
    parent: Entry
    # How many user messages came before it.
    turn: int
    # An ordered set of its results, with the latest last.
    results: dict[Entry, None]
    # The result that the application gave it, rather than the agent.
    own_result: ToolMessage | None
    # How far `calls` has read its arguments.
    scanner: object


class History:
    """The messages of a thread, with an index that pairs tool calls and their results."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self.entries = MessageList()
        # By call id, the oldest first: all calls, and those that have no result.
        self._calls: dict[str, list[Call]] = {}
        self._waiting: dict[str, list[Call]] = {}
        # By message id and call id.
        self._calls_by_parent: dict[tuple[str, str], Call] = {}
        self._results: dict[tuple[str, str], Entry] = {}
        self._calls_by_result: dict[Entry, Call] = {}
        # By call id, the results that came before any call with that id.
        self._early_results: dict[str, list[Entry]] = {}
        self._reindex([self.entries.append(message) for message in messages])

    def save_state(self) -> HistoryState:
        """Returns what the messages do not show, for a copy of the history to restore."""
        calls = self.all_calls()
        own = [(call.tool_call, call.own_result) for call in calls if call.own_result is not None]
        result_ids = {}
        for ids, entry in self._results.items():
            result_ids[ids] = entry.message["id"]
        return own, result_ids

    def restore_state(self, state: HistoryState) -> None:
        """Takes what `save_state` returned for the same messages."""
        own, result_ids = state
        own_results = {id(tool_call): result for tool_call, result in own}
        for call in self.all_calls():
            call.own_result = own_results.get(id(call.tool_call))
        for (sent_id, call_id), own_id in result_ids.items():
            if (own_id, call_id) in self._results:
                self._results[sent_id, call_id] = self._results[own_id, call_id]

    def message(self, message_id: str) -> Message | None:
        """Returns the first message with this id."""
        entry = self.entries.find(message_id)
        return None if entry is None else entry.message

    def all_calls(self) -> list[Call]:
        """Returns every call, grouped by id."""
        return [call for calls in self._calls.values() for call in calls]

    def call_count(self, call_id: str) -> int:
        """Returns how many calls have this id."""
        return len(self._calls.get(call_id, ()))

    def newest_call(self, call_id: str) -> Call | None:
        """Returns the last call with this id."""
        calls = self._calls.get(call_id)
        return calls[-1] if calls else None

    def waiting_call(self, call_id: str) -> Call | None:
        """Returns the last call with this id that has no result."""
        calls = self._waiting.get(call_id)
        return calls[-1] if calls else None

    def call_for_result(self, call_id: str) -> Call | None:
        """Returns the call that a new result belongs to, as its first result or a further one."""
        return self.waiting_call(call_id) or self.newest_call(call_id)

    def call_in_message(self, message_id: str, call_id: str) -> Call | None:
        """Returns the first call with this id in that message."""
        return self._calls_by_parent.get((message_id, call_id))

    def call_answered_by(self, result: Entry) -> Call | None:
        """Returns the call of a result, or None for a stray one."""
        return self._calls_by_result.get(result)

    def result(self, message_id: str, call_id: str) -> Entry | None:
        """Returns the result that came with these ids."""
        return self._results.get((message_id, call_id))

    def is_in_earlier_turn(self, entry: Entry) -> bool:
        """Tells whether the entry stands before the last user message."""
        return entry.block < self._last_user_block

    def forget_dropped_calls(self, by_call_id: MutableMapping[str, _Value]) -> None:
        """Deletes the keys of calls that are long gone, so that trimmed threads do not grow."""
        dropped = [call_id for call_id in by_call_id if call_id not in self._calls]
        for call_id in dropped[:-_REMEMBERED_DROPPED_CALLS]:
            del by_call_id[call_id]

    def append(self, message: Message) -> Entry:
        """Adds a message at the end."""
        entry = self.entries.append(message)
        self._index(entry)
        return entry

    def add_call(self, parent: Entry, tool_call: ToolCall) -> None:
        """Adds a call to an assistant message."""
        if parent.message["role"] == "assistant":
            parent.message.setdefault("toolCalls", []).append(tool_call)
            self._index_call(parent, tool_call)

    def remove_waiting_call(self, call: Call) -> None:
        """Removes the newest call with its id, and its message if that held nothing else."""
        call_id, message = call.tool_call["id"], call.parent.message
        self._calls[call_id].pop()
        self._stop_waiting(call_id)
        self._calls_by_parent.pop((message["id"], call_id), None)
        if message["role"] == "assistant":
            kept = [each for each in message["toolCalls"] if each is not call.tool_call]
            message["toolCalls"] = kept
            if not kept:
                del message["toolCalls"]
                if "content" not in message:
                    self.entries.remove([call.parent])

    def add_result(self, message: ToolMessage, sent_id: str) -> None:
        """Adds a result behind its call, however late it came. The agent knows it as `sent_id`."""
        call_id = message["toolCallId"]
        call = self.call_for_result(call_id)
        if call is None:
            entry = self.entries.append(message)
            self._index_result(entry, call_id, None)
        else:
            entry = self.entries.new_entry(message)
            self._link_as_latest(entry, call_id, call)
        self._results[sent_id, call_id] = entry

    def renew_result(self, entry: Entry) -> None:
        """Makes a result whose content has changed the latest of its call."""
        call = self._calls_by_result.get(entry)
        if call is not None and entry is not next(reversed(call.results)):
            if call.parent.last_result is entry:
                call.parent.last_result = None
            self.entries.unlink(entry)
            del call.results[entry]
            self._link_as_latest(entry, call.tool_call["id"], call)

    def take_early_results(self, call_id: str) -> None:
        """Gives a complete call the results that came before it in the same turn."""
        if call_id in self._early_results:
            self._pair_early_results(call_id, True)

    def overwrite(self, entry: Entry, message: Message) -> None:
        """Turns an entry's message into one that has no calls and is no result, in place."""
        old = entry.message
        for tool_call in calls_of(old):
            self._calls.pop(tool_call["id"], None)
            self._waiting.pop(tool_call["id"], None)
        if old["role"] == "tool":
            self._results.pop((old["id"], old["toolCallId"]), None)
        _overwrite(old, message)
        self.entries.replace(entry, old)

    def take_snapshot(self, snapshot: list[Message]) -> None:
        """Replaces the messages. Known ids keep their places, new ones follow, and others go."""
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
        self._reindex(placed)
        self._gather_results(self._calls_with_misplaced_results())

    def _replaceable_by(self, snapshot: list[Message]) -> dict[str, list[Entry]]:
        """Returns by id, the last first, the entries that the snapshot replaces or drops.

        An agent whose snapshot has no activity or no reasoning does not track those, so they stay.
        They are not even visited, which keeps a run with many snapshots linear.
        """
        found = dict(self.entries.ordinary)
        roles = {message["role"] for message in snapshot}
        if "activity" in roles:
            found.update(self.entries.activities)
        if "reasoning" in roles:
            found.update(self.entries.reasoning)
        for message_id in {message["id"] for message in snapshot}:
            for entry in self.entries.with_id(message_id):
                found[entry] = None
        by_id: dict[str, list[Entry]] = {}
        for entry in sorted(found, key=_position_of, reverse=True):
            by_id.setdefault(entry.message["id"], []).append(entry)
        return by_id

    def _calls_with_misplaced_results(self) -> list[Call]:
        """Finds the calls that a message parts from a result, or whose results may be unsorted."""
        found: dict[Call, None] = {}
        parent = None
        for entry in sorted(self.entries.ordinary, key=_position_of) if self._results else ():
            call = self._calls_by_result.get(entry)
            if entry.message["role"] != "tool":
                parent = entry
            elif call is not None and (call.parent is not parent or len(call.results) > 1):
                found[call] = None
        return list(found)

    def _gather_results(self, calls: list[Call]) -> None:
        """Moves the results of each call behind it, with the latest last."""
        for call in calls:
            call.parent.last_result = None
            for entry in call.results:
                self.entries.unlink(entry)
        for call in calls:
            for entry in call.results:
                self.entries.link_behind(call.parent, entry)

    def _link_as_latest(self, entry: Entry, call_id: str, call: Call) -> None:
        earlier = next(reversed(call.results)) if call.results else None
        self.entries.link_behind(call.parent, entry)
        self._index_result(entry, call_id, call)
        # Only their order tells a saved thread which result is the latest.
        if earlier is not None and _position_of(entry) < _position_of(earlier):
            self._gather_results([call])

    def _reindex(self, entries: list[Entry]) -> None:
        # Compiled code may be inside one of these dicts, so they are emptied and not replaced.
        self._calls.clear()
        self._waiting.clear()
        self._calls_by_parent.clear()
        self._results.clear()
        self._calls_by_result.clear()
        self._early_results.clear()
        self._last_user_block = self._turn = 0
        for entry in entries:
            self._index(entry)
            for tool_call in calls_of(entry.message) if self._early_results else ():
                self.take_early_results(tool_call["id"])
        for call_id in list(self._early_results):
            self._pair_early_results(call_id, False)

    def _index(self, entry: Entry) -> None:
        message = entry.message
        if message["role"] == "assistant":
            for tool_call in message.get("toolCalls", ()):
                self._index_call(entry, tool_call)
        elif message["role"] == "user":
            self._last_user_block = max(self._last_user_block, entry.block)
            self._turn += 1
        elif message["role"] == "tool":
            call_id = message["toolCallId"]
            call, newest = self.waiting_call(call_id), self.newest_call(call_id)
            # In a list of messages, a result never reaches past a later turn's call with its id.
            is_same_turn = call is not None and newest is not None and call.turn == newest.turn
            self._index_result(entry, call_id, call if is_same_turn else newest)

    def _index_call(self, parent: Entry, tool_call: ToolCall) -> None:
        call = Call()
        call.tool_call, call.parent, call.turn = tool_call, parent, self._turn
        call.results, call.own_result, call.scanner = {}, None, None
        self._calls.setdefault(tool_call["id"], []).append(call)
        self._waiting.setdefault(tool_call["id"], []).append(call)
        self._calls_by_parent.setdefault((parent.message["id"], tool_call["id"]), call)

    def _index_result(self, entry: Entry, call_id: str, call: Call | None) -> None:
        self._results.setdefault((entry.message["id"], call_id), entry)
        if call is None:
            self._early_results.setdefault(call_id, []).append(entry)
            return
        if not call.results:
            self._stop_waiting(call_id)
        call.results[entry] = None
        self._calls_by_result[entry] = call

    def _pair_early_results(self, call_id: str, this_turn_only: bool) -> None:
        # That a result came before its call is only certain while the id is unique.
        if self.call_count(call_id) != 1 or call_id not in self._waiting:
            return
        early = self._early_results[call_id]
        first = len(early) if this_turn_only else 0
        while first and not self.is_in_earlier_turn(early[first - 1]):
            first -= 1
        for entry in early[first:]:
            if entry.message["role"] == "tool":  # An activity may have taken its place.
                self._index_result(entry, call_id, self.newest_call(call_id))
        del early[first:]

    def _stop_waiting(self, call_id: str) -> None:
        self._waiting[call_id].pop()
        if not self._waiting[call_id]:
            del self._waiting[call_id]


def calls_of(message: Message) -> Sequence[ToolCall]:
    """Returns the tool calls of any message."""
    return message.get("toolCalls", ()) if message["role"] == "assistant" else ()


def pair_results(messages: Iterable[Message]) -> dict[int, tuple[Message, ToolCall]]:
    """Returns the call that each result answers and that call's message, by the result's `id()`."""
    history, pairs = History(messages), {}
    for call in history.all_calls():
        for entry in call.results:
            pairs[id(entry.message)] = call.parent.message, call.tool_call
    return pairs


def _position_of(entry: Entry) -> tuple[int, int]:
    return entry.block, entry.serial


def _overwrite(old: Any, new: Message) -> None:
    """The message changes its role and so its type, which no `TypedDict` allows."""
    old.clear()
    old.update(new)
