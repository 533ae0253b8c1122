"""The messages of a thread in order, and which result answers which tool call."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from typing import Any

from agui_codec.conversation.arguments import BracketScanner, canonical
from agui_codec.conversation.editing import DeltaBuffer
from agui_codec.events import Message, ToolCall, ToolMessage

# What a later run or request needs to know is written into the messages, so that a thread which
# was saved and restored knows it too. These four are therefore part of the stored format.
# This key of a call's metadata says that the arguments were cut off, even if they look complete.
CUT_OFF = "agui_codec.cutOff"
# This one says that a later run has used the call's id for another call, which gets its results.
SUPERSEDED = "agui_codec.superseded"
# The id of a result begins with this if the session made it, and not the agent.
OWN_RESULT_PREFIX = "agui-answer-"
# The error of a result ends with this if it only closes a call that nobody carried out.
NO_RESULT = "before this tool call had a result."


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
    # Unlike `serial`, this number stays when the entry is moved.
    birth: int
    # How many user messages came before it.
    turn: int
    # For a result, the call that it answers.
    call: Call | None
    buffer: DeltaBuffer | None


class MessageList:
    """A circular linked list of messages, indexed by id. Each change takes constant time.

    Whatever it returns has its text up to date, even while deltas are being buffered.
    """

    def __init__(self) -> None:
        self._head = Entry()
        self._head.previous = self._head.next = self._head
        self._head.block = self.count = 0
        self._by_id: dict[str, list[Entry]] = {}
        # Ordered sets. Activity and reasoning stand apart, since a snapshot may leave them alone.
        self.ordinary: dict[Entry, None] = {}
        self.activities: dict[Entry, None] = {}
        self.reasoning: dict[Entry, None] = {}

    def __dealloc__(self) -> None:
        """Compiled, this breaks the entries' cycles, which would be left to the collector."""
        entry: Any = self._head
        while entry is not None:
            following = entry.next
            entry.previous = entry.next = entry.last_result = entry.call = None
            entry = following

    def in_order(self) -> list[Entry]:
        """Returns the entries in order."""
        entries = []
        entry = self._head.next
        while entry is not self._head:
            entries.append(_flushed(entry))
            entry = entry.next
        return entries

    def find(self, message_id: str) -> Entry | None:
        """Returns the first entry with this id."""
        entries = self._by_id.get(message_id)
        return _flushed(entries[0]) if entries else None

    def with_id(self, message_id: str) -> list[Entry]:
        """Returns every entry with this id."""
        return [_flushed(entry) for entry in self._by_id.get(message_id, ())]

    def unused_id(self, wanted_id: str) -> str:
        """Returns `wanted_id`, with a number added if a message has that id."""
        # The number depends on the messages alone, so a restored thread picks the same.
        unused, number = wanted_id, len(self._by_id)
        while unused in self._by_id:
            number += 1
            unused = f"{wanted_id}-{number}"
        return unused

    def append(self, message: Message) -> Entry:
        """Adds a message at the end."""
        entry = self.new_entry(message)
        self._link(entry, self._head.previous)
        entry.block = entry.serial
        return entry

    def new_entry(self, message: Message) -> Entry:
        """Makes an entry that is indexed, but has yet to be linked."""
        entry = Entry.__new__(Entry)
        entry.message, entry.birth, entry.turn = message, self.count, 0
        entry.last_result = entry.call = entry.buffer = None
        alone = [entry]  # A list that grows would be given room for more.
        namesakes = self._by_id.setdefault(message["id"], alone)
        if namesakes is not alone:
            namesakes.append(entry)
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

    def put_in_order(self, entries: list[Entry]) -> None:
        """Moves entries to the end until they have this order, each with the others before it."""
        listed = set(entries)
        for place in range(1, len(entries)):
            entry = entries[place]
            if _precedes(entry, entries[place - 1]):
                moved = [entry]
                while entry.previous is not self._head and entry.previous not in listed:
                    entry = entry.previous
                    moved.append(entry)
                for entry in reversed(moved):
                    self.unlink(entry)
                    self._link(entry, self._head.previous)
                    entry.block = entry.serial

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
        entry.message, entry.last_result, entry.buffer = message, None, None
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
        self.count += 1
        entry.block, entry.serial = previous.block, self.count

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
    # Its results by their message ids, with the latest last.
    results: dict[str, Entry]
    # Where calls of one turn share an id, those that have no result yet. They share this queue.
    queue: deque[Call] | None
    # Whether `History.twin_of` has indexed it.
    is_indexed: bool
    buffer: DeltaBuffer | None
    _scanner: BracketScanner | None
    # Its arguments when they were last compared, and their canonical form.
    _compared: tuple[str, str] | None

    def arguments(self) -> str:
        """Returns the text of the arguments, with any deltas that were buffered."""
        if self.buffer is not None:
            self.buffer.flush()
        return self.tool_call["function"]["arguments"]

    def rewrite(self, name: str, arguments: str) -> None:
        """Replaces the name and the arguments."""
        function = self.tool_call["function"]
        function["name"], function["arguments"], self._scanner = name, arguments, None

    def signature(self) -> tuple[str, str, str]:
        """Returns a key that two calls share if their ids, names and JSON arguments are equal."""
        if self._compared is None or self._compared[0] is not self.arguments():
            self._compared = self.arguments(), canonical(self.arguments())
        return self.tool_call["id"], self.tool_call["function"]["name"], self._compared[1]

    def is_marked(self) -> bool:
        """Tells whether the metadata says that the call was cut off."""
        return CUT_OFF in self.tool_call.get("metadata", ())

    def is_superseded(self) -> bool:
        """Tells whether the metadata says that a later call has taken this one's id."""
        return SUPERSEDED in self.tool_call.get("metadata", ())

    def is_unclosed(self) -> bool:
        """Tells whether the arguments end inside a string, an array or an object."""
        return self._scanned().is_unclosed(self.arguments())

    def is_whole(self) -> bool:
        """Tells whether the arguments hold a value that has ended."""
        return self._scanned().is_whole(self.arguments())

    def looks_complete(self) -> bool:
        """Judges from the message alone, so that a restored thread comes to the same answer."""
        return not (self.is_marked() or self.is_unclosed())

    def latest_result(self) -> Entry | None:
        """Returns the result that a request sends."""
        return self.results[next(reversed(self.results))] if self.results else None

    def is_answered(self) -> bool:
        """Tells whether the call has a result that does more than report the lack of one."""
        latest = self.latest_result()
        return latest is not None and not _only_closes(latest.message)

    def _scanned(self) -> BracketScanner:
        if self._scanner is None:
            self._scanner = BracketScanner()
        return self._scanner


