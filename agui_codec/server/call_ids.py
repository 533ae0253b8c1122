"""Tells apart the tool calls that a provider gives one id.

The first call keeps the id. Later ones are sent as `<id>--2`, `<id>--3` and so on. The provider's
id can be read back from that, so a later run finds the call too. Messages are numbered alike.
"""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from agui_codec._base.reporting import quote
from agui_codec.conversation.arguments import BracketScanner
from agui_codec.conversation.history import calls_of
from agui_codec.conversation.reducer import Reducer
from agui_codec.errors import ProtocolError
from agui_codec.events import Message, RunAgentInput
from agui_codec.wire.json_payload import JSON_WHITESPACE, parse_value

_logger = logging.getLogger("agui_codec")

_NUMBERED = re.compile(r"(.*)--[0-9]+", re.DOTALL)
_FIRST_KEY = re.compile(r'\s*\{"\w')
_ADVICE = "pass `index` to tell parallel calls apart, or end one before the next begins"


class _CallQueue:
    """The wire ids of some calls, oldest first. Those before `start` have results.

    The list only grows, so a position in it stays valid.
    """

    def __init__(self, *wire_ids: str) -> None:
        self.wire_ids = list(wire_ids)
        self.start = 0


class Claims:
    """The calls that subagents serve, or that a run's interrupts or pending list have named.

    It remembers how far it has searched each queue, so that any number of claims on one provider's
    id take linear time.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._positions: dict[_CallQueue, int] = {}

    def free_calls(self, queue: _CallQueue) -> Iterator[str]:
        """Yields a queue's unclaimed calls. The next search begins at the last one yielded."""
        start = max(queue.start, self._positions.get(queue, 0))
        for position in range(start, len(queue.wire_ids)):
            self._positions[queue] = position
            if queue.wire_ids[position] not in self.taken:
                yield queue.wire_ids[position]


