"""Folds tool calls and their results.

Agents reuse call ids, and stream a call again after an approval or in a later run. Taking a
repetition for a new call could make a payment twice, and taking a new call for a repetition would
lose it. This module tells the two apart.

A start looks only at the last turn's newest call with its id. If there is none, it begins a call,
and if this run left that call unfinished, it continues it. Any other start may turn out to repeat a
call, which only its arguments can tell. Such a call is *held* outside the thread until they are
complete. It is then *settled*, by the only comparison of content that folding makes. Two calls are
equal if their names, and their arguments as JSON, are.

- It *restates* a call without a result, if an earlier run made that call, or if the two are equal.
  The call in the thread takes the new name and arguments.
- It is an *echo* if it equals an answered call of an earlier run, and names no other parent. An
  echo is dropped with a warning, unless the run's outcome declares it pending or asks about it.
- Otherwise it is a new call, and is *released* into the thread.

So no call is ever taken out of the thread again, and a repetition that is cut off changes nothing.
"""

from math import inf
from typing import Any

from agui_codec._base.objects import only
from agui_codec._base.reporting import quote
from agui_codec.conversation import editing
from agui_codec.conversation.arguments import is_blank
from agui_codec.conversation.editing import DeltaBuffer, Editor
from agui_codec.conversation.history import ANSWER_PREFIX, CUT_OFF, Call, Entry, History
from agui_codec.events import Message, RunFinishedOutcome, ToolCallResultEvent

# These say how far the latest run has got with a call. It is unsure after a stop, and for a call
# that only a snapshot showed. Only the message then tells whether the arguments are complete.
_OPEN, _ENDED, _UNSURE = "open", "ended", "unsure"


class _HeldCall:
    """A call that waits outside the thread, with the fields of its start event that place it.

    `restates` says that this run had not streamed the id before, so the call may replace an earlier
    run's.
    """

    def __init__(self, call: Call, start: Any, restates: bool) -> None:
        self.call, self.restates, self.progress = call, restates, _OPEN
        self.start: Any = only(start, "type", "toolCallId", "parentMessageId", "subagentRunId")


