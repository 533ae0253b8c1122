"""The messages of a thread in order, and which result answers which tool call.

A *turn* is all that follows a user message, and an id belongs to its turn. A result answers a call
with its id in the newest turn that has one: the first call without a result, or else the last. That
depends on the messages alone, so a restored thread is paired as the live one was.

The messages stay plain dicts, which the application may save. What is known about them lives beside
them, in an `Entry` for each message and a `Call` for each tool call.

A result goes behind its call however late it comes. So that this takes constant time, messages are
not kept in a list. Each belongs to a *block*, which is one message with the results and activities
that follow it, and has a position that sorts by block first. Moving a result only changes its
position, and the messages are sorted when they are read.

A `MESSAGES_SNAPSHOT` replaces most messages, but may leave reasoning and activities alone. So that
it need not visit those, the entries are also filed in *groups*: one for reasoning, one for each
type of activity, and one for all the rest.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

from agui_codec.conversation.arguments import BracketScanner, canonical
from agui_codec.conversation.editing import DeltaBuffer
from agui_codec.events import Message, ToolCall

# The next three constants are part of the stored format. This key of a call's metadata says that
# its arguments were cut off, although they look complete.
CUT_OFF = "agui_codec.cutOff"
# The id of a result begins with the first of these if a session made it, and with the second if it
# only says that there was no result.
ANSWER_PREFIX, NO_RESULT_PREFIX = "agui-answer-", "agui-answer-none-"
# Only 0.3.0 wrote this key. The results that follow belong to a later call with the same id.
_SUPERSEDED = "agui_codec.superseded"
_NOT_TEXT = ("tool", "activity", "reasoning")
_POSITION = attrgetter("position")


class Entry:
    """One message, and what the history knows about it."""

    message: Message
    # Results and activities share the block of the message that they follow.
    block: int
    # The position sorts entries by their blocks, and then by when they were put there.
    position: int
    # This is the history's `count` when the message was added. It stays if the message moves.
    birth: int
    # For a result, this is the entry of the message that holds its call.
    holder: Entry | None
    group: str | None
    buffer: DeltaBuffer | None


class Call:
    """One tool call. It has a place in a thread once a `History` has indexed it."""

    parent: Entry
    # These identify a call across snapshots: the user message of its turn, its id, and its rank,
    # which is how many calls of that turn had the id before it.
    place: tuple[Entry | None, str, int]

    def __init__(self, tool_call: ToolCall) -> None:
        self.tool_call = tool_call
        # This holds the call's results under their message ids, with the latest last.
        self.results: dict[str, Entry] = {}
        self.buffer: DeltaBuffer | None = None
        self.scanner: BracketScanner | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Call, (self.tool_call,)

    def name(self) -> str:
        """Returns the name of the tool."""
        return self.tool_call["function"]["name"]

    def arguments(self) -> str:
        """Returns the text of the arguments, with any deltas that were buffered."""
        if self.buffer is not None:
            self.buffer.flush()
        return self.tool_call["function"]["arguments"]

    def signature(self) -> tuple[str, str]:
        """Returns a key that two calls share if their names and their JSON arguments are equal."""
        return self.name(), canonical(self.arguments())

    def has_mark(self, key: str) -> bool:
        """Tells whether the call's metadata has this key."""
        return key in self.tool_call.get("metadata", ())

    def set_mark(self, key: str, is_set: bool) -> None:
        """Sets one of this package's keys in the call's metadata, or removes it without a trace."""
        if is_set:
            self.tool_call.setdefault("metadata", {})[key] = True
        elif self.has_mark(key):
            del self.tool_call["metadata"][key]
            if not self.tool_call["metadata"]:
                del self.tool_call["metadata"]

    def is_unclosed(self) -> bool:
        """Tells whether the arguments end inside a string, an array or an object."""
        return self._scanned().is_unclosed(self.arguments())

    def is_whole(self) -> bool:
        """Tells whether the arguments hold a value that has ended."""
        return self._scanned().is_whole(self.arguments())

    def looks_complete(self) -> bool:
        """Tells whether the arguments are complete, as far as the message alone shows.

        A restored thread therefore comes to the same answer.
        """
        return not (self.has_mark(CUT_OFF) or self.is_unclosed())

    def latest_result(self) -> Entry | None:
        """Returns the result that a request sends."""
        return self.results[next(reversed(self.results))] if self.results else None

    def _scanned(self) -> BracketScanner:
        if self.scanner is None:
            self.scanner = BracketScanner()
        return self.scanner