class History:
    """The messages of a thread, with an index that pairs tool calls and their results.

    The pairing depends on the messages alone. Results of one id answer, in order, the calls with
    that id which stand unanswered at the end of its newest turn, and are not superseded.
    """

    def __init__(self, messages: Iterable[Message]) -> None:
        self.entries = MessageList()
        # By call id, the oldest first.
        self.calls: dict[str, list[Call]] = {}
        # By signature, for ids that several calls have.
        self._twins: dict[tuple[str, str, str], Call] = {}
        # By call id and then message id, the results that came before any call with that id.
        self._early_results: dict[str, dict[str, Entry]] = {}
        self._last_user_block = self._turn = 0
        entries = [self.entries.append(message) for message in messages]
        if entries:
            self._reindex(entries)

    def newest_call(self, call_id: str) -> Call | None:
        """Returns the last call with this id."""
        calls = self.calls.get(call_id)
        return calls[-1] if calls else None

    def waiting_calls(self, call_id: str) -> Sequence[Call]:
        """Returns the calls with this id that the next results will answer, without a copy."""
        call = self.newest_call(call_id)
        if call is None or call.results:
            return ()
        return (call,) if call.queue is None else call.queue

    def call_for_result(self, call_id: str) -> Call | None:
        """Returns the call that a new result belongs to, as its first result or a further one."""
        call = self.newest_call(call_id)
        if call is not None and call.queue is not None:
            for waiting in call.queue:
                if waiting.looks_complete():
                    return waiting
        return call

    def twin_of(self, call: Call) -> Call | None:
        """Returns another call with the signature of `call`, which is removed or the newest."""
        calls, signature = self.calls.get(call.tool_call["id"], []), call.signature()
        unindexed = []
        for other in reversed(calls):
            if other.is_indexed and other is not calls[-1]:
                break
            if other is not call:
                unindexed.append(other)
        for other in reversed(unindexed):
            other.is_indexed, self._twins[other.signature()] = True, other
        twin = self._twins.get(signature)
        if twin is None or twin is call or not twin.is_indexed:
            return None
        return twin if twin.signature() == signature else None

    def early_result(self, call_id: str, message_id: str) -> Entry | None:
        """Returns the result with these ids, if it has no call."""
        early = self._early_results.get(call_id)
        return early.get(message_id) if early else None

    def is_in_earlier_turn(self, entry: Entry) -> bool:
        """Tells whether the entry stands before the last user message."""
        return entry.block < self._last_user_block

    def append(self, message: Message) -> Entry:
        """Adds a message at the end. A result goes through `add_result` or `extend`."""
        entry = self.entries.append(message)
        self._index(entry)
        return entry

    def extend(self, messages: Iterable[Message]) -> None:
        """Adds messages at the end, in their order."""
        self._index_all([self.entries.append(message) for message in messages])

    def add_call(self, parent: Entry, tool_call: ToolCall) -> None:
        """Adds a call to an assistant message."""
        message: Any = parent.message
        message.setdefault("toolCalls", []).append(tool_call)
        self._index_call(parent, tool_call)

    def rewrite_call(self, call: Call, name: str, arguments: str) -> None:
        """Replaces the name and the arguments of a call that `twin_of` may have indexed."""
        call.rewrite(name, arguments)
        if call.is_indexed:
            self._twins[call.signature()] = call

    def supersede(self, call_id: str, signatures: Container[tuple[str, str, str]]) -> None:
        """Ends the wait of the calls with these signatures, where another call follows them."""
        newest = self.newest_call(call_id)
        if newest is None or not newest.queue:
            return
        queue, is_followed = newest.queue, False
        for _ in range(len(queue)):
            call = queue.pop()
            is_listed = call.signature() in signatures
            if is_listed and is_followed:
                set_mark(call.tool_call, SUPERSEDED, True)
                call.queue = None
            else:
                queue.appendleft(call)
            is_followed = is_followed or not is_listed

    def remove_call(self, call: Call) -> None:
        """Removes a call with its results, and its message if that held nothing else."""
        message = call.parent.message
        self._forget_call(call)
        if call.results:
            self.entries.remove(list(call.results.values()))
            call.parent.last_result, call.results = None, {}
        if message["role"] == "assistant":
            kept = [each for each in calls_of(message) if each is not call.tool_call]
            message["toolCalls"] = kept
            if not kept:
                del message["toolCalls"]
                if "content" not in message:
                    self.entries.remove([call.parent])

    def add_result(self, message: ToolMessage, call: Call | None) -> None:
        """Adds a result behind its call, however late it came, or at the end if it has none."""
        if call is None:
            self._pair(self.entries.append(message), message["toolCallId"], None)
        else:
            self._link_as_latest(self.entries.new_entry(message), call)

    def remove_result(self, entry: Entry) -> None:
        """Removes a result that another has replaced."""
        self._forget_result(entry)
        self.entries.remove([entry])

    def renew_result(self, entry: Entry) -> None:
        """Makes a result whose content has changed the latest of its call."""
        call = entry.call
        if call is not None and entry is not call.latest_result():
            if call.parent.last_result is entry:
                call.parent.last_result = None
            self.entries.unlink(entry)
            del call.results[entry.message["id"]]
            self._link_as_latest(entry, call)

    def take_early_results(self, call_id: str) -> None:
        """Gives a complete call the results that came before it in the same turn."""
        if call_id in self._early_results:
            self._pair_early_results(call_id, True)

    def overwrite(self, entry: Entry, message: Message) -> None:
        """Turns an entry's message into one that has no calls and is no result, in place."""
        old = entry.message
        for tool_call in calls_of(old):
            for call in list(self.calls.get(tool_call["id"], ())):
                if call.parent is entry:
                    self._forget_call(call)
        self._forget_result(entry)
        _overwrite(old, message)
        self.entries.replace(entry, old)

    def truncate(self, first: Entry) -> None:
        """Removes an entry and all that follow it."""
        entries = self.entries.in_order()
        place = entries.index(first)
        self.entries.remove(entries[place:])
        self._reindex(entries[:place])

    def take_snapshot(self, snapshot: list[Message]) -> list[Entry]:
        """Replaces the messages. Known ids keep their places, new ones follow, and others go.

        Calls that share an id are told apart by their order alone. If theirs would change, the
        snapshot's order holds. Returns the results that it kept although the snapshot lacks them.
        """
        replaceable = self._replaceable_by(snapshot)
        placed: list[Entry] = []
        is_in_order = True
        for message in snapshot:
            known = replaceable.get(message["id"])
            if known:
                entry = known.pop()
                self.entries.replace(entry, message)
            else:
                entry = self.entries.append(message)
            is_in_order = is_in_order and (not placed or _precedes(placed[-1], entry))
            placed.append(entry)
        left = [entry for entries in replaceable.values() for entry in entries]
        bereft: dict[Call, None] = {}
        for entry in left:
            if entry.call is not None:
                bereft[entry.call] = None
        rivals = self._calls_with_ids_of(bereft)
        self.entries.remove(left)
        # The snapshot's own order tells best which call each result answers.
        self._reindex(placed)
        if not is_in_order and self._has_swapped_namesakes():
            self.entries.put_in_order(placed)
            self._reindex(placed)
        if self.calls:
            self._gather_results(self._calls_with_misplaced_results(placed, is_in_order))
        kept = self._keep_results(bereft, rivals) if bereft else []
        if not is_in_order:
            self._reindex(sorted(self.entries.ordinary, key=_position_of))
        return kept

    def _replaceable_by(self, snapshot: list[Message]) -> dict[str, list[Entry]]:
        """Returns by id, the last first, the entries that the snapshot replaces or drops.

        An agent whose snapshot has no activity or no reasoning does not track those, so they stay.
        They are not even visited, which keeps a run with many snapshots linear.
        """
        message_ids: dict[str, None] = {}
        roles = set()
        for message in snapshot:
            message_ids[message["id"]] = None
            roles.add(message["role"])
        by_id = {}
        for message_id in message_ids:
            by_id[message_id] = self.entries.with_id(message_id)
        groups = [self.entries.ordinary]
        if "activity" in roles:
            groups.append(self.entries.activities)
        if "reasoning" in roles:
            groups.append(self.entries.reasoning)
        for group in groups:
            for entry in group:
                if entry.message["id"] not in message_ids:
                    by_id.setdefault(entry.message["id"], []).append(entry)
        for entries in by_id.values():
            if len(entries) > 1:
                entries.sort(key=_position_of, reverse=True)
        return by_id

    def _has_swapped_namesakes(self) -> bool:
        for calls in self.calls.values():
            for earlier, later in pairwise(calls):
                if _precedes(later.parent, earlier.parent):
                    return True
        return False

    def _calls_with_ids_of(self, calls: dict[Call, None]) -> list[Call]:
        found: list[Call] = []
        for call_id in dict.fromkeys([call.tool_call["id"] for call in calls]):
            found += self.calls.get(call_id, ())
        return found

    def _keep_results(self, bereft: dict[Call, None], rivals: list[Call]) -> list[Entry]:
        """Gives each call that the snapshot repeats the results that its agent has yet to store.

        `rivals` are all the calls that had the ids of those in `bereft` before the snapshot.
        """
        heirs = _heirs_of(list(bereft | dict.fromkeys(rivals)), self._calls_with_ids_of(bereft))
        kept = []
        for old in bereft:
            heir = heirs.get(old)
            if heir is not None:
                for entry in _later_results(old, heir):
                    again = self.entries.new_entry(entry.message)
                    again.birth = entry.birth
                    self._link_as_latest(again, heir)
                    kept.append(again)
        return kept

    def _calls_with_misplaced_results(self, placed: list[Entry], is_in_order: bool) -> list[Call]:
        """Finds the calls that a message parts from a result, or whose results may be unsorted."""
        found: dict[Call, None] = {}
        parent = None
        for entry in placed if is_in_order else sorted(placed, key=_position_of):
            call = entry.call
            if call is None:
                if entry.message["role"] not in ("tool", "activity", "reasoning"):
                    parent = entry
            elif call.parent is not parent or len(call.results) > 1:
                found[call] = None
        return list(found)

    def _gather_results(self, calls: list[Call]) -> None:
        """Moves the results of each call behind it, with the latest last."""
        for call in calls:
            call.parent.last_result = None
            for entry in call.results.values():
                self.entries.unlink(entry)
        for call in calls:
            for entry in call.results.values():
                self.entries.link_behind(call.parent, entry)

    def _link_as_latest(self, entry: Entry, call: Call) -> None:
        earlier = call.latest_result()
        self.entries.link_behind(call.parent, entry)
        self._pair(entry, call.tool_call["id"], call)
        # Only their order tells a saved thread which result is the latest.
        if earlier is not None and _precedes(entry, earlier):
            self._gather_results([call])

    def _reindex(self, entries: list[Entry]) -> None:
        # Compiled code may be inside one of these dicts, so they are emptied and not replaced.
        self.calls.clear()
        self._twins.clear()
        self._early_results.clear()
        self._last_user_block = self._turn = 0
        self._index_all(entries)
        for call_id in list(self._early_results):
            self._pair_early_results(call_id, False)

    def _index_all(self, entries: list[Entry]) -> None:
        # By call id, the successive results that have several calls to choose from.
        contested: dict[str, list[Entry]] = {}
        for entry in entries:
            message, entry.call, entry.last_result = entry.message, None, None
            if message["role"] == "tool":
                call = self.newest_call(message["toolCallId"])
                if call is not None and call.queue:
                    contested.setdefault(message["toolCallId"], []).append(entry)
                else:
                    self._pair(entry, message["toolCallId"], call)
                continue
            if contested:
                self._pair_contested(contested)
            self._index(entry)
            for tool_call in calls_of(message) if self._early_results else ():
                self.take_early_results(tool_call["id"])
        if contested:
            self._pair_contested(contested)

    def _pair_contested(self, contested: dict[str, list[Entry]]) -> None:
        """Pairs results with the nearest calls, in order. Calls before those stay unanswered."""
        for call_id, results in contested.items():
            waiting = list(self.waiting_calls(call_id))
            first = max(len(waiting) - len(results), 0)
            while first and waiting[first - 1].parent is waiting[first].parent:
                first -= 1
            for place, entry in enumerate(results, first):
                self._pair(entry, call_id, waiting[min(place, len(waiting) - 1)])
        contested.clear()

    def _index(self, entry: Entry) -> None:
        message: Any = entry.message
        role, entry.turn = message["role"], self._turn
        if role == "assistant":
            for tool_call in message.get("toolCalls", ()):
                self._index_call(entry, tool_call)
        elif role == "user":
            self._last_user_block = max(self._last_user_block, entry.block)
            self._turn += 1

    def _index_call(self, parent: Entry, tool_call: ToolCall) -> None:
        call = detached_call(tool_call)
        call.parent = parent
        calls = self.calls.setdefault(tool_call["id"], [call])
        if calls[0] is call:
            return
        earlier = calls[-1]
        calls.append(call)
        if not earlier.results and earlier.parent.turn == parent.turn:
            call.queue = earlier.queue = earlier.queue or deque([earlier])
            if earlier.is_superseded():
                call.queue.pop()
                earlier.queue = None
            call.queue.append(call)

    def _pair(self, entry: Entry, call_id: str, call: Call | None) -> None:
        entry.call, message_id = call, entry.message["id"]
        if call is None:
            self._early_results.setdefault(call_id, {})[message_id] = entry
            return
        queue = call.queue
        while queue and call.queue is not None:
            passed = queue.popleft()
            passed.queue = None
        if call.results:
            call.results.pop(message_id, None)
        call.results[message_id] = entry

    def _pair_early_results(self, call_id: str, this_turn_only: bool) -> None:
        # That a result came before its call is only certain while the id is unique.
        call = self.newest_call(call_id)
        if call is None or call.results or len(self.calls[call_id]) > 1:
            return
        early, taken = self._early_results[call_id], []
        for entry in reversed(early.values()):
            if this_turn_only and self.is_in_earlier_turn(entry):
                break
            taken.append(entry)
        for entry in reversed(taken):
            del early[entry.message["id"]]
            self._pair(entry, call_id, call)

    def _forget_call(self, call: Call) -> None:
        calls = self.calls[call.tool_call["id"]]
        place = len(calls) - 1
        while calls[place] is not call:
            place -= 1
        del calls[place]
        if not calls:
            del self.calls[call.tool_call["id"]]
        if call.queue is not None:
            call.queue.pop() if call.queue[-1] is call else call.queue.remove(call)
        call.queue, call.is_indexed = None, False
        for entry in call.results.values():
            entry.call = None

    def _forget_result(self, entry: Entry) -> None:
        message, call, entry.call = entry.message, entry.call, None
        if call is not None:
            call.results.pop(message["id"], None)
            call.parent.last_result = None
        elif message["role"] == "tool":
            self._early_results.get(message["toolCallId"], {}).pop(message["id"], None)