class CallIds:
    """The wire ids of a thread's tool calls. The reducer says which of them have results.

    A *caller* is a subagent's id, or None for the parent agent.
    """

    def __init__(self, reducer: Reducer, run_input: RunAgentInput) -> None:
        self._reducer, self._is_resumed = reducer, bool(run_input.get("resume"))
        # The wire ids of this run's calls, in order.
        self.made: dict[str, None] = {}
        # By caller, provider's id and index, the wire id of the newest call.
        self.newest: dict[tuple[str | None, str, int | None], str] = {}
        # The ids that calls or results have had.
        self._used: set[str] = set()
        # These hold the wire ids that may still wait for a result, by provider's id, and by that id
        # and caller. Those of earlier runs are in one queue for each message.
        self._of_run: dict[str | tuple[str, str | None], _CallQueue] = {}
        self._earlier: dict[str | tuple[str, str | None], list[_CallQueue]] = {}
        # The provider's id of each of those, and by provider's id, the latest number.
        self._provider_ids: dict[str, str] = {}
        self._numbers: dict[str, int] = {}
        # The input is walked only when a run first deals with a call.
        self._unread = run_input["messages"]

    def learn(self, messages: Iterable[Message] = ()) -> None:
        """Notes the calls and results of the input, and of a snapshot that has been folded."""
        messages, self._unread = [*self._unread, *messages], []
        for message in messages:
            if message["role"] == "tool":
                self.note_result(message["toolCallId"])
            queues: dict[str, _CallQueue] = {}
            for call in calls_of(message):
                self._used.add(call["id"])
                if call["id"] not in self.made and self.is_waiting(call["id"]):
                    numbered = _NUMBERED.fullmatch(call["id"])
                    id = self._provider_ids[call["id"]] = numbered[1] if numbered else call["id"]
                    queues.setdefault(id, _CallQueue()).wire_ids.append(call["id"])
            for id, queue in queues.items():
                for group in id, (id, message.get("subagentRunId")):
                    self._earlier.setdefault(group, []).append(queue)

    def add(self, caller: str | None, id: str, index: int | None) -> str:
        """Notes a new call, and returns its wire id."""
        self.learn()
        wire_id = unused_id(id, self._used.__contains__, self._numbers)
        self._used.add(wire_id)
        self.made[wire_id], self._provider_ids[wire_id] = None, id
        for group in id, (id, caller):
            self._of_run.setdefault(group, _CallQueue()).wire_ids.append(wire_id)
        for key in (caller, id, index), (caller, id, None), (caller, wire_id, None):
            self.newest[key] = wire_id
        return wire_id

    def note_result(self, wire_id: str) -> None:
        """Notes a result. Its call may be one that only the client has."""
        self._used.add(wire_id)

    def is_waiting(self, wire_id: str) -> bool:
        """Tells whether the thread has this call, without a result."""
        return bool(self._reducer.history.waiting_calls(wire_id))

    def own(self, caller: str | None, id: str, index: int | None) -> str:
        """Returns the wire id of the caller's newest call with this id."""
        wire_id = self.newest.get((caller, id, index))
        if wire_id is None:
            raise ProtocolError(f"this agent has made no tool call {quote(id)} in this run")
        return wire_id

    def claim(self, caller: str | None, id: str, claims: Claims) -> str:
        """Returns the wire id that a subagent, an interrupt or a declaration means by `id`.

        They take waiting calls in order, and each is added to `taken`. Where the parent agent has
        none left, a subagent's call is meant.
        """
        own = self._candidates(caller, id)
        free = claims.free_calls(own)
        if caller is None and id in self._of_run:
            free = chain(free, claims.free_calls(self._of_run[id]))
        meant = filter(self.is_waiting, chain(free, reversed(own.wire_ids)))
        claims.taken.add(wire_id := next(meant, self.newest.get((caller, id, None), id)))
        return wire_id

    def to_answer(self, caller: str | None, id: str, index: int | None) -> str:
        """Returns the wire id that a result is for, or raises if the thread has no place for it."""
        if index is None:
            queue = self._candidates(caller, id)
            meant = queue.wire_ids[queue.start : queue.start + 1]
        else:
            meant = [self.own(caller, id, index)]
        for wire_id in filter(self.is_waiting, meant):
            return wire_id
        if self._reducer.history.newest_call(self.newest.get((caller, id, index), id)):
            advice = "if parallel calls share this id, open each with its own `index=`"
            raise ProtocolError(f"the tool call {quote(id)} already has a result; {advice}")
        # An agent that keeps its own threads may be resumed without the history.
        if id in self._used or not self._is_resumed:
            raise ProtocolError(f"there is no tool call {quote(id)} to give a result to")
        return id

    def caller_of(self, wire_id: str) -> str | None:
        """Returns the id of the subagent that made a call, in any run, if one did."""
        call = self._reducer.history.newest_call(wire_id)
        return None if call is None else call.parent.message.get("subagentRunId")

    def _candidates(self, caller: str | None, id: str) -> _CallQueue:
        """Returns the calls that `id` may mean, in the order of their results. The first waits."""
        self.learn()
        if self._provider_ids.get(id) != id and self.is_waiting(id):
            return _CallQueue(id)
        queue = self._of_run.get((id, caller) if (caller, id, None) in self.newest else id)
        if queue is not None and self._skip_answered(queue):
            return queue
        # An earlier run may have left a call without a result for good, so the latest come first.
        for earlier in self._earlier.get((id, caller), []), self._earlier.get(id, []):
            while earlier:
                if self._skip_answered(earlier[-1]):
                    return earlier[-1]
                earlier.pop()
        return _CallQueue()

    def _skip_answered(self, queue: _CallQueue) -> bool:
        """Shortens a queue until its first call waits, and tells whether it has one."""
        while queue.start < len(queue.wire_ids):
            if self.is_waiting(queue.wire_ids[queue.start]):
                return True
            self._provider_ids.pop(queue.wire_ids[queue.start], None)
            queue.start += 1
        return False


