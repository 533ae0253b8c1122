"""Tells apart the tool calls to which a model's provider gives the same id.

Some providers number calls from zero in every response, or give all of them one id. A client needs
each call's id to be unique in its thread. So the first call keeps the *provider's id*, and later
ones get a *wire id* with a number: `<id>--2`, `<id>--3` and so on. The provider's id can be read
back from a wire id, so a later run finds the call too. Messages are numbered in the same way.

The writer's caller goes on using the provider's id. The folded thread shows which calls have
results, but not which call such an id means. `CallIds` keeps that one thing. For each provider's id
it has a queue of calls, oldest first, and a result is for the first that is still waiting. This
run's calls come before those of earlier runs, and an agent's own before another agent's.

A subagent, an interrupt and an entry of `pending` also name a call, but do not answer it. They
*claim* it, so that the next one with the same id means the next call. `Claims` records that.

`CallSplitter` deals with the remaining case, in which a second call begins under the id of one that
is still open.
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
# This start of an object cannot continue a JSON string: the quote would end it, before a letter.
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
    """Finds the wire id of the tool call that a provider's id means.

    A *caller* is the agent that makes or names a call: a subagent's id, or None for the main agent.
    A call is *waiting* while the folded thread has it without a result.
    """

    def __init__(self, reducer: Reducer, run_input: RunAgentInput) -> None:
        self._reducer, self._is_resumed = reducer, bool(run_input.get("resume"))
        # The wire ids of this run's calls, as an ordered set.
        self.made: dict[str, None] = {}
        # The wire id of the newest call for each caller, provider's id and index.
        self.newest: dict[tuple[str | None, str, int | None], str] = {}
        # The ids that calls or results have had.
        self._used: set[str] = set()
        # The calls of this run, and those of earlier runs, which have a queue for each message.
        # Each call is listed twice: under its provider's id, and under that id with its caller.
        self._of_run: dict[str | tuple[str, str | None], _CallQueue] = {}
        self._earlier: dict[str | tuple[str, str | None], list[_CallQueue]] = {}
        # The provider's id of each call that may still be waiting, by its wire id.
        self._provider_ids: dict[str, str] = {}
        # The latest number that each provider's id was given.
        self._numbers: dict[str, int] = {}
        # The input is walked only when a run first deals with a call.
        self._unread = run_input["messages"]

    def learn(self, messages: Iterable[Message] = ()) -> None:
        """Notes the calls and results in `messages`, which are those of a folded snapshot.

        The first call also notes those of the run's input.
        """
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
        """Notes that an id has had a result, even if only the client has its call."""
        self._used.add(wire_id)

    def is_waiting(self, wire_id: str) -> bool:
        """Tells whether the thread has this call, without a result."""
        return bool(self._reducer.history.waiting_calls(wire_id))

    def own(self, caller: str | None, id: str, index: int | None) -> str:
        """Returns the wire id of the caller's newest call with this id, or raises."""
        wire_id = self.newest.get((caller, id, index))
        if wire_id is None:
            raise ProtocolError(f"this agent has made no tool call {quote(id)} in this run")
        return wire_id

    def claim(self, caller: str | None, id: str, claims: Claims) -> str:
        """Returns the wire id that a subagent, an interrupt or a pending id means, and claims it.

        That is the caller's first waiting call that is not claimed yet. If the main agent has none,
        a subagent's call is meant. If all are claimed, the last waiting one is named again, and if
        none is waiting, the caller's newest. An unknown id is returned as it is.
        """
        own = self._candidates(caller, id)
        free = claims.free_calls(own)
        if caller is None and id in self._of_run:
            free = chain(free, claims.free_calls(self._of_run[id]))
        meant = filter(self.is_waiting, chain(free, reversed(own.wire_ids)))
        claims.taken.add(wire_id := next(meant, self.newest.get((caller, id, None), id)))
        return wire_id

    def to_answer(self, caller: str | None, id: str, index: int | None) -> str:
        """Returns the wire id that a result is for, or raises if no call is waiting for it."""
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
        """Returns the queue of calls that `id` may mean. It is empty, or its first call waits."""
        self.learn()
        # The caller may also give a wire id.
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
        """Moves a queue's start to its first waiting call, and tells whether it has one."""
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

    Some providers repeat the name with every delta, so a name alone does not mean a new call. The
    splitter therefore also looks at whether the arguments so far are a whole JSON object, and at
    whether JSON allows an object to begin where the delta begins one.

    `parent_id` is the message that the writer's caller named as the call's, if it named one.
    """

    def __init__(self, reducer: Reducer, wire_id: str, name: str, parent_id: str | None) -> None:
        self._reducer, self._wire_id, self._name = reducer, wire_id, name
        self._parent_id = parent_id
        self._scanner = BracketScanner()
        # Whether a delta has repeated the name. The writer sets this.
        self.was_named_again = False
        # Whether an object began where it may have been either nested or another call's.
        self._is_in_doubt = False

    def is_moved(self, name: str | None, parent_id: str | None) -> bool:
        """Tells whether the call is named again as part of another message."""
        return bool(name and parent_id and self._parent_id) and parent_id != self._parent_id

    def begins_another(self, name: str | None, delta: str, parent_id: str | None) -> bool:
        """Tells whether this name and delta begin a second call, which ends the open one.

        Raises:
            ProtocolError: A second call begins while the first is incomplete, or without a name.
                There is then no way to tell which call a later delta belongs to.
        """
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
        # The delta begins an object. That is a second call unless JSON allows the brace here.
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