def calls_of(message: Message) -> Sequence[ToolCall]:
    """Returns the tool calls of any message."""
    return message.get("toolCalls", ()) if message["role"] == "assistant" else ()


def detached_call(tool_call: ToolCall) -> Call:
    """Makes a call that is in no history, and so has no parent yet."""
    call = Call.__new__(Call)
    call.tool_call, call.results, call.is_indexed = tool_call, {}, False
    call.queue = call.buffer = call._scanner = call._compared = None
    return call


def is_own_result(result: Message) -> bool:
    """Tells whether a session made the result, and not the agent."""
    return result["id"].startswith(OWN_RESULT_PREFIX) or _only_closes(result)


def set_mark(tool_call: ToolCall, key: str, is_set: bool) -> None:
    """Sets one of this package's keys in a call's metadata, or removes it without a trace."""
    if is_set:
        tool_call.setdefault("metadata", {})[key] = True
        return
    metadata = tool_call.get("metadata")
    if metadata and metadata.pop(key, False) and not metadata:
        del tool_call["metadata"]


def _only_closes(result: Message) -> bool:
    return result["role"] == "tool" and result.get("error", "").endswith(NO_RESULT)


def _heirs_of(old_calls: list[Call], new_calls: list[Call]) -> dict[Call, Call]:
    """Pairs calls with those that stand for them in a snapshot, the surest matches first."""
    heirs: dict[Call, Call] = {}
    for by_message, by_arguments in (True, True), (False, True), (True, False):
        taken = set(heirs.values())
        free: dict[object, list[Call]] = {}
        for call in reversed(new_calls):
            if call not in taken:
                free.setdefault(_likeness(call, by_message, by_arguments), []).append(call)
        for call in old_calls:
            alike = free.get(_likeness(call, by_message, by_arguments))
            if alike and call not in heirs:
                heirs[call] = alike.pop()
    return heirs