def number_repeated_ids(messages: Iterable[Message]) -> None:
    """Gives the messages and calls of a snapshot the wire ids that streaming them would have."""
    new_message_id, new_call_id = _numbering(), _numbering()
    waiting: dict[str, deque[str]] = {}
    newest: dict[str, str] = {}
    for message in messages:
        message["id"] = new_message_id(message["id"])
        if message["role"] == "user":
            waiting.clear()
        elif message["role"] == "tool":
            id = message["toolCallId"]
            message["toolCallId"] = waiting[id].popleft() if waiting.get(id) else newest.get(id, id)
        for call in calls_of(message):
            id = call["id"]
            call["id"] = newest[id] = new_call_id(id)
            waiting.setdefault(id, deque()).append(call["id"])


def _numbering() -> Callable[[str], str]:
    """Returns a function that adds a number to any id that it has returned before."""
    used: set[str] = set()
    numbers: dict[str, int] = {}

    def claim(id: str) -> str:
        used.add(wire_id := unused_id(id, used.__contains__, numbers))
        return wire_id

    return claim


def unused_id(id: str, is_taken: Callable[[str], bool], numbers: dict[str, int]) -> str:
    """Returns `id`, with a number if it is taken. `numbers` keeps each id's latest number."""
    wire_id = id
    while is_taken(wire_id):
        numbers[id] = numbers.get(id, 1) + 1
        wire_id = f"{id}--{numbers[id]}"
    return wire_id


class CallSplitter:
    """Decides whether what comes under the id of an open call belongs to a second call.

    Some providers repeat the name with every delta, so the name alone does not tell.
    """

    def __init__(self, reducer: Reducer, wire_id: str, name: str, parent_id: str | None) -> None:
        """`parent_id` is the message that the caller named as the call's, if it named one."""
        self._reducer, self._wire_id, self._name = reducer, wire_id, name
        self._parent_id = parent_id
        self._scanner = BracketScanner()
        self.was_named_again = False
        # Whether an object began where it may have been either nested or another call's.
        self._is_in_doubt = False

    def is_moved(self, name: str | None, parent_id: str | None) -> bool:
        """Tells whether the call is named again as part of another message."""
        return bool(name and parent_id and self._parent_id) and parent_id != self._parent_id

    def begins_another(self, name: str | None, delta: str, parent_id: str | None) -> bool:
        """Raises if there are two calls, and no way to tell which later deltas are whose."""
        call = self._reducer.history.newest_call(self._wire_id)
        if self.is_moved(name, parent_id):
            if call is not None and call.is_unclosed():
                raise self._refusal("was opened in another message")
            return True
        so_far = "" if call is None else call.arguments()
        last = next((each for each in reversed(so_far) if each not in JSON_WHITESPACE), "")
        is_whole = call is not None and last == "}" and not call.is_unclosed()
        is_named = bool(name) or self.was_named_again
        if name and name != self._name:
            if is_whole:
                return True
            raise self._refusal("was opened under another name")
        if not last or not delta.lstrip(JSON_WHITESPACE).startswith("{"):
            return False
        if is_whole and is_named:
            return True
        is_in_string = is_named and self._scanner.is_in_string(so_far)
        may_follow = not _FIRST_KEY.match(delta) if is_in_string else last in ":[,"
        if is_whole or (is_named and not may_follow):
            raise self._refusal("is given a second set of arguments")
        self._is_in_doubt = self._is_in_doubt or is_named
        return False

    def review(self) -> None:
        """Logs a warning if the arguments, now complete, turn out to be those of two calls."""
        call = self._reducer.history.newest_call(self._wire_id) if self._is_in_doubt else None
        try:
            if call is not None:
                parse_value(call.arguments())
        except ValueError:
            note = "the arguments of the tool call %s are not JSON, and may be those of two; %s"
            _logger.warning(note, quote(self._wire_id), _ADVICE)

    def _refusal(self, problem: str) -> ProtocolError:
        return ProtocolError(f"the tool call {quote(self._wire_id)} {problem}; {_ADVICE}")