class CallReducer:
    """The part of the reducer that handles tool calls and their results."""

    def __init__(self, history: History, editor: Editor) -> None:
        self._history, self._editor = history, editor
        # These four describe the latest run, by call id. `of_run` has the progress of each call
        # that the run made, and `_echoes` the dropped calls that its outcome may yet ask for.
        self.buffers: dict[str, DeltaBuffer] = {}
        self.of_run: dict[str, str] = {}
        self._held: dict[str, _HeldCall] = {}
        self._echoes: dict[str, _HeldCall] = {}
        # For each id that the run has used again, this counts the turn's calls from earlier runs.
        self._earlier: dict[str, int] = {}
        # This maps each subagent's id to the ids of its calls.
        self._by_subagent: dict[str, list[str]] = {}
        # For each call id, a snapshot brings a new call only if its last turn has more than this.
        self.known: dict[str, float] = {}
        # This is the cache of `_is_echo`. For each call id, it has the list of calls that was read,
        # how many of them, and the names and signatures that were found.
        self._answered: dict[str, tuple[list[Call], int, set[object]]] = {}
        self._is_running = False

    def save_state(self) -> tuple[object, ...]:
        """Returns what the messages do not show, for a copy of the reducer to restore."""
        of_run = self.of_run, self._held, self._echoes, self._earlier, self._by_subagent
        return of_run, self.known, self._is_running

    def restore_state(self, state: tuple[Any, ...]) -> None:
        """Takes what `save_state` returned."""
        of_run, self.known, self._is_running = state
        self.of_run, self._held, self._echoes, self._earlier, self._by_subagent = of_run

    def streamed(self, call_id: str) -> Call | None:
        """Returns the call that events with this id go into."""
        held = self._held.get(call_id) if self._held else None
        return self._history.newest_call(call_id) if held is None else held.call

    def start(self, event: Any) -> None:
        """Begins a call, or continues the one that this run left unfinished."""
        call_id, name = event["toolCallId"], event["toolCallName"]
        editing.close_buffer(self.buffers, call_id)
        call = self.streamed(call_id)
        if call is not None and self._is_continued(call, name):
            if call.name() != name:
                call.tool_call["function"]["name"] = name
                self._warn(event, "renamed-call", "the known call {} was renamed")
        else:
            self._settle(call_id)
            function: Any = {"name": name, "arguments": ""}
            call = Call({"id": call_id, "type": "function", "function": function})
            self._begin(call, event)
        self._note_progress(call_id, _OPEN)
        if "subagentRunId" in event:
            self._by_subagent.setdefault(event["subagentRunId"], []).append(call_id)
        self._editor.merge_metadata(call.tool_call, event)
        self._open_buffer(call, call_id)
        if call_id not in self._held:
            self._editor.notify("tool_call", call.parent.message, call.tool_call)

    def open_buffer(self, event: Any) -> DeltaBuffer | None:
        """Returns a new buffer for a call's arguments, or warns that there is no such call."""
        call_id = event["toolCallId"]
        call = self.streamed(call_id)
        if call is None:
            self._editor.warn_skipped(event, "toolCallId", "tool call")
            return None
        return self._open_buffer(call, call_id)

    def end(self, event: Any) -> None:
        """Completes a call, unless the event marks it as cut off."""
        call_id, is_cut = event["toolCallId"], CUT_OFF in event.get("metadata", ())
        editing.close_buffer(self.buffers, call_id)
        self._note_progress(call_id, _UNSURE if is_cut else _ENDED)
        call = self.streamed(call_id)
        if is_cut and call_id in self._held and self._held[call_id].restates:
            del self._held[call_id]
        if call is None or is_cut:
            return
        call.set_mark(CUT_OFF, False)
        if call_id not in self._held:
            self._notify_end(call)
        elif call.is_whole():  # Otherwise another chunk may continue it.
            self._settle(call_id)

    def add_result(self, event: ToolCallResultEvent) -> None:
        """Adds a result, or updates the one with its id. It replaces one that the session made."""
        history, call_id = self._history, event["toolCallId"]
        if self._held or self._echoes:
            self._settle(call_id)
            self._echoes.pop(call_id, None)
        call = history.call_for_result(call_id)
        result = self._result_to_update(event, call)
        if result is None:
            result = self._new_result(event, call)
        elif call is not None and result is not call.latest_result():
            history.make_latest(result, call)
        message: Any = result.message
        self._editor.replace_content(message, event)
        self._editor.merge_metadata(message, event)
        self._editor.notify("tool_result", message, None if call is None else call.tool_call)

    def take_snapshot(self, messages: list[Message], activity_types: Any, event: Any) -> None:
        """Replaces the messages. A new call without a result counts as one that this run made."""
        history, waiting = self._history, self._note_known_calls()
        kept = history.take_snapshot(messages, activity_types)
        for call_id in history.calls_by_id:
            calls = history.calls_of_turn(call_id)
            if len(calls) > self.known.get(call_id, 0) and not calls[-1].results:
                self.of_run.setdefault(call_id, _UNSURE)
        dropped = []
        for call in waiting:
            newest = history.newest_call(call.tool_call["id"])
            if newest is None and self.is_complete(call):
                dropped.append(call)
            elif newest is not None and newest.parent.birth < call.parent.birth:
                self._hold_if_open(call)
        self._editor.notify("messages", None, None)
        if kept:
            note = f"it lacks the result of {quote(kept[0].tool_call['id'])}, which is kept"
            self._editor.warn(event, "missing-result", ("messages",), note)
        if dropped:
            note = f"it drops the call {quote(dropped[0].tool_call['id'])}, which has no result"
            self._editor.warn(event, "dropped-call", ("messages",), note)

    def stop_subagent(self, subagent_id: str) -> None:
        """Doubts that a failed subagent's calls are complete, since its failure ends them all."""
        for call_id in self._by_subagent.pop(subagent_id, ()):
            held = self._held.get(call_id)
            if (self.of_run.get(call_id) if held is None else held.progress) == _ENDED:
                self._note_progress(call_id, _UNSURE)

    def begin_run(self) -> None:
        """Forgets the last run, which has ended."""
        if self.of_run or self._earlier or self._by_subagent:
            self.of_run, self._echoes, self._earlier, self._by_subagent = {}, {}, {}, {}

    def end_run(self, was_stopped: bool) -> None:
        """Cuts off the calls that are still open, and settles the held ones that are complete."""
        if not self._is_running:
            return
        try:
            for call_id, held in list(self._held.items()):
                is_sure = held.progress == _ENDED and not was_stopped
                if is_sure or (held.progress != _OPEN and held.call.looks_complete()):
                    self._settle(call_id)
        finally:
            self._held, self._is_running = {}, False
            self.mark_open_calls()
            for call_id, progress in self.of_run.items():
                if was_stopped or progress == _OPEN:
                    self.of_run[call_id] = _UNSURE

    def take_outcome(self, outcome: RunFinishedOutcome) -> None:
        """Releases the echoes that a run's outcome declares pending or names in an interrupt."""
        fields: Any = outcome
        if self._echoes:
            asked = [each.get("toolCallId") for each in fields.get("interrupts", ())]
            for call_id in [*fields.get("pendingToolCallIds", ()), *asked]:
                echo, newest = self._echoes.pop(call_id, None), self._history.newest_call(call_id)
                if echo is not None and (newest is None or newest.results):
                    self._release(echo)

    def mark_open_calls(self) -> None:
        """Sets `CUT_OFF` on open calls whose text looks complete, in case they are saved now."""
        for call_id, progress in self.of_run.items():
            call = self._history.newest_call(call_id) if progress == _OPEN else None
            if call is not None:
                call.set_mark(CUT_OFF, not (call.results or call.is_unclosed()))

    def is_complete(self, call: Call) -> bool:
        """Tells whether all of an unanswered call's arguments have arrived."""
        call_id = call.tool_call["id"]
        is_newest = self._history.newest_call(call_id) in (call, None)
        progress = self.of_run.get(call_id, _UNSURE) if is_newest else _UNSURE
        # If the arguments of a call that ended are malformed, that is what the model wrote.
        return call.looks_complete() if progress == _UNSURE else progress == _ENDED

    def _open_buffer(self, call: Call, call_id: str) -> DeltaBuffer:
        message = None if call_id in self._held else call.parent.message
        call.buffer = self.buffers[call_id] = DeltaBuffer(self._editor, message, call.tool_call)
        return call.buffer

    def _note_progress(self, call_id: str, progress: str) -> None:
        self._is_running = True
        if call_id in self._held:
            self._held[call_id].progress = progress
        else:
            self.of_run[call_id] = progress

    def _is_continued(self, call: Call, name: str) -> bool:
        """Tells whether a start with this name continues a call that this run left unfinished."""
        call_id = call.tool_call["id"]
        is_of_run = self.of_run.get(call_id, _UNSURE) != _UNSURE and not call.results
        if not (call_id in self._held or (is_of_run and self._history.is_in_turn(call.parent))):
            return False
        return call.is_unclosed() or (name == call.name() and not call.is_whole())

    def _begin(self, call: Call, start: Any) -> None:
        """Puts a call into the thread, or holds it if it may repeat another."""
        call_id = start["toolCallId"]
        calls = self._history.calls_of_turn(call_id)
        if not calls:
            if self._earlier:
                self._earlier.pop(call_id, None)
            self._place(call, start)
            return
        newest, is_of_run = calls[-1], self.of_run.get(call_id, _UNSURE) != _UNSURE
        if not is_of_run:
            self._earlier.setdefault(call_id, len(calls))
        may_restate = not newest.results and (not is_of_run or newest.name() == call.name())
        if may_restate or self._is_echo(call.name(), start):
            self._held[call_id] = _HeldCall(call, start, not is_of_run)
        else:
            self._place(call, start)

    def _settle(self, call_id: str) -> None:
        """Decides whether the held call with this id, if any, restates, echoes or is a new call."""
        if call_id not in self._held:
            return
        held = self._held.pop(call_id)
        editing.close_buffer(self.buffers, call_id)
        call, calls = held.call, self._history.calls_of_turn(call_id)
        old = calls[-1] if calls and not calls[-1].results else None
        signature, is_bare = call.signature(), is_blank(call.arguments())
        is_alike = old is not None and old.name() == call.name() and old.looks_complete()
        # As in the reference client, a call that comes again without arguments keeps its own.
        if old is not None and is_alike and (is_bare or old.signature() == signature):
            self._restate(old, held, old.arguments())
        elif self._is_echo(signature, held.start):
            self._echoes[call_id] = held
            self._warn(held.start, "repeated-call", "the answered call {} was streamed again")
        elif held.restates and self._is_next_to_be_answered(call_id, signature):
            self._warn(held.start, "repeated-call", "the call {} was streamed again")
        elif old is not None and (held.restates or not old.looks_complete()):
            self._restate(old, held, call.arguments())
        else:
            self._release(held)

    def _is_next_to_be_answered(self, call_id: str, signature: tuple[str, str]) -> bool:
        """Tells whether the signature is that of the first of several calls that wait under one id.

        An agent streams each of those again before its result. Such a start must neither overwrite
        the newest of them, nor make the others pending.
        """
        first = self._history.call_for_result(call_id)
        if first is None or first is self._history.newest_call(call_id):
            return False
        return first.signature() == signature

    def _is_echo(self, likeness: object, start: Any) -> bool:
        """Tells whether an earlier run of the turn has an answered call like the one that started.

        `likeness` is the call's name while its arguments are unknown, and its signature afterwards.
        If the start names a parent, the earlier call must have that parent too.
        """
        call_id, parent_id = start["toolCallId"], start.get("parentMessageId")
        calls = self._history.calls_of_turn(call_id)
        if call_id not in self._earlier:
            return False
        indexed, count, keys = self._answered.get(call_id, (calls, 0, set()))
        if indexed is not calls:
            count, keys = 0, set()
        while count < min(self._earlier[call_id], len(calls)) and calls[count].results:
            call, count = calls[count], count + 1
            for key in (call.name(), call.signature()):
                keys.update([(key, None), (key, call.parent.message["id"])])
        self._answered[call_id] = calls, count, keys
        return (likeness, self._history.id_for(parent_id, "text") if parent_id else None) in keys

    def _restate(self, old: Call, held: _HeldCall, arguments: str) -> None:
        """Gives a call in the thread the name and metadata of a held one, and these arguments."""
        new, is_renamed = held.call.tool_call, old.name() != held.call.name()
        old.set_mark(CUT_OFF, False)
        if "metadata" in new:
            new["metadata"] = old.tool_call.get("metadata", {}) | new["metadata"]
        old.tool_call.update(new)
        old.tool_call["function"] = {"name": held.call.name(), "arguments": arguments}
        old.scanner, self.of_run[new["id"]] = None, held.progress
        if held.restates:
            self._editor.notify("messages", None, None)
            self._notify_end(old)
        if is_renamed:
            self._warn(held.start, "renamed-call", "the known call {} was renamed")
        elif not is_blank(held.call.arguments()):
            self._warn(held.start, "repeated-call", "the call {} was streamed again")

    def _release(self, held: _HeldCall) -> None:
        """Adds a held call to the thread as a new one, and reports all its arguments at once."""
        call = held.call
        self.of_run[call.tool_call["id"]] = held.progress
        self._place(call, held.start)
        if self._editor.listener is not None:
            arguments = call.arguments()
            self._editor.listener.on_text(call.parent.message, call.tool_call, arguments, arguments)
        self._notify_end(call)

    def _place(self, call: Call, start: Any) -> None:
        """Adds a call to the turn's assistant message that it names, or else to a new one."""
        history, call_id = self._history, start["toolCallId"]
        named_id, earlier = start.get("parentMessageId"), history.newest_call(call_id)
        own_id = history.id_for(named_id, "text") if named_id else call_id
        parent = history.find(own_id) if named_id else None
        # Calls that share an id keep their order, and no message holds two of them.
        if (
            parent is None
            or parent.message["role"] != "assistant"
            or (earlier is not None and earlier.parent.block >= parent.block)
        ):
            parent = self._new_parent(start, own_id if named_id and parent is None else None)
        history.add_call(parent, call)
        if earlier is not None and not earlier.results and history.is_in_turn(earlier.parent):
            self._warn(start, "reused-id", "another call has the id {}, and both are kept")

    def _new_parent(self, start: Any, free_id: str | None) -> Entry:
        """Adds an assistant message to hold a call.

        It gets `free_id`, the unused id for the parent that the start names. It gets the call's id
        if there is no such id, or if the start names a message that is not an assistant's.
        """
        named = None if free_id is None else self._history.find(start["parentMessageId"])
        if free_id is None or (named is not None and named.message["role"] != "assistant"):
            free_id = self._history.unused_id(start["toolCallId"])
        elif named is not None:
            self._editor.warn_renamed(start, "parentMessageId", free_id)
        message: Any = {"id": free_id, "role": "assistant"}
        if "subagentRunId" in start:
            message["subagentRunId"] = start["subagentRunId"]
        return self._history.append(message)

    def _notify_end(self, call: Call) -> None:
        if self._editor.listener is not None and call.looks_complete() and self.is_complete(call):
            self._editor.notify("tool_call_end", call.parent.message, call.tool_call)

    def _note_known_calls(self) -> list[Call]:
        """Updates `known` before a snapshot. Returns the turn's newest calls without a result."""
        waiting = []
        for call_id, calls in self._history.calls_by_id.items():
            call = calls[-1]
            is_in_turn = self._history.is_in_turn(call.parent)
            count = len(calls) if is_in_turn else 0
            # A snapshot never makes a waiting call pending again, since it may have been refused.
            self.known[call_id] = count if call.results else inf
            if is_in_turn and not call.results:
                waiting.append(call)
        return waiting

    def _hold_if_open(self, call: Call) -> None:
        """Holds a call that a snapshot dropped while it was still being streamed.

        Its further deltas would otherwise go into an earlier call with the same id.
        """
        call_id, message = call.tool_call["id"], call.parent.message
        if self.of_run.get(call_id) == _OPEN:
            start = {**message, "toolCallId": call_id, "parentMessageId": message["id"]}
            self._held[call_id] = _HeldCall(call, start | {"type": "TOOL_CALL_START"}, False)
            del self.of_run[call_id]

    def _result_to_update(self, event: ToolCallResultEvent, call: Call | None) -> Entry | None:
        """Returns the existing result that the event replaces, or None if it brings a new one."""
        message_id = event["messageId"]
        known = self._history.find(message_id)
        if known is None or call is None:
            is_same = known is not None and known.message.get("toolCallId") == event["toolCallId"]
            return known if is_same else None
        # If the id was taken, the result got a number that the agent does not know of.
        latest = call.latest_result()
        is_numbered = latest is not None and latest.message["id"].startswith(f"{message_id}-")
        return call.results.get(message_id, latest if is_numbered else None)

    def _new_result(self, event: ToolCallResultEvent, call: Call | None) -> Entry:
        history, own_id = self._history, self._history.unused_id(event["messageId"])
        message: Any = {"id": own_id, "role": "tool", "toolCallId": event["toolCallId"]}
        message["content"] = event["content"] if type(event["content"]) is str else ""
        old = None if call is None else call.latest_result()
        result = history.add_result(message, call)
        if call and old and old.message["id"].startswith(ANSWER_PREFIX):
            history.remove(call.results.pop(old.message["id"]))
            self._editor.notify("messages", None, None)
        if own_id != event["messageId"]:
            self._editor.warn_renamed(event, "messageId", own_id)
        return result

    def _warn(self, start: Any, kind: str, note: str) -> None:
        """Warns about a call's start event. `note` has `{}` where the call's id goes."""
        key = "toolCallName" if kind == "renamed-call" else "toolCallId"
        self._editor.warn(start, kind, (key,), note.format(quote(start["toolCallId"])))