def _likeness(call: Call, by_message: bool, by_arguments: bool) -> tuple[object, ...]:
    call_id, name, arguments = call.signature()
    return call_id, name, call.parent if by_message else None, arguments if by_arguments else None


def _later_results(old: Call, heir: Call) -> list[Entry]:
    """Returns the results of `old` behind all that `heir` has. An unknown one outdates them all."""
    latest = heir.latest_result()
    later: list[Entry] = []
    if latest and latest.message["id"] not in old.results and not is_own_result(latest.message):
        return []
    for message_id, entry in old.results.items():
        # An entry that is still in the list has become another message of the snapshot.
        if message_id in heir.results or entry.next.previous is entry:
            later.clear()
        elif latest is None or not is_own_result(entry.message):
            later.append(entry)
    return later


def _flushed(entry: Entry) -> Entry:
    if entry.buffer is not None:
        entry.buffer.flush()
    return entry


def _position_of(entry: Entry) -> tuple[int, int]:
    return entry.block, entry.serial


def _precedes(entry: Entry, other: Entry) -> bool:
    return entry.serial < other.serial if entry.block == other.block else entry.block < other.block


def _overwrite(old: Any, new: Message) -> None:
    """The message changes its role and so its type, which no `TypedDict` allows."""
    old.clear()
    old.update(new)