class History:
    """The messages of a thread, with an index of their ids, their calls and their results."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self.count = self._last_block = 0
        self._entries: dict[Entry, None] = {}
        self._is_sorted = True
        # This holds the first message with each id. Only a snapshot or a saved thread repeats one.
        self._by_id: dict[str, Entry] = {}
        # The groups are made when the first snapshot comes, since many threads never have one.
        self._groups: dict[str | None, dict[Entry, None]] | None = None
        self._reindex([self._new_entry(message) for message in messages])

    def in_order(self) -> list[Entry]:
        """Returns the entries in order."""
        if not self._is_sorted:
            self._entries = dict.fromkeys(sorted(self._entries, key=_POSITION))
            self._is_sorted = True
        return list(self._entries)

    def find(self, message_id: str) -> Entry | None:
        """Returns the first entry with this id."""
        return self._by_id.get(message_id)

    def is_in_turn(self, entry: Entry) -> bool:
        """Tells whether the entry follows the last user message."""
        return self.turn is None or self.turn.position < entry.position

    def id_for(self, message_id: str, kind: str) -> str:
        """Returns the id of the message that an event means by `message_id`. It may not exist yet.

        An id gets a suffix if another kind of message has it or, except for an activity, an earlier
        turn. The suffix follows from the thread, so that later events find the same message.
        """
        entry = self.find(message_id)
        while entry is not None:
            if kind_of(entry.message) != kind:
                message_id = f"{message_id}-{kind}"
            elif kind == "activity" or self.is_in_turn(entry):
                break
            else:
                message_id = f"{message_id}-turn-{len(self._turns)}"
            entry = self.find(message_id)
        return message_id

    def unused_id(self, wanted_id: str) -> str:
        """Returns `wanted_id`, with a number added if a message has that id."""
        unused, number = wanted_id, len(self._by_id)
        while unused in self._by_id:
            number += 1
            unused = f"{wanted_id}-{number}"
        return unused

    def newest_call(self, call_id: str) -> Call | None:
        """Returns the last call with this id."""
        calls = self.calls_by_id.get(call_id)
        return calls[-1] if calls else None

    def calls_of_turn(self, call_id: str) -> list[Call]:
        """Returns the last turn's calls with this id. The caller must not change the list."""
        call = self.newest_call(call_id)
        return self.calls_by_id[call_id] if call and self.is_in_turn(call.parent) else []

    def last_calls(self) -> list[Call]:
        """Returns all the calls of the last turn."""
        return [call for call in self.calls if call.place[0] is self.turn]

    def waiting_calls(self, call_id: str) -> list[Call]:
        """Returns the calls that the next results with this id will answer."""
        return [call for call in self.calls_by_id.get(call_id, ()) if not call.results]

    def is_awaited(self, call: Call) -> bool:
        """Tells whether a result can still reach the call, since no later turn has used its id."""
        calls, rank = self.calls_by_id[call.place[1]], call.place[2]
        return rank < len(calls) and calls[rank] is call

    def call_for_result(self, call_id: str) -> Call | None:
        """Returns the call that the next result with this id answers."""
        calls = self.calls_by_id.get(call_id)
        if not calls:
            return None
        # Results come in order, so a binary search finds the first call that has none.
        low, high = 0, len(calls) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if calls[middle].results else (low, middle)
        return calls[low]

    def append(self, message: Message) -> Entry:
        """Adds a message at the end."""
        entry = self._new_entry(message)
        self._index(entry)
        return entry

    def add(self, message: Message) -> None:
        """Adds a result behind the call that it answers, and any other message at the end."""
        call = self.call_for_result(message["toolCallId"]) if message["role"] == "tool" else None
        self.add_result(message, call)

    def add_call(self, parent: Entry, call: Call) -> None:
        """Adds a call to an assistant message."""
        message: Any = parent.message
        message.setdefault("toolCalls", []).append(call.tool_call)
        self._index_call(parent, call)

    def add_result(self, message: Message, call: Call | None) -> Entry:
        """Adds a result behind its call, or at the end if it has none."""
        if call is None:
            return self.append(message)
        entry = self._new_entry(message)
        self.make_latest(entry, call)
        return entry

    def make_latest(self, result: Entry, call: Call) -> None:
        """Makes a result the call's latest, by moving it behind the others."""
        latest = call.latest_result()
        is_apart = latest is not None and latest.block != call.parent.block
        _pair(result, call)
        for entry in call.results.values() if is_apart else (result,):
            self._move(entry, call.parent.block)

    def remove(self, entry: Entry) -> None:
        """Removes a message, but not from the index of calls and results."""
        del self._entries[entry]
        if self._groups and entry.group in self._groups:
            self._groups[entry.group].pop(entry, None)
        if self.find(entry.message["id"]) is entry:
            del self._by_id[entry.message["id"]]

    def rename(self, entry: Entry, message_id: str) -> None:
        """Gives an unused id to an entry that `find` returned."""
        self._by_id[message_id] = self._by_id.pop(entry.message["id"])
        entry.message["id"] = message_id

    def regroup(self, entry: Entry) -> None:
        """Files an entry in the group that its message now belongs to, if there are groups yet."""
        groups, message = self._groups, entry.message
        if groups is None:
            return
        if entry.group in groups:
            groups[entry.group].pop(entry, None)
        entry.group = "reasoning" if message["role"] == "reasoning" else ""
        if message["role"] == "activity":
            entry.group = f"activity {message['activityType']}"
        if entry.group not in groups:
            groups[entry.group] = {}
        groups[entry.group][entry] = None

    def truncate(self, first: Entry) -> None:
        """Removes an entry and all that follow it."""
        entries = self.in_order()
        while first in self._entries:
            self.remove(entries.pop())
        self._by_id = {entry.message["id"]: entry for entry in reversed(entries)}
        self._reindex(entries)

    def take_snapshot(
        self, snapshot: list[Message], activity_types: Collection[str] | None
    ) -> list[Call]:
        """Replaces the messages with a snapshot's. Known ids keep their places, and new ones
        follow.

        A message that the snapshot lacks is removed. Reasoning is removed only if the snapshot has
        some, and an activity only if its type is in `activity_types` or that is None. Returns the
        calls that kept a result which the snapshot lacks.
        """
        old_calls, replaced = self.calls, self._replaced_by(snapshot, activity_types)
        old_turns, placed, first_birth = self._turns, [], self.count
        for message in snapshot:
            known = replaced.get(message["id"])
            entry = known.pop() if known else self._new_entry(message)
            entry.message, entry.buffer = message, None
            self.regroup(entry)
            placed.append(entry)
        dropped = [entry for entries in replaced.values() for entry in entries]
        for entry in dropped:
            self.remove(entry)
        for entry in placed if dropped else ():  # One that went may have shared its id.
            self._by_id.setdefault(entry.message["id"], entry)
        # The snapshot's own order tells which call each result answers.
        self._reindex(placed)
        renamed = self._renamed_turns(old_turns, first_birth) if dropped and self.calls else {}
        is_in_order = self._keep_order_of_calls(placed, bool(renamed))
        if (self.calls and self._gather_results(placed, is_in_order)) or not is_in_order:
            self._reindex(sorted(placed, key=_POSITION))
        return self._keep_results(old_calls, set(dropped), renamed) if dropped and old_calls else []

    def _renamed_turns(self, old_turns: list[Entry], first_birth: int) -> dict[Entry | None, Entry]:
        """Maps each user message that a snapshot has only given a new id to the entry it replaces.

        They are matched by position, so the snapshot must have as many user messages as the thread
        had.
        """
        renamed: dict[Entry | None, Entry] = {}
        if len(old_turns) == len(self._turns):
            for old, brought in zip(old_turns, self._turns, strict=True):
                if brought.birth >= first_birth and old not in self._entries:
                    renamed[brought] = old
        return renamed

    def _replaced_by(
        self, snapshot: list[Message], activity_types: Collection[str] | None
    ) -> dict[str, list[Entry]]:
        """Returns the entries that a snapshot replaces or drops, by id and with the last first.

        Those that stay are not even visited, which keeps a run with many snapshots linear.
        """
        groups = self._grouped()
        names: list[str | None] = ["", *[f"activity {name}" for name in activity_types or ()]]
        if activity_types is None:
            names = [name for name in groups if name != "reasoning"]
        entries: dict[Entry, None] = {}
        for message in snapshot:
            if message["id"] in self._by_id:
                entries[self._by_id[message["id"]]] = None
            if message["role"] == "reasoning":
                names.append("reasoning")
        for name in names:
            entries.update(groups.pop(name, {}))
        by_id: dict[str, list[Entry]] = {}
        for entry in entries:
            by_id.setdefault(entry.message["id"], []).append(entry)
        for same in by_id.values():
            if len(same) > 1:
                same.sort(key=_POSITION, reverse=True)
        return by_id

    def _grouped(self) -> dict[str | None, dict[Entry, None]]:
        if self._groups is None:
            self._groups = {}
            for entry in self._entries:
                self.regroup(entry)
        return self._groups

    def _keep_order_of_calls(self, placed: list[Entry], renames_turns: bool) -> bool:
        """Puts the entries into the snapshot's order, if the pairing of its calls depends on that.

        Only order tells apart calls that share an id, and a renamed user message would otherwise go
        behind the calls of its own turn. Returns whether the entries had that order already.
        """
        is_in_order = True
        for previous, entry in pairwise(placed):
            if entry.position < previous.position:
                is_in_order = False
                if len(self.calls) > (0 if renames_turns else len(self.calls_by_id)):
                    self._move_to_end(entry)
        return is_in_order

    def _gather_results(self, placed: list[Entry], is_in_order: bool) -> bool:
        """Moves results behind their calls, with the latest last. Returns whether any was apart."""
        holder, parted = None, set()
        for entry in placed if is_in_order else sorted(placed, key=_POSITION):
            if entry.message["role"] not in _NOT_TEXT:
                holder = entry
            elif entry.holder is not None and entry.holder is not holder:
                parted.add(entry.holder)
        for call in self.calls:
            if call.parent in parted or (len(call.results) > 1 and not is_in_order):
                for entry in call.results.values():
                    self._move(entry, call.parent.block)
        return bool(parted)

    def _keep_results(
        self, old_calls: list[Call], dropped: set[Entry], renamed: dict[Entry | None, Entry]
    ) -> list[Call]:
        """Puts back the results that a snapshot dropped from calls that it kept. Returns those
        calls.

        An agent may be slow to store a result, and its call must not be carried out again.
        """
        lost = {call.place: call.latest_result() for call in old_calls}
        kept = []
        for call in self.calls:
            turn, call_id, rank = call.place
            result = None if call.results else lost.get((renamed.get(turn, turn), call_id, rank))
            if result is not None and result in dropped:
                self.add_result(result.message, call).birth = result.birth
                kept.append(call)
        return kept

    def _new_entry(self, message: Message) -> Entry:
        entry = Entry.__new__(Entry)
        entry.message, entry.birth, entry.holder, entry.buffer = message, self.count, None, None
        self._entries[entry] = entry.group = None
        self.regroup(entry)
        self._by_id.setdefault(message["id"], entry)
        self._move_to_end(entry)
        return entry

    def _move_to_end(self, entry: Entry) -> None:
        if entry.message["role"] not in ("tool", "activity"):
            self._last_block = self.count
        self._move(entry, self._last_block)

    def _move(self, entry: Entry, block: int) -> None:
        # The newest entry stays sorted as long as it stays in the last block.
        if block != self._last_block or entry.birth + 1 < self.count:
            self._is_sorted = False
        entry.block, entry.position = block, (block << 32) + self.count
        self.count += 1

    def _reindex(self, entries: list[Entry]) -> None:
        """Builds the index of turns, calls and results anew, from entries in this order."""
        self.calls: list[Call] = []
        # This maps a call id to its calls in the newest turn that has one.
        self.calls_by_id: dict[str, list[Call]] = {}
        # This maps a call id to the last turn's results that came before any call with that id.
        self._early_results: dict[str, list[Entry]] = {}
        # These are the user messages. The last of them stands for the current turn.
        self._turns: list[Entry] = []
        self.turn: Entry | None = None
        for entry in entries:
            self._index(entry)

    def _index(self, entry: Entry) -> None:
        message: Any = entry.message
        role, entry.holder = message["role"], None
        if role == "assistant":
            for tool_call in message.get("toolCalls", ()):
                self._index_call(entry, Call(tool_call))
        elif role == "user":
            self.turn = entry
            self._turns.append(entry)
            self._early_results.clear()
        elif role == "tool":
            call = self.call_for_result(message["toolCallId"])
            if call is None:
                self._early_results.setdefault(message["toolCallId"], []).append(entry)
            else:
                _pair(entry, call)

    def _index_call(self, parent: Entry, call: Call) -> None:
        call_id = call.tool_call["id"]
        newest = self.newest_call(call_id)
        if newest is None or newest.place[0] is not self.turn or newest.has_mark(_SUPERSEDED):
            self.calls_by_id[call_id] = []
        calls = self.calls_by_id[call_id]
        call.parent, call.place = parent, (self.turn, call_id, len(calls))
        calls.append(call)
        self.calls.append(call)
        for result in self._early_results.pop(call_id, ()) if self._early_results else ():
            _pair(result, call)


def calls_of(message: Message) -> Sequence[ToolCall]:
    """Returns the tool calls of any message."""
    return message.get("toolCalls", ()) if message["role"] == "assistant" else ()


def kind_of(message: Message) -> str:
    """Returns "reasoning", "activity" or "tool", or "text" for any other role."""
    return message["role"] if message["role"] in _NOT_TEXT else "text"


def _pair(result: Entry, call: Call) -> None:
    if call.results:
        call.results.pop(result.message["id"], None)
    call.results[result.message["id"]], result.holder = result, call.parent
